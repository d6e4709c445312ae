"""Extraction of the file paths to which a skill's text refers."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple
from urllib.parse import unquote

from skillsd.bundle.files import Bundle
from skillsd.format.markdown import MarkdownStructure

#: `link`: a Markdown link's destination. `text`: a path in prose or code. The other two follow
#: `${CLAUDE_PLUGIN_ROOT}` and `${CLAUDE_SKILL_DIR}`.
type ReferenceKind = Literal["link", "text", "PLUGIN_ROOT", "SKILL_DIR"]

#: The directories in which skills usually keep their files, as opposed to a project's.
_RESOURCE_DIRECTORIES = (
    "references/",
    "reference/",
    "resources/",
    "shared/",
    "_shared/",
    "assets/",
)
_PATH = r"[\w@+./-]{0,1024}+"
# Each pattern starts with a literal, which `re` finds much faster than an alternation.
_LINK_PATTERN = re.compile(r"\]\((?:<([^<>\n#?]{1,1024}+)|([^\s()<>#?]{1,1024}+))")
_PARENT_PATH_PATTERN = re.compile(rf"\.\./(?<![\w@+./\\}}>)*-]\.\./){_PATH}")
_RESOURCE_PATH_PATTERN = re.compile(
    rf"`((?:\./)?(?:{'|'.join(_RESOURCE_DIRECTORIES)}|scripts/|templates/){_PATH})"
)
_OWN_DIRECTORY_PATH_PATTERN = (
    r"(?i:(?:skill|script|base)_?(?:dir|root)\}?|dirname [^)\n]{1,40}\))"
    rf'"?/(\.\./{_PATH})'
)
#: `$NAME`, `${NAME}` or `${NAME:-default}`, and the path after it.
_VARIABLE_PATTERN = re.compile(
    r"\$(\{)?CLAUDE_(?P<name>PLUGIN_ROOT|SKILL_DIR)\b(?(1)(?::?[-?][^{}\n]{0,200}+)?\})"
    rf"(?P<path>/{_PATH})?"
)
_NON_FILE_LINK_PATTERN = re.compile(r"[/~]|[\w+.-]+:|.*[${*`]")


class Reference(NamedTuple):
    #: The span of the path in the text, with its variable.
    start: int
    end: int
    kind: ReferenceKind
    #: Relative to the variable's directory, or else to the file. Not percent-encoded.
    path: str
    #: Whether it is in a code block, or is a link in a code span, and so may be an example.
    is_in_code: bool
    #: Whether it follows a variable, such as `$SCRIPT_DIR`, that names the file's own directory.
    is_anchored: bool

    @property
    def is_resource(self) -> bool:
        return self.path.removeprefix("./").startswith(_RESOURCE_DIRECTORIES)


def is_markdown(path: str) -> bool:
    return path.lower().endswith((".md", ".mdx"))


def has_link_to_skill(files: Bundle, name: str) -> bool:
    """Return whether one of `files` has a path into the skill `name` beside their own."""
    pattern = re.escape(f"../{name}".encode()) + rb"(?![\w.-])"
    return any(re.search(pattern, file.data) for file in files.values())


def find_references(text: str, *, has_own_directory: bool = False) -> list[Reference]:
    """Return the references in the Markdown or script `text`, in order and without overlaps.

    With `has_own_directory`, a variable such as `$SCRIPT_DIR` stands for the file's directory.
    """
    matches = list(_iter_matches(text))
    anchored_starts = set()
    if has_own_directory and "/../" in text:
        for match in re.finditer(_OWN_DIRECTORY_PATH_PATTERN, text):
            path = _strip_full_stop(match[1])
            matches.append((match.start(1), match.start(1) + len(path), "text", path))
            anchored_starts.add(match.start(1))
    matches.sort(key=lambda match: match[0])
    references: list[Reference] = []
    structure = MarkdownStructure(text, 0)
    for start, end, kind, path in matches:
        if not references or references[-1].end <= start:
            is_in_code = structure.is_in_fence(start) or (
                kind == "link" and _is_in_code_span(text, start)
            )
            references.append(
                Reference(start, end, kind, path, is_in_code, start in anchored_starts)
            )
    return references


def _iter_matches(text: str) -> Iterator[tuple[int, int, ReferenceKind, str]]:
    for match in _LINK_PATTERN.finditer(text):
        group = 1 if match[1] else 2
        if not _NON_FILE_LINK_PATTERN.match(match[group]):
            yield *match.span(group), "link", unquote(match[group])
    for pattern, group in ((_PARENT_PATH_PATTERN, 0), (_RESOURCE_PATH_PATTERN, 1)):
        for match in pattern.finditer(text):
            if "/..." not in match[group]:  # an ellipsis stands for any path
                path = _strip_full_stop(match[group])
                yield match.start(group), match.start(group) + len(path), "text", path
    for match in _VARIABLE_PATTERN.finditer(text):
        kind: ReferenceKind = "PLUGIN_ROOT" if match["name"] == "PLUGIN_ROOT" else "SKILL_DIR"
        path = _strip_full_stop(match["path"] or "")
        yield match.start(), match.end() - len(match["path"] or "") + len(path), kind, path[1:]


def _is_in_code_span(text: str, offset: int) -> bool:
    """Return whether an odd number of backticks precede `offset` on its line."""
    return text[max(offset - 1000, 0) : offset].rpartition("\n")[2].count("`") % 2 == 1


def _strip_full_stop(path: str) -> str:
    return path if path.endswith("/..") else path.rstrip(".")
