"""The read-only commands for which Claude Code, unlike skillsd, requires a permission rule.

Claude Code documents only the case of an unquoted glob. The other forms were observed in its
version 2.1.361, so the list is incomplete.
"""

import re

from skillsd.permissions.shell.words import Word

_GLOB_SENSITIVE_PROGRAMS = ("find", "git", "rg", "sort")
#: Matched at the start of a command, whose words are joined by spaces. The group is the cause.
_REFUSED_FORM_PATTERN = (
    r"(command -[vV]|git --no-pager|git remote get-url)\b"
    r"|git (?:log|show)\b.*? (--(?:format|pretty)=-)"
    r"|git branch\b.*? (--format)=|git status\b.*? (--porcelain=)"
)


def find_refusal_cause(words: list[Word]) -> str | None:
    """Return the part of the command `words` that Claude Code does not count as read-only."""
    if words and words[0].text in _GLOB_SENSITIVE_PROGRAMS:
        for word in words:
            if word.glob_pattern:
                return f"the unquoted glob `{word.text}`"
    match = re.match(_REFUSED_FORM_PATTERN, " ".join(word.text for word in words))
    return match and f"`{match[match.lastindex or 0]}`"
