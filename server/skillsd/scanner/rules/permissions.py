"""Detects `allowed-tools` entries that allow any command."""

import re
from collections.abc import Iterator

from skillsd.format.diagnostics import Violation, define_rule
from skillsd.format.document import Document
from skillsd.settings.permission_rules import parse_rule

_UNRESTRICTED_SPECIFIER_PATTERN = (
    r"(?:(?:/\w+)*/)?(?:(?:ba|z)?sh|sudo|eval|env|xargs|python[\d.]*|node|perl|ruby|pwsh)"
    r"(?: -[ce])?[: ]*\*|[:*\s]+"
)


@define_rule("blanket-grant", "warning", None)
def find_blanket_grants(document: Document) -> Iterator[Violation]:
    """Report an `allowed-tools` entry that allows any command.

    The model can then run any command without approval. List the commands that the skill needs.

        allowed-tools: Bash
    """
    entry = document.get_entry("allowed-tools")
    if entry is None:
        return
    start, end = entry.value_span
    for raw_rule in dict.fromkeys(document.get_list("allowed-tools")):
        grant = parse_rule(raw_rule, "")
        if grant is None or grant.tool not in ("bash", "powershell", "*"):
            continue
        if grant.specifier is None or re.fullmatch(
            _UNRESTRICTED_SPECIFIER_PATTERN, grant.specifier
        ):
            entry_pattern = re.compile(rf"(?<![\w(]){re.escape(raw_rule)}(?![\w()])")
            match = entry_pattern.search(document.text, start, end)
            message = (
                f"`{raw_rule}` in `allowed-tools` allows any command without approval. "
                f"List only the commands that the skill needs."
            )
            yield Violation(match.span() if match else entry.value_span, message)
            return
