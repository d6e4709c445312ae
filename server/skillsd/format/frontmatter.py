"""Frontmatter parser, which falls back to parsing each key separately if the YAML is invalid."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from skillsd.format.fields import Field, find_field
from skillsd.format.findings import Finding, Span
from skillsd.format.values import split_list, strip_quotes
from skillsd.format.yaml_nodes import NULL_LITERALS, Node, Value, YamlSyntaxError, compose_node_tree

_KEY_LINE_PATTERN = re.compile(r"""^([^\S\n]*+)["']?(\w[\w.-]*+)["']?[^\S\n]*+:[^\S\n]*+""", re.M)
_SIMPLE_LINE_PATTERN = re.compile(
    r"""([a-z][\w-]{1,63}+): (?:(\w[^\n#]*+)|("[^"\\\n]*+"|'[^'\n]*+'))\n"""
)
_SPACED_COMMENT_PATTERN = re.compile(r"(?<!\S)#(?!\S).*")
_COMMENT_PATTERN = re.compile(r"(?<!\S)#.*")
_VALUE_LINES_PATTERN = re.compile(r".*(?:\n++[ \t].*)*")
_LIST_ITEM_PATTERN = re.compile(r"^[ \t]*+-[ \t]++(.*)", re.M)
_BLOCK_SCALAR_HEADER_PATTERN = re.compile(r"[|>][-+\d]{0,2}[ \t]*\n")


class Entry(NamedTuple):
    """A top-level key and its value. `field` is None for an unknown key."""

    key: str
    field: Field | None
    value: Value
    key_span: Span
    value_span: Span


def read_entries(text: str, span: Span, findings: list[Finding]) -> list[Entry]:
    """Return the entries of the frontmatter at `span` in `text`, appending to `findings`."""
    start, end = span
    if simple_entries := _read_simple_entries(text, start, end):
        return simple_entries
    block = text[start:end]
    try:
        return _read_yaml_entries(block, start, findings)
    except YamlSyntaxError as error:
        finding_count = len(findings)
        entries = [
            _read_single_entry(chunk, start + offset, findings)
            for offset, chunk in _iter_entry_chunks(block)
        ]
        if all(finding.kind != "yaml-recovered" for finding in findings[finding_count:]):
            offset = min(error.offset, len(block) - 1)
            line_span = (block.rfind("\n", 0, offset) + 1, block.find("\n", offset))
            findings.append(
                _make_recovery_finding(
                    error, (start + line_span[0], start + max(line_span)), "The frontmatter"
                )
            )
        return entries


def _read_simple_entries(text: str, offset: int, end: int) -> list[Entry] | None:
    """Return the entries from `offset` to `end`, or None unless each line is `key: text`.

    Most frontmatter has only such lines. The result equals the YAML parser's and is much faster.
    """
    entries = []
    while offset < end:
        line = _SIMPLE_LINE_PATTERN.match(text, offset, end)
        if line is None:
            return None
        key, plain_value, quoted_value = line.groups()
        if plain_value and (
            ": " in plain_value or plain_value[-1] in ": " or plain_value in NULL_LITERALS
        ):
            return None
        value = plain_value or quoted_value[1:-1]
        if key in NULL_LITERALS or not value.isprintable():
            return None
        key_end, line_end = offset + len(key), line.end()
        entries.append(
            Entry(key, find_field(key), value, (offset, key_end), (key_end + 2, line_end - 1))
        )
        offset = line_end
    return entries


def _make_recovery_finding(error: YamlSyntaxError, span: Span, subject: str) -> Finding:
    """Return the `yaml-recovered` finding for `error`. `subject` names the text at `span`."""
    message = (
        f"{subject} is not valid YAML ({error.reason}). skillsd parsed each key separately, but "
        "other hosts may ignore every field. Quote the value, or correct the line."
    )
    return Finding("yaml-recovered", message, span)


def _read_yaml_entries(block: str, offset: int, findings: list[Finding]) -> list[Entry]:
    """Parse `block`, which starts at `offset` in the document, or raise `YamlSyntaxError`."""
    root = compose_node_tree(block)
    if root is None:
        return []
    if root.style not in ("map", "{"):
        actual = "scalar" if isinstance(root.content, str) else "list"
        raise YamlSyntaxError(f"expected a map of `key: value` entries; got a {actual}", root.start)
    entries = []
    for key, node in root.list_pairs():
        if not isinstance(key.content, str):
            actual = "map" if key.style in ("map", "{") else "list"
            raise YamlSyntaxError(f"a frontmatter key must be a string; got a {actual}", key.start)
        field = find_field(key.content)
        value, start, end = _convert_field_value(field, node, block), node.start, node.end
        if field and field.value_type == "prose" and node.style == "plain" and "#" in block:
            value_lines = _VALUE_LINES_PATTERN.match(block, start)
            if value_lines and _COMMENT_PATTERN.search(
                uncommented := _SPACED_COMMENT_PATTERN.sub("", value_lines[0])
            ):
                value, end = " ".join(uncommented.split()), value_lines.end()
                start = end - len(value_lines[0].lstrip())
                message = f"Other hosts truncate `{field.name}` at the `#`. Quote the value."
                findings.append(Finding("hash-in-text", message, (offset + start, offset + end)))
        spans = (offset + key.start, offset + key.end), (offset + start, offset + end)
        entries.append(Entry(key.content, field, value, *spans))
    return entries


def _convert_field_value(field: Field | None, node: Node, block: str) -> Value:
    """Convert `node` to the type of `field`, even if YAML parsed its text as a collection."""
    if isinstance(node.content, str):
        return node.content
    if field is None or field.value_type == "map":
        return node.to_value()
    raw_text = block[node.start : node.end]
    if node.style not in ("list", "[") or (
        node.style == "[" and field.value_type in ("text", "prose")
    ):
        return raw_text
    items = [_get_item_text(field, item, block) for item in node.content]
    if field.value_type in ("text", "prose", "boolean"):
        return " ".join(items)
    if node.style == "[" and any(item.count("(") != item.count(")") for item in items):
        return ", ".join(items)  # YAML split a rule at a comma between its parentheses
    return list(items)


def _get_item_text(field: Field, item: Node, block: str) -> str:
    """Return the list item `item` as a string, using its source in `block` if not a scalar."""
    value = item.to_value()
    if field.value_type == "names" and isinstance(value, dict) and "name" in value:
        value = value["name"]  # `- name: issue`, with a sibling `description` key
    return value if isinstance(value, str) else block[item.start : item.end]


def _iter_entry_chunks(block: str) -> Iterator[tuple[int, str]]:
    """Yield the offset and text of each top-level key in `block`, with its continuation lines."""
    starts: list[int] = []
    indent, opens_nested_block = len(block), False
    for line in _KEY_LINE_PATTERN.finditer(block):
        is_known_key = find_field(line[2]) is not None
        has_space_after_colon = (
            not line[0].endswith(":") or block[line.end() : line.end() + 1] in "\n"
        )
        # An indented known key is top-level, unless the previous key opens a nested block.
        if (len(line[1]) <= indent and (has_space_after_colon or is_known_key)) or (
            is_known_key and not opens_nested_block
        ):
            indent = min(indent, len(line[1]))
            opens_nested_block = block[line.end() : line.end() + 1] in "\n|>#"
            starts.append(line.end(1))
    for start, end in zip(starts, [*starts[1:], len(block)], strict=False):
        yield start, block[start:end].rstrip() + "\n"


def _read_single_entry(chunk: str, offset: int, findings: list[Finding]) -> Entry:
    """Parse the single entry in `chunk` as YAML or, if that fails, as raw text with a finding."""
    try:
        entries = _read_yaml_entries(chunk, offset, chunk_findings := list[Finding]())
        if len(entries) != 1:
            raise YamlSyntaxError(f"expected 1 key in the entry; got {len(entries)}", 0)
    except YamlSyntaxError as error:
        line = _KEY_LINE_PATTERN.match(chunk)
        assert line is not None
        field = find_field(line[2])
        lines = chunk[line.end() :].split("\n")
        while len(lines) > 1 and lines[-1][:1] in "#":
            lines.pop()
        raw_text = "\n".join(lines).rstrip()
        span = (offset + line.end(), offset + line.end() + len(raw_text))
        findings.append(_make_recovery_finding(error, span, f"The value of `{line[2][:60]}`"))
        key_span = (offset + line.start(2), offset + line.end(2))
        return Entry(line[2], field, _parse_raw_value(field, raw_text), key_span, span)
    findings += chunk_findings
    return entries[0]


def _parse_raw_value(field: Field | None, raw_text: str) -> Value:
    """Convert `raw_text`, which is not valid YAML, to the type of `field`."""
    value_type = field.value_type if field else "text"
    if header := _BLOCK_SCALAR_HEADER_PATTERN.match(raw_text):
        raw_text = raw_text[header.end() :]
    else:
        raw_text = re.sub(r"(?m)^#.*", "", raw_text) if raw_text[:1] != "#" else raw_text
        raw_text = (_SPACED_COMMENT_PATTERN if value_type == "prose" else _COMMENT_PATTERN).sub(
            "", raw_text
        )
    items = [strip_quotes(item.strip()) for item in _LIST_ITEM_PATTERN.findall(raw_text)]
    if items and _LIST_ITEM_PATTERN.match(raw_text.lstrip("\n")):
        return " ".join(items) if value_type == "prose" else list(items)
    if value_type in ("tools", "globs", "names"):
        raw_text = raw_text.strip()
        if (
            raw_text[:1] == "["
            and raw_text[-1:] == "]"
            and not re.match(r"\[[^\[\]]*\].", raw_text)
        ):
            return list(split_list(raw_text[1:-1], on_spaces=False))
        is_single_string = raw_text[:1] not in raw_text[1:-1]
        return strip_quotes(raw_text) if is_single_string else raw_text
    text = " ".join(raw_text.split())
    # `'It's done'` is one quoted string; `"a" or "b"` is not.
    return text if re.search(rf"{re.escape(text[:1])}\s", text[1:-1]) else strip_quotes(text)
