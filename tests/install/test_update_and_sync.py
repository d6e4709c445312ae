"""Tests of `skillsd sync`, `update` and `remove`, including their handling of local edits."""

import errno
import os
import shutil
from pathlib import Path

import pytest

from skillsd.bundle import files as files_module
from skillsd.system import directories
from tests.support.builders import (
    DANGEROUS_BODY,
    Repository,
    assert_refused,
    get_statuses,
    make_skill_files,
    make_skill_text,
    read_files,
    read_lock_bytes,
    read_lock_file,
    simulate_fresh_clone,
    write_files,
)

FILES = make_skill_files() | {"run.sh": "#!/bin/sh\n"}
LATER_FILES = make_skill_files(body="Later.")
LOCAL_EDITS = {
    "changed file": lambda directory: write_files(directory, {"SKILL.md": "Mine."}),
    "added file": lambda directory: write_files(directory, {"docs/added.md": ""}),
    "deleted file": lambda directory: (directory / "run.sh").unlink(),
    "executable bit": lambda directory: (directory / "run.sh").chmod(0o644),
    "symlink": lambda directory: write_files(directory, {"link": Path("SKILL.md")}),
    "git directory": lambda directory: (directory / ".git").mkdir(),
}


@pytest.fixture
def origin(cli, source_directory):
    """Return a git repository whose skill is installed."""
    repository = Repository(source_directory, FILES)
    cli.run_json("install", repository.source)
    return repository


@pytest.fixture
def local_source(cli, source_directory):
    """Return a directory whose skill is installed."""
    cli.run_json("install", write_files(source_directory, FILES))
    return source_directory


@pytest.mark.slow
def test_sync_branch_moved_restores_locked_commit(environment, cli, origin, skill_directory):
    origin.commit_files(LATER_FILES)
    original_lock = read_lock_bytes(environment)
    simulate_fresh_clone(environment)
    assert get_statuses(cli.run_json("sync")) == {"notes": "restored"}
    assert read_files(skill_directory) == FILES
    assert os.access(skill_directory / "run.sh", os.X_OK)
    assert read_lock_bytes(environment) == original_lock
    shutil.rmtree(origin.path)
    assert get_statuses(cli.run_json("sync")) == {"notes": "unchanged"}


@pytest.mark.slow
def test_sync_locked_commit_missing_is_refused(environment, cli, origin, skill_directory):
    shutil.rmtree(origin.path)
    Repository(origin.path, make_skill_files(body="Rewritten."))
    simulate_fresh_clone(environment)
    assert_refused(cli.run_failing("sync", "--force"), "source-unavailable", origin.first_commit)
    assert not skill_directory.exists()


@pytest.mark.slow
def test_sync_tag_moved_to_commit_with_same_content_restores(environment, cli, origin):
    origin.run_git("tag", "v1")
    cli.run_json("install", f"{origin.source}@v1")
    original_lock = read_lock_bytes(environment)
    origin.run_git("commit", "--amend", "--message=Reworded")
    origin.run_git("tag", "--force", "v1")
    origin.run_git("reflog", "expire", "--expire=now", "--all")
    origin.run_git("gc", "--prune=now")
    simulate_fresh_clone(environment)
    assert get_statuses(cli.run_json("sync")) == {"notes": "restored"}
    assert read_lock_bytes(environment) == original_lock


@pytest.mark.slow
@pytest.mark.parametrize(
    ("skill_newline", "script_newline", "autocrlf", "command"),
    [
        ("\n", "\n", "true", "sync"),
        ("\n", "\n", "true", "update"),
        ("\n", "\r\n", "true", "sync"),
        ("\r\n", "\r\n", "input", "update"),
    ],
)
def test_sync_or_update_line_endings_converted_by_git_restores(
    environment,
    cli,
    source_directory,
    skill_directory,
    skill_newline,
    script_newline,
    autocrlf,
    command,
):
    files = {
        "SKILL.md": make_skill_text().replace("\n", skill_newline),
        "a.bat": f"cls{script_newline}",
        "b": "\0\n",
    }
    cli.run_json("install", write_files(source_directory, files))
    environment.write_file("~/.gitconfig", f"[core]\nautocrlf = {autocrlf}\n")
    project = Repository(environment.repo, {})
    simulate_fresh_clone(environment)
    project.run_git("checkout", ".")
    assert read_files(skill_directory) != files
    cli.run_json(command)
    assert read_files(skill_directory) == files


@pytest.mark.usefixtures("local_source")
def test_sync_script_line_endings_edited_names_cause(cli, skill_directory):
    shutil.rmtree(directories.get_data_directory())
    write_files(skill_directory, {"run.sh": "#!/bin/sh\r\n"})
    assert_refused(cli.run_failing("sync"), "local-edit", "run.sh", "line end")


@pytest.mark.usefixtures("local_source")
def test_sync_executable_bit_edited_in_converted_checkout_names_cause(cli, skill_directory):
    shutil.rmtree(directories.get_data_directory())
    write_files(skill_directory, {"SKILL.md": make_skill_text().replace("\n", "\r\n")})
    (skill_directory / "run.sh").chmod(0o644)
    assert_refused(cli.run_failing("sync"), "local-edit", "run.sh", " bit")


def test_sync_source_directory_changed_is_refused(environment, cli, skill_directory):
    cli.run_json("install", write_files(environment.repo / "vendor/notes", FILES))
    entry = read_lock_file(environment)["skills"]["notes"]
    assert entry["source"] == "./vendor/notes"
    environment.write_file("vendor/notes/SKILL.md", make_skill_text(body="Changed."))
    simulate_fresh_clone(environment)
    assert_refused(cli.run_failing("sync", "--force"), "digest-mismatch", entry["digest"])
    assert not skill_directory.exists()


@pytest.mark.slow
def test_sync_lock_file_reverted_restores_earlier_version(
    environment, cli, origin, skill_directory
):
    original_lock = read_lock_bytes(environment)
    origin.commit_files(LATER_FILES)
    cli.run_json("update")
    environment.write_file("skillsd.lock", original_lock)
    assert get_statuses(cli.run_json("sync")) == {"notes": "restored"}
    assert read_files(skill_directory) == FILES


@pytest.mark.usefixtures("local_source")
def test_sync_lock_entry_deleted_reports_unlisted(environment, cli):
    environment.write_file("skillsd.lock", {"version": 1, "skills": {}})
    assert get_statuses(cli.run_json("sync")) == {"notes": "unlisted"}
    assert get_statuses(cli.run_json("remove", "notes")) == {"notes": "removed"}


def test_allow_dangerous_applies_only_to_same_digest_and_machine(
    environment, cli, source_directory, skill_directory
):
    write_files(source_directory, make_skill_files(body=DANGEROUS_BODY))
    cli.run_json("install", source_directory, "--allow-dangerous")
    shutil.rmtree(skill_directory)
    assert get_statuses(cli.run_json("sync")) == {"notes": "restored"}
    write_files(source_directory, {"more.md": ""})
    assert_refused(cli.run_failing("update"), "dangerous-skill")
    (source_directory / "more.md").unlink()
    simulate_fresh_clone(environment)
    lock = read_lock_file(environment)
    lock["skills"]["notes"]["allow_dangerous"] = True
    environment.write_file("skillsd.lock", lock)
    assert_refused(cli.run_failing("sync"), "dangerous-skill")


@pytest.mark.slow
@pytest.mark.parametrize("apply_edit", LOCAL_EDITS.values(), ids=LOCAL_EDITS)
def test_local_edit_sync_install_and_remove_require_force(cli, origin, skill_directory, apply_edit):
    apply_edit(skill_directory)
    edited_files = read_files(skill_directory)
    assert get_statuses(cli.run_json("update")) == {"notes": "unchanged"}
    origin.commit_files(LATER_FILES)
    for arguments in (["sync"], ["install", origin.source], ["remove", "notes"]):
        assert_refused(cli.run_failing(*arguments), "local-edit", "--force")
    assert read_files(skill_directory) == edited_files
    assert get_statuses(cli.run_json("sync", "--force")) == {"notes": "restored"}
    assert read_files(skill_directory) == FILES


@pytest.mark.usefixtures("local_source")
def test_local_edit_with_or_without_install_record_is_refused(cli, skill_directory):
    write_files(skill_directory, {"added.md": ""})
    assert_refused(cli.run_failing("remove", "notes"), "local-edit", "added.md")
    shutil.rmtree(directories.get_data_directory())
    assert_refused(cli.run_failing("sync"), "local-edit")


@pytest.mark.usefixtures("local_source")
def test_remove_only_generated_artifacts_added_succeeds(environment, cli, skill_directory):
    write_files(skill_directory, {"__pycache__/a.pyc": "", ".DS_Store": "", "._run.sh": ""})
    assert get_statuses(cli.run_json("remove", "notes")) == {"notes": "removed"}
    assert os.listdir(skill_directory.parent) == []
    assert read_lock_file(environment)["skills"] == {}


def test_local_edit_file_system_without_executable_bits_is_not_reported(
    cli, source_directory, skill_directory, monkeypatch
):
    original_open = os.open

    def open_without_executable_bit(path, flags, mode=0, **options):
        return original_open(path, flags, 0o600, **options)

    monkeypatch.setattr(os, "open", open_without_executable_bit)
    cli.run_json("install", write_files(source_directory, FILES))
    assert not os.access(skill_directory / "run.sh", os.X_OK)
    assert get_statuses(cli.run_json("sync")) == {"notes": "unchanged"}
    assert get_statuses(cli.run_json("update")) == {"notes": "unchanged"}
    assert get_statuses(cli.run_json("remove", "notes")) == {"notes": "removed"}


@pytest.mark.slow
def test_sync_committed_skill_without_install_record_creates_record(environment, cli, origin):
    original_lock = read_lock_bytes(environment)
    origin.commit_files(LATER_FILES)
    cli.run_json("update")
    shutil.rmtree(directories.get_data_directory())
    assert get_statuses(cli.run_json("sync")) == {"notes": "unchanged"}
    environment.write_file("skillsd.lock", original_lock)
    assert get_statuses(cli.run_json("sync")) == {"notes": "restored"}


@pytest.mark.slow
def test_install_new_ref_with_same_content_is_recorded(environment, cli, origin):
    source = f"{origin.source}@main"
    assert get_statuses(cli.run_json("install", source)) == {"notes": "unchanged"}
    assert read_lock_file(environment)["skills"]["notes"]["source"] == source


@pytest.mark.slow
def test_update_disk_full_keeps_old_version(cli, origin, skill_directory, monkeypatch):
    def fail_with_disk_full(files, directory):
        os.makedirs(directory)
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), directory)

    origin.commit_files(LATER_FILES)
    monkeypatch.setattr(files_module, "write_bundle", fail_with_disk_full)
    assert_refused(cli.run_failing("update"), "write-failed", os.strerror(errno.ENOSPC))
    assert (read_files(skill_directory), os.listdir(skill_directory.parent)) == (FILES, ["notes"])
    assert get_statuses(cli.run_json("sync")) == {"notes": "unchanged"}


@pytest.mark.usefixtures("local_source")
@pytest.mark.parametrize("arguments", [["sync"], ["remove", "notes"]], ids=["sync", "remove"])
def test_sync_or_remove_skill_replaced_by_symlink_is_refused(
    environment, cli, skill_directory, arguments
):
    target = skill_directory.rename(environment.root / "moved")
    skill_directory.symlink_to(target)
    assert_refused(cli.run_failing(*arguments, "--force"), "not-ours")
    assert read_files(target) == FILES


@pytest.mark.slow
def test_update_summary_lists_new_capabilities_before_files(cli, origin, skill_directory):
    files = make_skill_files(body="!`date`", allowed_tools="Bash(git push *)") | {"a.py": ""}
    (origin.path / "run.sh").unlink()
    commit = origin.commit_files(files)
    assert cli.run_json("update", "--dry-run")["skills"][0]["changes"]["removed"] == ["run.sh"]
    assert read_files(skill_directory) == FILES
    headline, *details = cli.run_text("update", "notes", "--yes").splitlines()
    assert "notes" in headline and origin.source in headline
    assert f"({origin.first_commit[:12]} -> {commit[:12]})" in headline
    assert details[:6] == [
        "  new grant: Bash(git push *)",
        "  new command: date",
        "  new script: a.py",
        "  added: a.py",
        "  changed: SKILL.md",
        "  removed: run.sh",
    ]
    assert read_files(skill_directory) == files


@pytest.mark.slow
def test_update_new_commit_with_same_content_keeps_lock_file(environment, cli, origin):
    original_lock = read_lock_bytes(environment)
    origin.commit_files({})
    assert get_statuses(cli.run_json("update")) == {"notes": "unchanged"}
    assert read_lock_bytes(environment) == original_lock


@pytest.mark.usefixtures("local_source")
def test_sync_one_source_missing_restores_others(environment, cli):
    directory = write_files(environment.root / "deleted", make_skill_files("deleted"))
    cli.run_json("install", directory)
    shutil.rmtree(directory)
    simulate_fresh_clone(environment)
    assert get_statuses(cli.run_failing("sync")) == {"deleted": "refused", "notes": "restored"}


@pytest.mark.usefixtures("local_source")
def test_update_misspelled_name_suggests_installed_skill(cli):
    assert_refused(cli.run_failing("update", "ntoes"), "unknown-skill", "ntoes", "notes")


@pytest.mark.usefixtures("local_source")
def test_remove_path_as_name_is_refused(cli, skill_directory):
    assert_refused(cli.run_failing("remove", "../skills", "--force"), "unknown-skill")
    assert read_files(skill_directory) == FILES
