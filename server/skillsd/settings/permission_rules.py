"""Permission rules in Claude Code's syntax: `Tool` or `Tool(specifier)`."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple
lazy from unicodedata import normalize

from skillsd.format.names import PERMISSION_RULE_PATTERN

_RENAMED_TOOLS = {"task": "agent", "slashcommand": "skill"}


class PermissionRule(NamedTuple):
    #: In lower case. In deny and ask rules it may contain `*`.
    tool: str
    #: None when the rule covers every use of the tool.
    specifier: str | None
    #: The original text of the rule.
    written: str
    #: The file or skill that defines the rule.
    source: str
    #: The directory that a path starting with one `/` is relative to.
    anchor: str = ""
    #: Pairs of a placeholder in the specifier, such as `${CLAUDE_SKILL_DIR}`, and its value.
    variables: tuple[tuple[str, str], ...] = ()
    #: Path patterns that later `!pattern` rules of the same list exempt from this one.
    exceptions: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"`{self.written}` in {self.source}"

    def applies_to_tool(self, tool: str) -> bool:
        tool = tool.lower()
        if self.tool.startswith("mcp__") and tool.startswith(self.tool + "__"):
            return True
        return matches_wildcard_parts(self.tool.split("*"), tool)

    def expand_variables(self, text: str) -> str:
        for placeholder, value in self.variables:
            text = text.replace(placeholder, value)
        return text

    def matches_text(self, text: str, pattern: str | None = None) -> bool:
        """Return whether `text` matches `pattern`, by default the specifier. `*` is a wildcard."""
        pattern = self.specifier if pattern is None else pattern
        if pattern is None:
            return True
        if pattern.endswith(":*"):
            pattern = pattern[:-2].rstrip() + " *"
        # Variables are expanded after the split, so that a `*` in a directory name is literal.
        parts = [normalize("NFC", self.expand_variables(part)) for part in pattern.split("*")]
        text = normalize("NFC", text)
        is_bare_command = len(parts) == 2 and not parts[1] and parts[0] == text + " "
        return is_bare_command or matches_wildcard_parts(parts, text)


def parse_rule(
    text: str, source: str, anchor: str = "", variables: Mapping[str, str] | None = None
) -> PermissionRule | None:
    """Parse `text` as a rule that `source` defines. Return None if the syntax is invalid."""
    match = re.fullmatch(PERMISSION_RULE_PATTERN, text.strip())
    if match is None:
        return None
    specifier = (match[2] or "").strip()
    expansions = tuple((variables or {}).items())
    covers_all_uses = specifier in ("", "*")
    tool = _RENAMED_TOOLS.get(match[1].lower(), match[1].lower())
    return PermissionRule(
        tool, None if covers_all_uses else specifier, match[0], source, anchor, expansions
    )


def matches_wildcard_parts(parts: Sequence[str], text: str) -> bool:
    """Return whether `text` consists of `parts` in order, with any text between them.

    The match never backtracks.
    """
    if len(parts) == 1:
        return text == parts[0]
    offset, end = len(parts[0]), len(text) - len(parts[-1])
    if offset > end or not (text.startswith(parts[0]) and text.endswith(parts[-1])):
        return False
    for part in parts[1:-1]:
        offset = text.find(part, offset, end)
        if offset < 0:
            return False
        offset += len(part)
    return True


def find_skill_rule(
    rules: Iterable[PermissionRule], names: Iterable[str], arguments: str = ""
) -> PermissionRule | None:
    """Return the first `Skill(...)` rule in `rules` that matches any of `names`, or None.

    Each name is tried alone and followed by `arguments`.
    """
    calls = [call for name in names for call in (name, f"{name} {arguments}".rstrip())]
    for rule in rules:
        if rule.applies_to_tool("Skill") and any(
            rule.matches_text(call, get_skill_pattern(rule)) for call in calls
        ):
            return rule
    return None


def get_skill_name_prefix(rule: PermissionRule) -> str:
    """Return the literal prefix of every name that the `Skill(...)` rule `rule` matches."""
    return normalize("NFC", get_skill_pattern(rule) or "").partition("*")[0].rstrip(": ")


def get_skill_pattern(rule: PermissionRule) -> str | None:
    """Return the specifier of a `Skill` rule without a leading `skill:` or `/`."""
    return rule.specifier and re.sub(r"^(?:skill\s*:\s*)?/?", "", rule.specifier)
