"""Tests that the model's tools cannot read the files of a skill that it may not invoke."""

import re

import pytest

from skillsd.catalog import hidden_files
from skillsd.permissions import restricted_reads
from tests.support.agent_helpers import FakeApprover, open_tool_client

USER_ONLY = "disable-model-invocation: true"
NESTED_DIRECTORY = "apps/web/.claude/skills"


@pytest.fixture
def approver():
    return FakeApprover()


@pytest.fixture
async def client(environment, approver):
    """A `ToolClient` with `Bash` allowed, in a project that has one readable file."""
    environment.write_settings(permissions={"allow": ["Bash"]})
    environment.write_file("apps/web/a.py", "TEXT_PUBLIC")
    async with open_tool_client(environment, approver) as tool_client:
        yield tool_client


def write_hidden_skill(environment, under=NESTED_DIRECTORY):
    return environment.write_skill("hidden", "TEXT_SECRET", USER_ONLY, under=under)


async def assert_command_not_run(environment, client, command):
    """Assert that `Bash` rejects `command` without executing it."""
    message = await client.get_error("Bash", command=f"touch marker; {command}")
    assert "TEXT_SECRET" not in message
    assert not (environment.repo / "marker").exists()


@pytest.mark.parametrize(
    "command",
    [
        "cat ~/.claude/skills/*/SKILL.md",
        "grep -r TEXT ~/.claude",
        f"cat {NESTED_DIRECTORY}/hidden/SKILL.md",
        f"sed -n p {NESTED_DIRECTORY}/hidden/SKILL.md",
        f"cat < {NESTED_DIRECTORY}/hidden/SKILL.md",
        "grep -r TEXT .",
        "cd apps && egrep -rh TEXT",
        "rg --hidden TEXT apps",
        "cat */*/.claude/*/*/*.md",
        "cat apps/*/.claude/skills/*/*",
        "find . -name '*.md' -exec cat {} +",
        "find apps -type f | xargs cat",
        "cat $(find . -name SKILL.md)",
        "git grep --untracked TEXT",
        "git log -p --line-prefix=x",
        "git ls-files -o | xargs cat",
        "bash -c 'grep -r TEXT .'",
    ],
)
async def test_granted_command_reading_hidden_skill_is_not_run(environment, client, command):
    write_hidden_skill(environment)
    write_hidden_skill(environment, "~/.claude/skills")
    await assert_command_not_run(environment, client, command)


@pytest.mark.parametrize(
    "command",
    [
        "grep -r --include='*.py' TEXT .",
        "grep -r --exclude-dir=.claude TEXT .",
        "find . -name '*.py' | xargs cat",
        "cat apps/*/*.py",
    ],
)
async def test_search_excluding_hidden_skill_runs_without_approval(environment, client, command):
    write_hidden_skill(environment)
    output = await client.get_output("Bash", command=f"touch marker; {command}")
    assert "TEXT_PUBLIC" in output and (environment.repo / "marker").exists()


async def test_search_includes_invocable_and_dormant_nested_skills(environment, client):
    environment.write_skill("invocable", "TEXT_INVOCABLE", under=NESTED_DIRECTORY)
    environment.write_skill("dormant", "TEXT_DORMANT", 'paths: "*.go"', under=NESTED_DIRECTORY)
    output = await client.get_output("Bash", command="grep -rh TEXT apps")
    assert sorted(output.split()) == ["TEXT_DORMANT", "TEXT_INVOCABLE", "TEXT_PUBLIC"]


@pytest.mark.parametrize(
    "variant", ["symlink", "lowercase-name", "override", "qualified-override", "deny-rule"]
)
async def test_inactive_nested_skill_is_hidden_from_tools(environment, client, approver, variant):
    permissions = {"allow": ["Bash"]}
    if variant == "symlink":
        path = write_hidden_skill(environment, "apps/web/skills")
        (environment.repo / NESTED_DIRECTORY).mkdir(parents=True)
        (environment.repo / NESTED_DIRECTORY / "hidden").symlink_to(path.parent)
    elif variant == "lowercase-name":
        path = write_hidden_skill(environment)
        path = path.rename(path.with_name("skill.md"))
    else:
        path = environment.write_skill("hidden", "TEXT_SECRET", under=NESTED_DIRECTORY)
    if variant == "deny-rule":
        environment.write_settings(permissions=permissions | {"deny": ["Skill(hidden)"]})
    elif variant == "override":
        environment.write_skill("other")
        environment.write_settings(permissions=permissions, skillOverrides={"hidden": "off"})
    elif variant == "qualified-override":
        environment.write_skill("hidden")
        overrides = {"apps/web:hidden": "off"}
        environment.write_settings(permissions=permissions, skillOverrides=overrides)
    assert await client.get_output("Grep", pattern="TEXT") == "apps/web/a.py"
    await assert_command_not_run(environment, client, "grep -r TEXT apps")
    assert "TEXT_SECRET" not in await client.get_error("Read", file_path=str(path))
    assert "read" not in [question.kind for question in approver.questions]


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        "git show",
        "git log -p --graph",
        "git diff",
        "git diff --no-prefix",
        "git diff --word-diff",
        "git diff | grep -v zzz",
    ],
)
@pytest.mark.parametrize("name", ["hidden", "with space", "naïve"])
async def test_git_output_replaces_hidden_skill_with_notice(environment, client, command, name):
    environment.write_skill(name, "TEXT_SECRET", USER_ONLY, under=NESTED_DIRECTORY)
    environment.commit_all_changes()
    environment.write_skill(name, "TEXT_SECRET\n\nMore", USER_ONLY, under=NESTED_DIRECTORY)
    environment.write_file("apps/web/a.py", "TEXT_PUBLIC, changed")
    output = await client.get_output("Bash", command=command)
    assert "TEXT_PUBLIC" in output and "TEXT_SECRET" not in output
    assert re.search(r"\[.*skill.*\]", output)


async def test_search_over_hidden_file_entry_limit_asks(client, approver, monkeypatch):
    monkeypatch.setattr(hidden_files, "ENTRY_LIMIT", 1)
    await client.get_error("Bash", command="grep -r TEXT apps")
    assert approver.subjects == ["grep -r TEXT apps"]


async def test_search_over_rule_entry_limit_is_blocked_only_with_read_rule(
    environment, client, monkeypatch
):
    monkeypatch.setattr(restricted_reads, "RULE_ENTRY_LIMIT", 1)
    assert "TEXT_PUBLIC" in await client.get_output("Bash", command="grep -r TEXT apps")
    environment.write_settings(permissions={"allow": ["Bash"], "deny": ["Read(a.py)"]})
    await assert_command_not_run(environment, client, "grep -r TEXT apps")


@pytest.mark.parametrize(("actor", "expected"), [("model", "ask"), ("user", "allow")])
def test_skill_command_searching_hidden_skill_asks_only_for_model(environment, actor, expected):
    write_hidden_skill(environment)
    environment.write_skill("search", "!`grep -r TEXT $0`", "allowed-tools: Bash(grep *)")
    [command] = environment.create_host().preview("/search apps", actor=actor).commands
    assert command.verdict == expected


def test_conversation_gate_denies_hidden_skill_files(environment):
    path = write_hidden_skill(environment)
    gate = environment.create_host().conversation().gate()
    assert gate.read(str(path)).verdict == gate.command(f"cat {path}").verdict == "deny"
