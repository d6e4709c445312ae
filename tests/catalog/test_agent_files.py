"""Tests of `find_agents`, which selects the files that define an agent in a directory."""

import pytest

from skillsd.catalog import agents
from skillsd.catalog.agents import find_agents
from tests.support.expected_errors import expect_error


@pytest.mark.parametrize(
    ("file_name", "text", "expected"),
    [
        ("reviewer.md", "Review it.", ["reviewer"]),
        ("README.md", "About these agents.", []),
        ("CLAUDE.md", "---\ntitle: Notes\n---\nNotes.", []),
        ("claude.md", "---\nname: claude\ndescription: Helps\n---\nHelp.", ["claude"]),
        ("notes.txt", "Notes.", []),
    ],
)
def test_find_agents_documentation_file_needs_name(environment, file_name, text, expected):
    environment.write_file(f".claude/agents/{file_name}", text)
    assert list(find_agents(environment.create_host().get_snapshot().catalog)) == expected


def test_find_agents_over_entry_limit_raises(environment, monkeypatch):
    monkeypatch.setattr(agents, "_ENTRY_LIMIT", 2)
    for name in ("a", "b"):
        path = environment.write_file(f".claude/agents/{name}.md", "Review it.")
    catalog = environment.create_host().get_snapshot().catalog
    assert list(find_agents(catalog)) == ["a", "b"]
    environment.write_file(".claude/agents/c.md", "Review it.")
    with expect_error("limit-exceeded", path.parent):
        find_agents(catalog)
