"""The departures from the Agent Skills format that skillsd accepts and some clients reject."""

from typing import Literal

from skillsd.format.findings import Finding
from skillsd.format.frontmatter import Entry

#: `unquoted-colon` and `unquoted-bracket` are the kinds of invalid YAML that some clients repair.
type Irregularity = Literal[
    "byte-order-mark",
    "no-frontmatter",
    "leading-whitespace",
    "no-name",
    "long-name",
    "no-description",
    "non-text-description",
    "long-description",
    "duplicate-key",
    "unquoted-colon",
    "unquoted-bracket",
    "invalid-yaml",
]

_MAX_NAME_LENGTH = 64
_MAX_DESCRIPTION_LENGTH = 1024


def list_irregularities(
    text: str, entries: list[Entry], findings: list[Finding]
) -> tuple[Irregularity, ...]:
    """Return the irregularities of `text`, whose frontmatter has `entries` and `findings`."""
    keys = {entry.key: entry for entry in entries}
    found: list[Irregularity] = []
    if text[0] != "-":
        found.append("leading-whitespace")
    if len(keys) < len(entries):
        found.append("duplicate-key")
    if "name" not in keys or not keys["name"].value:
        found.append("no-name")
    elif len(keys["name"].value) > _MAX_NAME_LENGTH:
        found.append("long-name")
    if (description := keys.get("description")) is None:
        found.append("no-description")
    elif not description.value or _is_collection(text[slice(*description.value_span)]):
        found.append("non-text-description")
    elif len(description.value) > _MAX_DESCRIPTION_LENGTH:
        found.append("long-description")
    for finding in findings:
        if finding.kind == "yaml-recovered":
            found.append(_classify_invalid_value(text[slice(*finding.span)]))
    return tuple(found)


def _is_collection(source: str) -> bool:
    return source.startswith("- ") or source[:1] + source[-1:] in ("[]", "{}")


def _classify_invalid_value(source: str) -> Irregularity:
    if "\n" in source or source.startswith(("'", '"')):
        return "invalid-yaml"
    if ": " in source:
        return "unquoted-colon"
    return "unquoted-bracket" if source.startswith(("[", "{", "@", "`")) else "invalid-yaml"
