"""Tests that the CLI handles pathological input and failing storage within resource limits.

The CPU and memory limits are far above normal use. They end a run with quadratic complexity.
"""

import json
import os
import resource
import subprocess
import sys

import pytest

from tests.support.environment import SKILLSD, require_program

pytestmark = pytest.mark.slow

MIB = 1 << 20
CPU_LIMIT_SECONDS = 20
MEMORY_LIMIT_BYTES = 1024 * MIB

#: Fragments that can make a parser backtrack or rescan when they are repeated.
BODY_FRAGMENTS = [
    "`", "` ", " !`\n\n", "```\n", "```!\n", "$0", "\\$1", " @a", "awk -", "-awk$1 ",
    "> ", " ", "\n", "#", "- ```", "$a", "[a](", "/a ", "<!--", "é😀",
]  # fmt: skip
FRONTMATTER_FRAGMENTS = [
    "a: b: c\n", " ", "\n", "# ", "'", "description: #a\n", "- ", "? ", "&a ", "a:", "(", "{a,",
]  # fmt: skip
COMMAND_FRAGMENTS = ["a", "$(", "a;", "sudo ", "{a,", "[", "eval ", "'\""]


def run_with_limits(environment, command, *arguments, max_file_size=None):
    """Run `skillsd COMMAND --json` under resource limits and return the parsed stdout."""

    def set_limits():
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_LIMIT_SECONDS, CPU_LIMIT_SECONDS))
        if sys.platform == "linux":
            resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT_BYTES, MEMORY_LIMIT_BYTES))
        if max_file_size is not None:
            resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_size, max_file_size))

    argv = [*SKILLSD, command, "--json", *arguments]
    result = subprocess.run(
        argv, cwd=environment.repo, capture_output=True, text=True, preexec_fn=set_limits
    )
    assert result.returncode in (0, 1) and "Traceback" not in result.stderr, result.stderr[-2000:]
    return json.loads(result.stdout)


def repeat_to_size(fragment, byte_count):
    """Return as many repetitions of `fragment` as fit in `byte_count` bytes of UTF-8."""
    return fragment * (byte_count // len(fragment.encode()))


@pytest.mark.parametrize("fragment", BODY_FRAGMENTS)
def test_pathological_body_is_previewed_and_checked_within_limits(environment, fragment):
    body = f"Start !`ls` $0\n{repeat_to_size(fragment, MIB // 4)}x"
    environment.write_skill("s", body, "arguments: [abc]")
    result = run_with_limits(environment, "render", "--preview", "/s one")
    assert result.get("text", "").startswith("Start") or result["error"]["code"] == "limit-exceeded"
    assert isinstance(run_with_limits(environment, "check"), list)


def test_pathological_frontmatter_is_listed_and_checked_within_limits(environment):
    names = []
    for index, fragment in enumerate(FRONTMATTER_FRAGMENTS):
        for key in ("description", "paths", "allowed-tools"):
            names.append(f"{key}{index}")
            frontmatter = f"{key}: x\n  {repeat_to_size(fragment, 64_000)}x"
            environment.write_skill(names[-1], frontmatter=frontmatter)
    rows = run_with_limits(environment, "list", "--file", "a.py")
    assert sorted(row["name"] for row in rows) == sorted(names)
    assert isinstance(run_with_limits(environment, "check"), list)


def test_pathological_globs_and_commands_are_evaluated_within_limits(environment):
    pattern = "*a" * 200 + "b"
    environment.write_settings(permissions={"deny": [f"Bash({pattern})", f"Read({pattern})"]})
    environment.write_skill("glob", frontmatter=f"paths: '{pattern}, {'**/a/' * 100}b'")
    commands = [repeat_to_size(fragment, 15_000) for fragment in COMMAND_FRAGMENTS]
    environment.write_skill("s", "".join(f"```!\ncat {command} $0\n```\n" for command in commands))
    environment.trust_project()
    rows = run_with_limits(environment, "list", "--file", "a/" * 100 + "a" * 250)
    assert {row["name"]: row["state"] for row in rows}["glob"] == "dormant"
    invocation = "/s " + repeat_to_size("\"'\\", 100_000)
    preview = run_with_limits(environment, "render", "--preview", invocation)
    assert len(preview["commands"]) == len(commands)
    environment.write_skill("s", f"!`{repeat_to_size('a|', 60_000)}a $0`")
    assert run_with_limits(environment, "render", "/s x")["error"]["code"] == "limit-exceeded"


def test_oversized_skill_file_is_rejected_without_being_read(environment):
    os.truncate(environment.write_skill("oversized"), 8 * MEMORY_LIMIT_BYTES)
    environment.write_skill("normal")
    rows = run_with_limits(environment, "list")
    assert [row["state"] for row in rows] == ["active", "broken"]
    assert "1 MiB" in rows[1]["reason"]


def test_full_disk_preserves_results_and_stored_trust(environment):
    environment.write_skill("s", "Say !`echo hi`", "description: Say hello")
    environment.trust_project()

    def run_with_full_disk(*arguments):
        return run_with_limits(environment, *arguments, max_file_size=0)

    assert [row["name"] for row in run_with_full_disk("list")] == ["s"]
    assert run_with_full_disk("render", "/s")["text"] == "Say hi\n"
    assert run_with_full_disk("match", "say hello")[0]["name"] == "s"
    assert run_with_full_disk("trust", "--revoke")["error"]["code"] == "io-error"
    assert environment.run_json("explain", "s")["trusted"]
    assert list(environment.home.rglob("*.tmp")) == []


@pytest.mark.skipif(sys.platform != "linux", reason="needs a read-only bind mount")
def test_read_only_home_preserves_results_and_stored_trust(environment):
    environment.write_skill("s", "Say !`echo hi`", "description: Say hello")
    environment.trust_project()

    def run_with_read_only_home(*arguments):
        mounts = ["--dev-bind", "/", "/", "--ro-bind", environment.home, environment.home]
        argv = [require_program("bwrap"), *mounts, *SKILLSD, *arguments, "--json"]
        return json.loads(subprocess.run(argv, cwd=environment.repo, capture_output=True).stdout)

    assert run_with_read_only_home("render", "/s")["text"] == "Say hi\n"
    assert run_with_read_only_home("match", "say hello")[0]["name"] == "s"
    assert run_with_read_only_home("check") == environment.run_json("check")
    assert run_with_read_only_home("trust", "--revoke")["error"]["code"] == "io-error"
    assert run_with_read_only_home("explain", "s")["trusted"]
