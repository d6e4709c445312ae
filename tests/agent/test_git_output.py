"""Tests that the `Bash` tool and skill commands omit restricted files from git's output."""

import re

import pytest

from tests.support.agent_helpers import call_tool, expect_error

# Every case builds a git history.
pytestmark = pytest.mark.slow

DENY_RULE = "Read(secrets/**)"
#: The bracketed notice that replaces the patch of a restricted file.
NOTICE_PATTERN = re.compile(r"\[.+\]$", re.MULTILINE)
RESTRICTED_PATHS = ["secrets/db.txt", "secrets/zürich notes.txt", "config/.env"]
PRINTING_COMMANDS = [
    "git diff",
    "git diff HEAD~1",
    "git show",
    "git log -p",
    "git log -p --oneline --graph",
    "git log -p -z",
    "git show --color=always",
    "git diff --word-diff",
    "git diff --color-words",
    "git diff --no-prefix -U0",
    "git diff -R --src-prefix=old/ --dst-prefix=new/",
    "git diff --check; true",
    "git status -vv",
    "git diff | head -n 200",
    "git diff | cat -n",
    "git diff | grep '^+'",
    "timeout 9 git log -p 2>&1 | sort | tail -n 200",
]


@pytest.fixture(autouse=True)
def git_history(environment):
    """An initial commit, then two commits and an uncommitted change that modify every file."""
    environment.write_file(".claude/settings.json", {"permissions": {"deny": [DENY_RULE]}})
    for revision in range(3):
        environment.commit_all_changes()
        for path in RESTRICTED_PATHS:
            environment.write_file(path, f"SECRET context\n\ncommit SECRET\nSECRET{revision} \n")
        for path in ("a.py", "src/z.py"):
            environment.write_file(path, f"PUBLIC{revision} \n")


def get_verdict(environment, command):
    return environment.create_host().conversation().gate().command(command).verdict


@pytest.mark.parametrize("command", PRINTING_COMMANDS)
async def test_bash_tool_omits_restricted_files(environment, command):
    result = await call_tool(environment, "Bash", command=command)
    assert "SECRET" not in result.text
    assert result.text.count("PUBLIC") >= 2


@pytest.mark.parametrize(
    "command", ["git diff", "git log -p | grep '^+'", "git diff $0 | tail -n 99"]
)
def test_skill_command_omits_restricted_files(environment, command):
    environment.write_skill("s", f"!`{command}`", "argument-hint: <revision>")
    text = environment.create_host().render_blocking("/s HEAD").text
    assert "PUBLIC" in text and "SECRET" not in text


def test_summarize_changes_omits_restricted_files(environment):
    environment.write_settings(disableBundledSkills=False)
    environment.trust_project()
    text = environment.run_json("render", "/summarize-changes")["text"]
    assert "PUBLIC2" in text and DENY_RULE in text and "SECRET" not in text


@pytest.mark.parametrize(
    "setting",
    [
        "color.ui=always",
        "diff.mnemonicPrefix=true",
        "diff.noprefix=true",
        "diff.suppressBlankEmpty=true",
        "core.quotePath=false",
        "diff.external=cat",
    ],
)
async def test_git_filter_with_custom_config_omits_restricted_files(environment, setting):
    environment.run_git("config", *setting.split("="))
    result = await call_tool(environment, "Bash", command="git diff")
    assert "PUBLIC2" in result.text and "SECRET" not in result.text


async def test_relative_paths_are_resolved_from_working_directory(environment):
    result = await call_tool(environment, "Bash", command="git diff --relative", start="secrets")
    assert DENY_RULE in result.text and "SECRET" not in result.text


async def test_renamed_and_deleted_files_are_omitted(environment):
    environment.run_git("mv", "secrets/db.txt", "moved file.txt")
    environment.run_git("rm", "-f", "config/.env")
    result = await call_tool(environment, "Bash", command="git diff -M20 HEAD", start="src")
    assert "PUBLIC2" in result.text and "SECRET" not in result.text


@pytest.mark.parametrize(
    "command",
    [
        "git show HEAD:secrets/db.txt",
        "git show :0:config/.env",
        "git diff --line-prefix=x",
        "git blame config/.env",
        "git grep SECRET",
        "git diff --name-only | xargs grep SECRET",
        "git diff | tee saved.patch | tail -n 20",
        'patch=$(git diff); echo "$patch" | grep +',
        "grep + <(git diff)",
        "bash -c 'git diff | grep SECRET'",
        "git ls-files --format='%(objectname)'",
    ],
)
async def test_unfilterable_command_is_not_run_without_approval(environment, command):
    environment.write_settings(permissions={"allow": ["Bash"]})
    result = await call_tool(environment, "Bash", command=command)
    assert result.failed and "SECRET" not in result.text.replace(command, "")
    assert get_verdict(environment, command) != "allow"


@pytest.mark.parametrize(
    "command", ["git ls-files -s", "git ls-files -sz", "git log --raw --no-abbrev"]
)
async def test_object_id_of_restricted_file_is_omitted(environment, command):
    text = (await call_tool(environment, "Bash", command=command)).text
    public_id, secret_id = (
        environment.run_git("rev-parse", "HEAD:a.py", "HEAD:config/.env").decode().split()
    )
    assert public_id in text and secret_id not in text


@pytest.mark.parametrize("command", ["git diff > out.patch", "git diff | tee out.patch"])
async def test_patch_written_to_file_is_unfiltered(environment, command):
    environment.write_settings(permissions={"allow": ["Bash"]})
    result = await call_tool(environment, "Bash", command=f"{command}; cat out.patch")
    assert (environment.repo / "out.patch").read_bytes() == environment.run_git("diff")
    assert "SECRET" not in result.text


async def test_output_without_restricted_files_is_unchanged(environment):
    result = await call_tool(environment, "Bash", command="git log -p -- a.py | grep -v absent")
    assert result.text == environment.run_git("log", "-p", "--", "a.py").decode().rstrip()


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("git diff config; echo '--- status'; git status --short", "--- status\n M a.py"),
        ("git diff config; git diff --stat a.py", " a.py | 2 +-"),
        ("git log -p --format='- %s' config", "- Change files"),
        ("git log -p --word-diff --oneline config", " Change files"),
    ],
)
async def test_output_after_removed_patch_is_preserved(environment, command, expected):
    text = (await call_tool(environment, "Bash", command=command)).text
    assert expected in NOTICE_PATTERN.split(text, maxsplit=1)[1] and "SECRET" not in text


async def test_merge_conflict_and_missing_newline_are_omitted(environment):
    environment.run_git("checkout", "-b", "other")
    environment.commit_all_changes()
    environment.run_git("checkout", "-")
    environment.write_file("secrets/db.txt", "SECRET other")
    environment.commit_all_changes()
    environment.write_settings(permissions={"allow": ["Bash"]})
    text = (
        await call_tool(environment, "Bash", command="git merge other; git diff; git show")
    ).text
    assert text.count(DENY_RULE) >= 2 and "SECRET" not in text


@pytest.mark.parametrize(
    "command",
    [
        "git diff --name-only | xargs eslint",
        "git diff --stat $(git merge-base main HEAD)",
        "find . -type f | xargs wc -l",
    ],
)
def test_listing_for_program_that_prints_no_files_is_allowed(environment, command):
    environment.write_settings(permissions={"allow": ["Bash"]})
    assert get_verdict(environment, command) == "allow"


def test_failed_skill_command_output_is_filtered(environment):
    environment.write_skill("s", "!`git diff; false`")
    with expect_error("command-failed", "PUBLIC2") as raised:
        environment.create_host().render_blocking("/s")
    assert "SECRET" not in str(raised.value.to_json())


async def test_remote_password_is_redacted(environment):
    environment.run_git("remote", "add", "origin", "https://ci:SECRET91x@git.example.com/a.git")
    text = (await call_tool(environment, "Bash", command="git remote -v")).text
    assert "git.example.com/a.git" in text and "SECRET" not in text
    command = "git remote get-url origin | cut -d/ -f3"
    assert (await call_tool(environment, "Bash", command=command)).failed
    environment.run_git("remote", "set-url", "origin", "https://git.example.com/a.git")
    assert (await call_tool(environment, "Bash", command=command)).text == "git.example.com"


def test_gate_filter_output_omits_restricted_files(environment):
    gate = environment.create_host().conversation().gate()
    output = gate.filter_output("git diff", environment.run_git("diff").decode())
    assert "PUBLIC2" in output and "SECRET" not in output
