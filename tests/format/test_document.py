"""Tests of `parse_document`, `parse_document_bytes`, `split_arguments` and `join_arguments`."""

from unittest.mock import Mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skillsd.format import frontmatter as frontmatter_module
from skillsd.format.arguments import join_arguments, split_arguments
from skillsd.format.document import parse_document, parse_document_bytes

CANONICAL_TEXT = """---
name: tea
description: Brew thé for guests
argument-hint: <cups>
disable-model-invocation: true
allowed-tools: Read Bash(git log *)
paths:
  - "*.md"
---
Brew $0 cups.
"""


def parse_frontmatter(lines):
    return parse_document(f"---\n{lines}\n---\nBody\n")


def list_finding_kinds(document):
    return [finding.kind for finding in document.findings]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CANONICAL_TEXT.replace("\n", "\r\n"),
        CANONICAL_TEXT.replace("\n", "\r"),
        "\n \n" + CANONICAL_TEXT,
        " " + CANONICAL_TEXT,
        CANONICAL_TEXT.replace("---\n", "--- \t\n"),
        CANONICAL_TEXT.replace("---\n", "---\xa0\n"),
        CANONICAL_TEXT.replace("\ndisable", "\n disable"),
        CANONICAL_TEXT.replace("\nname", "\n name"),
        CANONICAL_TEXT.replace("\nallowed", "\n\tallowed"),
        CANONICAL_TEXT.replace(": ", " :  "),
        CANONICAL_TEXT.replace(": ", ":"),
        CANONICAL_TEXT.replace(": ", ":\xa0"),
        CANONICAL_TEXT.replace(": ", ":\t"),
        CANONICAL_TEXT.replace("  - ", "\t- "),
        CANONICAL_TEXT.replace("  - ", "- "),
        CANONICAL_TEXT.replace("Bash(", "Bash ("),
        CANONICAL_TEXT.replace(
            "disable-model-invocation: true", "Disable_Model_Invocation: 'TRUE' # safe"
        ),
        CANONICAL_TEXT.replace("allowed-tools", "allowedTools"),
    ],
)
def test_parse_formatting_variant_equals_canonical_file(text):
    expected, actual = parse_document(CANONICAL_TEXT), parse_document_bytes(text.encode())
    assert actual.metadata._replace(
        warning_count=0, irregularities=()
    ) == expected.metadata._replace(irregularities=())
    assert actual.get_list("allowed-tools") == ("Read", "Bash(git log *)")
    assert actual.body_text == "Brew $0 cups.\n"


@pytest.mark.parametrize(
    ("lines", "key", "expected", "finding_count"),
    [
        ("description: Bake: knead, then proof", "description", "Bake: knead, then proof", 1),
        ("argument-hint: [city]", "argument-hint", "[city]", 0),
        ("argument-hint: [city] [day]", "argument-hint", "[city] [day]", 1),
        ("description: To the #kitchen at noon", "description", "To the #kitchen at noon", 1),
        ("description: #12 first # why", "description", "#12 first", 1),
        ("description: a #1\n  b #2\nname: x", "description", "a #1 b #2", 1),
        ("description: 'a' #why", "description", "a", 0),
        ("description: >-\n  Brew tea\n  for guests", "description", "Brew tea for guests", 0),
        ("description:\n  Use when: asked", "description", "Use when: asked", 0),
        ("description: !important things", "description", "!important things", 1),
        ("description: 'It's done'", "description", "It's done", 1),
        ('description: "a" or "b"', "description", '"a" or "b"', 1),
        ("description: *bold* text", "description", "*bold* text", 1),
        ("version: 1.10", "version", "1.10", 0),
        ("version: 2026-01-02", "version", "2026-01-02", 0),
        ("model: null", "model", "", 0),
        ("a: &x text\ndescription: *x", "description", "text", 0),
    ],
)
def test_parse_scalar_value_is_preserved(lines, key, expected, finding_count):
    document = parse_frontmatter(lines)
    assert (document.get_text(key), len(document.findings)) == (expected, finding_count)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("paths: **/*.{c,h}, docs/**", ("**/*.{c,h}", "docs/**")),
        ("paths: [*.py, src/*.{a,b}]", ("*.py", "src/*.{a,b}")),
        ('paths: "*.py", "*.ts"', ("*.py", "*.ts")),
        ("paths: [ab]*.[ch]", ("[ab]*.[ch]",)),
        ("paths:\n  - *.py # code\n  - !test_*.py", ("*.py", "!test_*.py")),
        ("arguments:\n  - name: x\n    description: The x\n  - y", ("x", "y")),
        ("allowed-tools: [Read, Bash(cut -d, *)]", ("Read", "Bash(cut -d, *)")),
        ("allowed-tools:\n  - Bash(git commit -m: *)", ("Bash(git commit -m: *)",)),
    ],
)
def test_parse_list_splits_only_outside_brackets(line, expected):
    assert parse_frontmatter(line).get_list(line.partition(":")[0]) == expected


@pytest.mark.parametrize("value", ["maybe", "", "“true”", "[a, b]"])
def test_parse_invalid_invocation_switch_fails_closed(value):
    document = parse_frontmatter(f"disable-model-invocation: {value}")
    assert (document.metadata.model_invocable, list_finding_kinds(document)) == (
        False,
        ["bad-value"],
    )


@pytest.mark.parametrize(
    "line",
    [
        "disable-model-invocation = true",
        "disable-model-invocation\uff1a true",
        "disable model invocation: true",
        "disable\u2011model\u2011invocation: true",
    ],
)
def test_parse_misspelt_invocation_switch_fails_closed(line):
    assert not parse_frontmatter(f"description: D\n{line}").metadata.model_invocable


def test_model_description_over_limit_is_truncated_by_characters():
    assert parse_frontmatter("description: " + "é" * 2000).metadata.model_description == "é" * 1536


@pytest.mark.parametrize(
    ("data", "line", "cause"),
    [
        (CANONICAL_TEXT.encode("cp1252"), 3, "0xE9"),
        (CANONICAL_TEXT.encode("utf-16"), 1, "UTF-16"),
        ("---\nname: a\n---\n".encode("utf-16-le"), 1, "UTF-16"),
        (b"../../../store/a/SKILL.md", 1, "link"),
    ],
)
def test_parse_document_bytes_unloadable_file_reports_line_and_cause(data, line, cause):
    header = parse_document_bytes(data).metadata
    assert (header.error_line, header.description) == (line, "")
    assert cause in header.error


def test_parse_recovered_yaml_finding_spans_value():
    document = parse_frontmatter("name: a\ndescription: Bake: knead")
    [finding] = document.findings
    assert document.text[slice(*finding.span)] == "Bake: knead"


ALIAS_EXPANSION_YAML = "\n".join(
    f"k{level}: &k{level} [{', '.join([f'*k{level - 1}'] * 9)}]" for level in range(1, 12)
)


@pytest.mark.parametrize(
    ("valid_text", "oversized_text", "limit"),
    [
        ("x" * (1 << 20), "é" * (1 << 20), "1 MiB"),
        (f"---\na: {'x' * 65_000}\n---", f"---\na: {'x' * 66_000}\n---", "64 KiB"),
        (f"---\na: {'[' * 31}{']' * 31}\n---", f"---\na: {'[' * 60_000}\n---", "32"),
        ("---\nk0: &k0 x\nk1: *k0\n---", f"---\nk0: &k0 x\n{ALIAS_EXPANSION_YAML}\n---", "64 KiB"),
        ("---\npaths: a{1..1000}\n---", "---\npaths: a{1..99999999999}\n---", "1,000"),
        (f"---\npaths: a{'{a,b}' * 9}\n---", f"---\npaths: a{'{a,b}' * 12}\n---", "1,000"),
    ],
    ids=["file", "frontmatter", "nesting", "aliases", "range", "braces"],
)
def test_parse_input_over_limit_reports_limit(valid_text, oversized_text, limit):
    assert not parse_document(valid_text).metadata.error
    assert limit in parse_document(oversized_text).metadata.error


FRAGMENTS = [*"-:#'\"[]{},*&!|>?@`$\\ \t\n\r\xa0\ufeff\x85\u2028é😀\x00a0"]
FRAGMENTS += [
    "---\n",
    "description: ",
    "paths: ",
    "arguments: ",
    "  - ",
    "```",
    "```!",
    " !`",
    "$0",
]
FRAGMENTS += [
    "$ARGUMENTS",
    "awk '",
    "${CLAUDE_SKILL_DIR}",
    "disable-model-invocation:",
    "~~~",
    " @",
]
TEXTS = st.lists(st.sampled_from(FRAGMENTS), max_size=30).map("".join)


@pytest.mark.slow
@settings(max_examples=600)
@given(TEXTS, TEXTS)
def test_parse_arbitrary_text_yields_spans_within_text(frontmatter_text, body):
    document = parse_document(f"---\n{frontmatter_text}\n---\n{body}")
    parsed_body = document.body
    spans = [
        node.span for node in (*document.findings, *parsed_body.placeholders, *parsed_body.commands)
    ]
    spans += [node.span for node in parsed_body.mentions]
    spans += [span for entry in document.entries for span in (entry.key_span, entry.value_span)]
    assert all(0 <= start <= end <= len(document.text) for start, end in spans)
    if not (parsed_body.placeholders or parsed_body.commands or "\\$" in document.text):
        assert "".join(parsed_body.parts) == document.body_text


VALUES = st.lists(st.sampled_from([*FRAGMENTS, *["word", "null", " ", "1"] * 8]), max_size=4).map(
    "".join
)
LINES = st.tuples(
    st.sampled_from(["name", "description", "paths", "null", "né"]),
    VALUES,
    st.sampled_from(["w{}", '"{}"', "'{}'"]),
)


@pytest.mark.slow
def test_parse_fast_path_equals_yaml_parser(monkeypatch):
    compose = Mock(wraps=frontmatter_module.compose_node_tree)
    monkeypatch.setattr(frontmatter_module, "compose_node_tree", compose)
    compared_blocks = set()

    @settings(max_examples=600)
    @given(st.lists(LINES, min_size=1, max_size=2))
    def compare_parsers(lines):
        block = "\n".join(f"{key}: {template.format(value)}" for key, value, template in lines)
        compose.reset_mock()
        actual = parse_frontmatter(block)
        if compose.called:
            return
        # A blank line has no meaning in YAML, but disables the fast path.
        expected = parse_frontmatter(f"{block}\n")
        if compose.called:
            compared_blocks.add(block)
            assert (actual.entries, actual.findings) == (expected.entries, expected.findings)

    compare_parsers()
    assert len(compared_blocks) > 50


@given(st.binary(max_size=200))
def test_parse_document_bytes_arbitrary_input_yields_description_or_error(data):
    header = parse_document_bytes(b"text " + data).metadata
    assert bool(header.description) != bool(header.error)


@pytest.mark.parametrize(
    ("raw_text", "expected"),
    [
        ('a"b c"d \'e "f"\'', ["ab cd", 'e "f"']),
        ("'it's fine' x", ["it's fine", "x"]),
        (r'"say \"hi\"" \"', ['say "hi"', '"']),
        (r'"C:\my dir\" \\host\share', ["C:\\my dir\\", r"\\host\share"]),
        ("a 'b c", ["a", "'b c"]),
        ("--name='a b'", ["--name=a b"]),
    ],
)
def test_split_arguments_quoted_input_returns_values(raw_text, expected):
    assert [argument.value for argument in split_arguments(raw_text)] == expected


@pytest.mark.slow
@settings(max_examples=400)
@given(st.lists(st.text("ab \\\"'\n", max_size=6), max_size=4))
def test_join_arguments_any_values_round_trip(values):
    assert [
        argument.value for argument in split_arguments(join_arguments(values).strip())
    ] == values
