"""Tests that saved command and script output is deleted after `MAX_AGE_SECONDS`."""

import os
import time

import pytest

from skillsd.system.temporary import MAX_AGE_SECONDS

pytestmark = pytest.mark.slow


def backdate_entries(directory):
    """Make every entry under `directory` older than `MAX_AGE_SECONDS`."""
    timestamp = time.time() - MAX_AGE_SECONDS - 60
    for path in directory.rglob("*"):
        os.utime(path, (timestamp, timestamp), follow_symlinks=False)


@pytest.fixture
def temporary_directory(environment, monkeypatch):
    directory = environment.root / "temporary"
    directory.mkdir()
    monkeypatch.setenv("TMPDIR", str(directory))
    path = environment.write_skill("s", "!`seq 20000`", "allowed-tools: Bash(seq *)")
    environment.write_file(path.with_name("make.sh"), "echo result > out.txt\n")
    environment.trust_project()
    return directory


@pytest.mark.parametrize("command", [["render", "/s"], ["script", "s", "make.sh"]])
def test_cleanup_expired_output_is_deleted(environment, temporary_directory, command):
    environment.run_cli(*command)
    environment.run_cli(*command)
    old_paths = set(temporary_directory.iterdir())
    assert len(old_paths) == 2
    backdate_entries(temporary_directory)
    environment.run_cli(*command)
    remaining_paths = set(temporary_directory.iterdir())
    assert len(remaining_paths) == 1 and remaining_paths.isdisjoint(old_paths)


def test_cleanup_keeps_edited_output_and_unrelated_entries(environment, temporary_directory):
    [output_file] = environment.run_json("script", "s", "make.sh")["output_files"]
    preserved_paths = [
        environment.write_file(temporary_directory / "other.txt"),
        environment.write_file("target/a.txt"),
    ]
    (temporary_directory / "skillsd-workspace-link").symlink_to(environment.repo / "target")
    backdate_entries(temporary_directory)
    preserved_paths.append(environment.write_file(output_file, "edited"))
    environment.run_cli("render", "/s")
    assert all(path.exists() for path in preserved_paths)
