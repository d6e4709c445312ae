"""Tests that `Host.explain` reports why a skill is loaded, invalid or not discovered."""

import pytest

from skillsd import SkillsdError
from skillsd.api import explain
from tests.support.expected_errors import expect_error


@pytest.mark.parametrize(
    ("path", "expected_terms"),
    [
        (".claude/skills/tea.md", ["skills/tea.md", "tea/SKILL.md"]),
        (".claude/skills/tea/SKILL.md.txt", [".claude/skills/tea", "SKILL.md"]),
        (".claude/skills/a/b/c/d/tea/SKILL.md", ["a/b/c/d/tea/SKILL.md", "group"]),
        (".claude/skills/outer/tea/SKILL.md", ["outer/tea/SKILL.md", "another skill"]),
        (".claude/skills/Tea/SKILL.md", ["Tea"]),
        (".claude/skill/tea/SKILL.md", [".claude/skill/tea/SKILL.md", "--dir"]),
        ("tools/skills/tea/SKILL.md", ["tools/skills/tea/SKILL.md", "--dir"]),
        (".claude/commands/drinks/tea.md", ["drinks:tea"]),
        ("shop/.claude/skills/tea/SKILL.md", ["--file shop/"]),
        ("build/.claude/skills/tea/SKILL.md", ["build/.claude/skills/tea/SKILL.md", "ignore"]),
        (
            "../.claude/skills/tea/SKILL.md",
            ["<scratch>/.claude/skills/tea", "<scratch>/repo", "root"],
        ),
        ("../kit/skills/tea/SKILL.md", ["kit@m", "enable"]),
        ("unrelated.txt", ["skillsd doctor"]),
    ],
)
def test_explain_undiscovered_skill_names_cause(environment, path, expected_terms):
    environment.write_skill("outer")
    environment.write_file(".gitignore", "build/\n")
    plugins = {"kit@m": [{"installPath": str(environment.root / "kit")}]}
    environment.write_file("~/.claude/plugins/installed_plugins.json", {"plugins": plugins})
    environment.write_file(path, "Tea")
    with pytest.raises(SkillsdError) as raised:
        environment.create_host().explain("tea")
    assert raised.value.code == "unknown-skill"
    message = raised.value.message.replace(str(environment.root), "<scratch>")
    assert [term for term in expected_terms if term not in message] == [], message


def test_explain_undecodable_file_reports_line(environment):
    path = environment.write_file(".claude/skills/tea/SKILL.md", b"---\ndescription: th\xe9\n---\n")
    explanation = environment.create_host().explain("tea")
    assert (explanation.skill.state, explanation.user.allowed) == ("broken", False)
    problem = explanation.findings[0]
    assert str(problem).startswith(f"{path}:2: ")
    assert "UTF-8" in problem.message


def test_explain_shadowing_skill_lists_shadowed_files(environment):
    personal_path = environment.write_skill("a", frontmatter="name: brew", under="~/.claude/skills")
    shadowed_paths = [
        environment.write_skill("a"),
        environment.write_skill("b", frontmatter="name: brew"),
    ]
    host = environment.create_host()
    explanation = host.explain("brew")
    assert (explanation.skill.name, explanation.shadows) == ("a", list(map(str, shadowed_paths)))
    note = host.explain("b").notes[0]
    assert "brew" in note
    assert str(personal_path) in note


def test_explain_dormant_skill_allows_only_user(environment):
    environment.write_skill("a", frontmatter="paths: '*.go'")
    explanation = environment.create_host().explain("a")
    assert explanation.skill.state == "dormant"
    assert (explanation.user.allowed, explanation.model.allowed) == (True, False)
    assert "dormant" in explanation.model.reason


def test_explain_commands_reports_verdicts_without_running(environment):
    environment.write_skill(
        "a", "!`make x`\n!`touch made`", "allowed-tools: Bash(make *)", under="~/.claude/skills"
    )
    explanation = environment.create_host().explain("a")
    verdicts = [(command.line, command.verdict) for command in explanation.commands]
    assert verdicts == [(5, "allow"), (6, "ask")]
    assert explanation.tokens["body"] == 6
    assert not (environment.repo / "made").exists()


def test_explain_render_error_is_finding_with_line(environment):
    path = environment.write_skill("tea", "!`true`\n" * 1000)
    finding = environment.create_host().explain("tea").findings[-1]
    assert finding.path == str(path) and str(path) not in finding.message
    assert path.read_text().splitlines()[finding.line - 1] == "!`true`"


def test_explain_truncated_search_is_reported(environment, monkeypatch):
    monkeypatch.setattr(explain, "_SEARCH_LIMIT", 2)
    for name in "abc":
        environment.write_file(name)
    with expect_error("unknown-skill", "2 entries"):
        environment.create_host().explain("tea")
