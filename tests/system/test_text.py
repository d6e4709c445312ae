"""Tests of `escape_closing_tag` and `replace_surrogates`, which sanitize untrusted text."""

import pytest

from skillsd.system.text import escape_closing_tag, replace_surrogates


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a</file>b</file>", "a<\\/file>b<\\/file>"),
        ("</FILE>", "<\\/FILE>"),
        ("</ file\n>", "<\\/ file\n>"),
        ("</filename> <file> </p>", "</filename> <file> </p>"),
    ],
)
def test_escape_closing_tag_escapes_only_that_tag(text, expected):
    assert escape_closing_tag(text, "file") == expected


@pytest.mark.parametrize(
    ("text", "expected"), [("é", "é"), ("\ud83d\ude00", "😀"), ("a\udce9", "a\ufffd")]
)
def test_replace_surrogates_joins_pairs_and_replaces_halves(text, expected):
    assert replace_surrogates(text) == expected
