"""Tests that `update` and `outdated` report the skills that a source gains, moves or loses."""

import shlex
import shutil

import pytest

from tests.support.builders import (
    Repository,
    assert_refused,
    get_statuses,
    make_skill_text,
    read_installed_files,
    read_lock_bytes,
    read_lock_file,
    write_files,
)

FILES = {f"skills/{name}/SKILL.md": make_skill_text(name) for name in ("a", "b", "c")}
NEW_FILES = {
    "skills/directory/SKILL.md": make_skill_text("new"),
    "tests/fixtures/sample/SKILL.md": make_skill_text("sample"),
}


@pytest.fixture
def publish_changes(cli, source_directory, source_factory):
    """Install a whole source, and return a function that publishes the changes made to it."""
    source = source_factory(FILES)
    cli.run_json("install", source, "--all")
    return lambda: Repository(source_directory, {}) if source.startswith("git") else None


def test_update_upstream_adds_skill_names_it(cli, source_directory, publish_changes):
    write_files(source_directory, NEW_FILES)
    publish_changes()
    assert get_statuses(cli.run_json("outdated")) == {"new": "available"}
    assert get_statuses(cli.run_json("update", "a")) == {"a": "unchanged"}
    [line] = [line for line in cli.run_text("update").splitlines() if line.startswith("new is new")]
    command = shlex.split(line.partition("with: skillsd ")[2])
    assert get_statuses(cli.run_json(*command)) == {"new": "installed"}
    assert set(get_statuses(cli.run_json("update")).values()) == {"unchanged"}


def test_update_moved_skill_follows_and_removed_skill_stays(
    environment, cli, source_directory, publish_changes
):
    (source_directory / "skills/group").mkdir()
    (source_directory / "skills/a").rename(source_directory / "skills/group/renamed")
    shutil.rmtree(source_directory / "skills/b")
    publish_changes()
    original_lock = read_lock_bytes(environment)
    expected_statuses = {"a": "moved", "b": "removed-upstream"}
    assert get_statuses(cli.run_json("outdated")) == expected_statuses
    cli.run_json("update", "--dry-run")
    assert read_lock_bytes(environment) == original_lock
    assert get_statuses(cli.run_json("update")) == expected_statuses | {"c": "unchanged"}
    assert read_lock_file(environment)["skills"]["a"]["source"].endswith("skills/group/renamed")
    assert get_statuses(cli.run_json("outdated")) == {"b": "removed-upstream"}
    assert len(read_installed_files(environment)) == 3


def test_update_ignored_or_removed_skills_are_not_reported(environment, cli, source_directory):
    cli.run_json("install", write_files(source_directory, FILES), "--all")
    cli.run_json("remove", "b", "c")
    write_files(source_directory, NEW_FILES)
    assert get_statuses(cli.run_json("update")) == {"a": "unchanged", "new": "available"}
    cli.run_json("update", "--ignore-new")
    assert get_statuses(cli.run_json("update")) == {"a": "unchanged"}
    cli.run_json("remove", "a")
    assert read_lock_file(environment) == {"version": 1, "skills": {}}


def test_update_unreachable_source_reports_no_skill_as_removed(cli, source_directory):
    cli.run_json("install", write_files(source_directory, FILES), "--all")
    shutil.rmtree(source_directory)
    result = cli.run_failing("update")
    assert_refused(result, "source-unavailable")
    assert get_statuses(result) == dict.fromkeys("abc", "refused")
    assert get_statuses(cli.run_failing("outdated")) == dict.fromkeys("abc", "failed")
