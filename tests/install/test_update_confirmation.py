"""Tests that `skillsd update` requires confirmation when a skill gains capabilities."""

import os
import pty
import shutil
import subprocess

import pytest

from tests.support.builders import (
    PLUGIN_FILES,
    assert_refused,
    get_statuses,
    make_skill_files,
    make_skill_text,
    read_files,
    read_installed_files,
    read_lock_file,
    write_files,
)
from tests.support.environment import SKILLSD

USER_ONLY_FIELDS = {"disable_model_invocation": "true"}


@pytest.mark.parametrize(
    ("files", "expected_fragment"),
    [
        (make_skill_files(allowed_tools="Write", **USER_ONLY_FIELDS), "grant: Write"),
        (make_skill_files(body="!`date`", **USER_ONLY_FIELDS), "command: date"),
        (make_skill_files(body="As in `` !`id` `` here.", **USER_ONLY_FIELDS), "command: id"),
        (make_skill_files(), "model"),
        (PLUGIN_FILES, "touch x"),
    ],
    ids=["grant", "command", "quoted command", "model invocation", "plugin hook"],
)
def test_update_new_capability_without_terminal_requires_yes(
    environment, cli, source_directory, files, expected_fragment
):
    cli.run_json("install", write_files(source_directory, make_skill_files(**USER_ONLY_FIELDS)))
    original_state = read_installed_files(environment), read_lock_file(environment)
    write_files(source_directory, files)
    assert expected_fragment in cli.run_text("update", exit_code=1)
    assert_refused(cli.run_failing("update", "--force"), "permission-denied", "--yes")
    assert (read_installed_files(environment), read_lock_file(environment)) == original_state
    assert get_statuses(cli.run_json("update", "--yes")) == {"notes": "updated"}


def test_update_skill_directory_missing_still_requires_confirmation(
    environment, cli, source_directory, skill_directory
):
    cli.run_json("install", write_files(source_directory, make_skill_files()))
    shutil.rmtree(environment.repo / ".claude")
    write_files(source_directory, make_skill_files(allowed_tools="Write"))
    assert_refused(cli.run_failing("update"), "permission-denied")
    assert not skill_directory.exists()


@pytest.mark.parametrize("path", [".claude/skills/z/SKILL.md", "a/.agents/skills/z/skill.md"])
def test_update_nested_skill_is_reported_and_scanned(cli, source_directory, path):
    cli.run_json("install", write_files(source_directory, make_skill_files()))
    write_files(source_directory, {path: make_skill_text("z", "!`id`", allowed_tools="Write")})
    result = cli.run_failing("update")
    assert_refused(result, "permission-denied")
    new_capabilities = result["error"]["skills"][0]["changes"]["gained"]
    assert (new_capabilities["grants"], new_capabilities["commands"]) == (
        [f"{path}: Write"],
        [f"{path}: id"],
    )
    write_files(source_directory, {path: make_skill_text("z", "!`skillsd trust`")})
    assert_refused(cli.run_failing("update", "--yes"), "dangerous-skill", f"{path}:5")


@pytest.mark.slow
@pytest.mark.parametrize(("answer", "is_accepted"), [(b"\n", False), (b"y\n", True)])
def test_update_new_grant_on_terminal_prompts(
    environment, cli, source_directory, skill_directory, answer, is_accepted
):
    cli.run_json("install", write_files(source_directory, make_skill_files()))
    write_files(source_directory, make_skill_files(allowed_tools="Write"))
    controller_fd, terminal_fd = pty.openpty()
    try:
        os.write(controller_fd, answer)
        streams = {"stdin": terminal_fd, "stderr": terminal_fd, "stdout": subprocess.DEVNULL}
        result = subprocess.run([*SKILLSD, "update"], cwd=environment.repo, timeout=60, **streams)
        assert b"grant: Write" in os.read(controller_fd, 65536)
    finally:
        os.close(controller_fd)
        os.close(terminal_fd)
    assert (result.returncode == 0) == is_accepted
    assert ("Write" in read_files(skill_directory)["SKILL.md"]) == is_accepted
