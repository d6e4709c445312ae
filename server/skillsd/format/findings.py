"""Parser findings, and the size limits that apply to a skill."""

from typing import Literal, NamedTuple

FILE_LIMIT = 1 << 20
FRONTMATTER_LIMIT = 64 << 10
NESTING_LIMIT = 32
GLOB_LIMIT = 1000
COMMAND_LIMIT = 64
ARGUMENTS_LIMIT = 256 << 10

#: Start and end, as offsets into `Document.text`.
type Span = tuple[int, int]

FindingKind = Literal[
    "not-utf8",
    "unreadable",
    "limit-exceeded",
    "link-as-text",
    "unclosed-frontmatter",
    "yaml-recovered",
    "hash-in-text",
    "bad-value",
]
_FATAL_KINDS = ("not-utf8", "unreadable", "limit-exceeded", "link-as-text")


class Finding(NamedTuple):
    kind: FindingKind
    message: str
    span: Span = (0, 0)

    @property
    def is_fatal(self) -> bool:
        """Whether the finding prevents the skill from loading."""
        return self.kind in _FATAL_KINDS


class LimitExceededError(Exception):
    """Raised when input exceeds a limit. `Document` converts it to a finding."""
