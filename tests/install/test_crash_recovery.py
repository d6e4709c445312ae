"""Tests that SIGKILL at any step of an install or push leaves the old state or the new state."""

import itertools
import os
import shutil
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest
import sqlalchemy as sql

from skillsd.bundle.files import compute_digest
from skillsd.install.targets import get_project_install_target
from skillsd.install.transaction import open_install_transaction
from skillsd.registry.database import Database
from skillsd.registry.store import RegistryStore
from skillsd.system import directories
from tests.support.builders import (
    get_statuses,
    make_release_files,
    make_skill_files,
    read_files,
    read_lock_file,
    write_files,
)
from tests.support.environment import REPOSITORY_ROOT

pytestmark = pytest.mark.slow

CRASH_RUNNER_PATH = REPOSITORY_ROOT / "tests/support/crash_runner.py"
OLD_FILES = make_skill_files() | {"old/a.md": "A"}
NEW_FILES = make_skill_files(body="New.") | {"new/b.md": "B"}


@contextmanager
def start_crash_runner(environment, *arguments):
    """Yield a function that runs the command up to a step and returns whether it was killed."""
    command = [sys.executable, "-B", "-P", CRASH_RUNNER_PATH, *map(str, arguments)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=environment.repo, text=True, **pipes) as process:

        def run_until_step(step_index):
            print(step_index, file=process.stdin, flush=True)
            reply = process.stdout.readline().strip()
            assert reply in ("killed", "completed"), "crash_runner.py failed; see its stderr"
            return reply == "killed"

        yield run_until_step


def reset_project(environment, source_directory):
    """Delete the source, the installed skills and the install records, and empty the lock file."""
    for directory in (
        source_directory,
        environment.repo / ".claude",
        directories.get_data_directory(),
    ):
        shutil.rmtree(directory, ignore_errors=True)
    environment.write_file("skillsd.lock", {"version": 1, "skills": {}})


@pytest.mark.parametrize(
    ("old_files", "new_files", "options"),
    [
        pytest.param({}, NEW_FILES, [], id="install"),
        pytest.param(OLD_FILES, NEW_FILES, [], id="replace"),
        pytest.param(OLD_FILES, NEW_FILES, ["--no-exchange"], id="replace in two renames"),
        pytest.param(OLD_FILES, {}, [], id="remove"),
    ],
)
def test_install_or_remove_killed_at_any_step_leaves_old_or_new_files(
    environment, cli, source_directory, skill_directory, old_files, new_files, options
):
    target = get_project_install_target(environment.create_host().get_snapshot().project)
    arguments = ["install", source_directory] if new_files else ["remove", "notes"]
    recovered_states = []
    with start_crash_runner(environment, *options, *arguments) as run_until_step:
        for step_index in itertools.count():
            reset_project(environment, source_directory)
            if old_files:
                cli.run_json("install", write_files(source_directory, old_files))
                shutil.rmtree(source_directory)
            write_files(source_directory, new_files)
            was_killed = run_until_step(step_index)

            is_between_renames = "--no-exchange" in options and not skill_directory.exists()
            assert read_files(skill_directory) in (old_files, new_files) or is_between_renames
            listed_paths = [skill.path for skill in environment.create_host().skills()]
            assert listed_paths in ([], [f"{skill_directory}/SKILL.md"])
            assert read_lock_file(environment)["version"] == 1
            with open_install_transaction(target):  # Every command starts with this recovery.
                recovered_files = read_files(skill_directory)
            recovered_states.append(recovered_files)
            assert recovered_files in (old_files, new_files)
            expected_statuses = {"notes": "unchanged"} if recovered_files else {}
            assert get_statuses(cli.run_json("sync")) == expected_statuses
            assert list(skill_directory.parent.glob(".*")) == []
            assert set(os.listdir(environment.repo)) <= {".git", ".claude", "skillsd.lock"}
            if not was_killed:
                break
    old_count, new_count = recovered_states.count(old_files), recovered_states.count(new_files)
    assert recovered_states == [old_files] * old_count + [new_files] * new_count
    assert len(recovered_states) > 10 and old_count >= 1 and new_count >= 2


@pytest.mark.parametrize("options", [[], ["--no-exchange"]], ids=["exchange", "two renames"])
def test_update_killed_at_any_step_keeps_user_files(
    environment, cli, source_directory, skill_directory, options
):
    user_files = {".env": "KEY=1", "old/node_modules/a.js": "A", "new/run.log": "B"}
    environment.write_file(".gitignore", "*.log\n")
    with start_crash_runner(environment, *options, "update") as run_until_step:
        for step_index in itertools.count():
            reset_project(environment, source_directory)
            cli.run_json("install", write_files(source_directory, OLD_FILES))
            write_files(skill_directory, user_files)
            shutil.rmtree(source_directory)
            write_files(source_directory, NEW_FILES)
            was_killed = run_until_step(step_index)

            assert get_statuses(cli.run_json("sync")) == {"notes": "unchanged"}
            assert read_files(skill_directory) in (OLD_FILES | user_files, NEW_FILES | user_files)
            assert os.listdir(skill_directory.parent) == ["notes"]
            if not was_killed:
                break
    assert step_index > 10 and read_files(skill_directory) == NEW_FILES | user_files


def test_update_killed_at_any_step_of_merge_keeps_edit(
    environment, cli, source_directory, skill_directory
):
    edit = {"mine.md": "Mine."}
    with start_crash_runner(environment, "update") as run_until_step:
        for step_index in itertools.count():
            reset_project(environment, source_directory)
            cli.run_json("install", write_files(source_directory, OLD_FILES))
            write_files(skill_directory, edit)
            shutil.rmtree(source_directory)
            write_files(source_directory, NEW_FILES)
            was_killed = run_until_step(step_index)

            assert read_files(skill_directory) in (OLD_FILES | edit, NEW_FILES | edit)
            cli.run_json("update")
            assert read_files(skill_directory) == NEW_FILES | edit
            assert "in mine.md." in cli.run_failing("sync", "--check")["error"]["message"]
            if not was_killed:
                break
    assert step_index > 10


def test_push_killed_at_any_step_stores_whole_release_or_nothing(
    environment, source_directory, database_location
):
    write_files(source_directory, make_skill_files(version="1.0"))
    arguments = ["push", source_directory, "--registry", database_location]
    release_counts = []
    with start_crash_runner(environment, *arguments) as run_until_step:
        for step_index in itertools.count():
            # The database starts empty each time, so the steps include its migration.
            was_killed = run_until_step(step_index)
            with closing(Database(database_location)) as database:
                store = RegistryStore(database, "team")
                release_count = len(store.list_skills())
                release_counts.append(release_count)
                rows = database.read_rows(sql.text("SELECT count(*) FROM contents"))
                assert rows == [(release_count,)]
                assert store.push_bundle(make_release_files()).created == (release_count == 0)
                assert (
                    store.read_bundle(compute_digest(make_release_files())) == make_release_files()
                )
                with database.open_transaction() as connection:
                    for table in ("pins", "tokens", "contents", "versions", "alembic_version"):
                        connection.exec_driver_sql(f"DROP TABLE {table}")
            if not was_killed:
                break
    assert len(release_counts) > 15
    assert release_counts == sorted(release_counts)
    assert (release_counts[0], release_counts[-2]) == (0, 1)


def test_crash_runner_patch_never_called_exits_with_error(environment, source_directory):
    # A first install has no directory to swap with.
    write_files(source_directory, NEW_FILES)
    command = [
        sys.executable,
        "-P",
        CRASH_RUNNER_PATH,
        "--no-exchange",
        "install",
        source_directory,
    ]
    result = subprocess.run(
        command, cwd=environment.repo, input="1000000\n", capture_output=True, text=True
    )
    assert (result.returncode, result.stdout) == (1, "")
    assert "--no-exchange had no effect" in result.stderr
