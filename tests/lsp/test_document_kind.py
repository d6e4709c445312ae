"""Tests that `classify_document` derives the kind of a document from its path."""

import pytest

from skillsd.api.editor import classify_document


@pytest.mark.parametrize(
    ("relative_path", "expected"),
    [("commands/a.md", "command"), ("agents/a.md", "agent"), ("agents/README.md", "prompt")],
)
def test_document_kind_follows_claude_config_dir(environment, monkeypatch, relative_path, expected):
    config_directory = environment.home / "custom"
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(config_directory))
    assert classify_document("", str(config_directory / relative_path), "markdown") == expected
