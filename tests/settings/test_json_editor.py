"""Tests that `set_value` and `delete_value` edit JSON text without changing its formatting."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skillsd.system.json_editor import delete_value, read_members, set_value


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{}", '{\n  "a": {\n    "b": "é"\n  }\n}'),
        ("\ufeff\r\n", '\ufeff\r\n{\r\n  "a": {\r\n    "b": "é"\r\n  }\r\n}\r\n'),
        ('{"x":1e400}', '{"x":1e400,"a":{"b":"é"}}'),
        ('{"x": 1.10}', '{"x": 1.10, "a": {"b": "é"}}'),
        ('{\r\n\t"x": 1\r\n}', '{\r\n\t"x": 1,\r\n\t"a": {\r\n\t\t"b": "é"\r\n\t}\r\n}'),
        ('{\n   "a": {}\n}', '{\n   "a": {\n      "b": "é"\n   }\n}'),
        ('{\n  "a": { "x": 1 }\n}', '{\n  "a": { "x": 1, "b": "é" }\n}'),
        ('{"a": {"\\u0062" :\t[1]}}', '{"a": {"\\u0062" :\t"é"}}'),
        ('{"a": {"b": 1}, "a": {"b": 2, "b": 3}}', '{"a": {"b": 1}, "a": {"b": 2, "b": "é"}}'),
        ('{"x": "\\"a\\": {", "a": {}}', '{"x": "\\"a\\": {", "a": {"b": "é"}}'),
    ],
)
def test_set_value_any_layout_changes_only_the_key(text, expected):
    assert set_value(text, ["a", "b"], "é") == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"a": {\n\t"b": 1,\n\t"c": 1.10\n}}', '{"a": {\n\t"c": 1.10\n}}'),
        ('{"a": {"x": 1,  "b": 2, "y": 3, "b": 4 }}', '{"a": {"x": 1, "y": 3 }}'),
        ('{"a": { "b": 1 }, "b": 2, "a": {"b": 3}}', '{"a": {}, "b": 2, "a": {}}'),
        ('{"a": [{"b": 1}]}', '{"a": [{"b": 1}]}'),
        (" ", " "),
    ],
)
def test_delete_value_any_position_removes_every_duplicate(text, expected):
    assert delete_value(text, ["a", "b"]) == expected


@pytest.mark.parametrize("text", ["[]", '{"x": 1,}', "{} x", "{ // x\n}", '{"a": 1}'])
def test_set_value_invalid_document_or_parent_raises(text):
    with pytest.raises(ValueError):
        set_value(text, ["a", "b"], 1)


def test_read_members_duplicate_keys_returns_each():
    assert read_members('{"a": {"b": 1, "b": 2}, "a": {"c": []}}', ["a"]) == [
        ("b", 1),
        ("b", 2),
        ("c", []),
    ]


KEYS = st.text('ab"\\é{}:, \n', max_size=3)
VALUES = st.recursive(
    st.none() | st.integers() | KEYS,
    lambda children: st.lists(children, max_size=3) | st.dictionaries(KEYS, children, max_size=3),
    max_leaves=8,
)


@pytest.mark.slow
@given(st.dictionaries(KEYS, VALUES, max_size=4), VALUES, st.sampled_from([None, 0, 3, "\t"]))
def test_set_value_then_delete_value_restores_text(document, value, indent):
    text = json.dumps(document, indent=indent).replace("\n", "\r\n")
    edited = set_value(text, ["new", "key"], value)
    assert json.loads(edited) == document | {"new": {"key": value}}
    assert delete_value(edited, ["new"]) == text
