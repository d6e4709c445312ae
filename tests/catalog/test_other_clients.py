"""Tests that skills in other clients' own directories are discovered, and listed once."""

import pytest

from skillsd.catalog.hidden_files import HiddenSkillFiles
from skillsd.catalog.workspace import Workspace
from skillsd.permissions.path_rules import is_protected_path
from tests.support.builders import make_skill_text

PROJECT_PARENTS = [".github", ".cursor", ".gemini", ".codex", ".opencode", ".windsurf", ".kiro"]
PERSONAL_PARENTS = ["~/.copilot", "~/.cursor", "~/.gemini", "~/.codex", "~/.codeium/windsurf"]


def list_rows(host):
    return [(row.name, row.scope, row.state) for row in host.skills() if row.scope != "bundled"]


def test_discovery_other_client_directories_created_later_are_found(environment, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(environment.home / "xdg"))
    host, expected_rows = environment.create_host(), []
    for index, parent in enumerate([*PROJECT_PARENTS, *PERSONAL_PARENTS, "~/xdg/opencode"]):
        assert list_rows(host) == expected_rows
        name = f"skill-{index:02}"
        path = environment.write_file(f"{parent}/skills/{name}/SKILL.md", make_skill_text(name))
        expected_rows.append((name, "personal" if parent[0] == "~" else "project", "active"))
        assert is_protected_path(str(path.with_name("run.sh")))
    assert list_rows(host) == expected_rows


def test_discovery_links_and_copies_are_listed_once(environment):
    for parent in (".claude", ".agents", ".cursor", "~/.gemini"):
        environment.write_file(f"{parent}/skills/notes/SKILL.md", make_skill_text())
    (environment.repo / ".github").mkdir()
    (environment.repo / ".github/skills").symlink_to("../.agents/skills")
    (environment.repo / ".codex/skills").mkdir(parents=True)
    (environment.repo / ".codex/skills/notes").symlink_to("../../.claude/skills/notes")
    host = environment.create_host()
    assert list_rows(host) == [("notes", "project", "active")]
    environment.write_file(".cursor/skills/notes/SKILL.md", make_skill_text(body="Other."))
    assert list_rows(host) == [("notes", "project", "active"), ("notes", "project", "shadowed")]
    environment.write_file("~/.claude/skills/notes/SKILL.md", make_skill_text(body="Other."))
    assert list_rows(host) == [("notes", "personal", "active"), ("notes", "project", "shadowed")]


@pytest.mark.parametrize("path", [".claude/skills/notes/SKILL.md", ".claude/commands/notes.md"])
def test_discovery_other_client_skill_never_takes_claude_code_name(environment, path):
    expected_path = environment.write_file(path, make_skill_text())
    environment.write_file("~/.cursor/skills/notes/SKILL.md", make_skill_text(body="Other."))
    assert Workspace(environment.repo).get_snapshot().catalog.skills["notes"].path == str(
        expected_path
    )


def test_discovery_nested_skill_does_not_take_name_of_other_client_skill(environment):
    expected_path = environment.write_file(".github/skills/notes/SKILL.md", make_skill_text())
    environment.write_file("web/.claude/skills/notes/SKILL.md", make_skill_text(body="Other."))
    skills = Workspace(environment.repo).get_snapshot(["web/a.ts"]).catalog.skills
    assert (skills["notes"].path, skills["web:notes"].scope) == (str(expected_path), "nested")


def test_discovery_copy_of_manual_skill_is_hidden_from_model(environment):
    text = "---\ndescription: Deploys.\ndisable-model-invocation: true\n---\nDeploy.\n"
    environment.write_file(".claude/skills/deploy/SKILL.md", text)
    copy_path = environment.write_file(".cursor/skills/deploy/SKILL.md", text)
    assert str(copy_path) in HiddenSkillFiles(Workspace(environment.repo).get_snapshot())
