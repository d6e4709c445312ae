"""Tests that installs and updates preserve the files that a user added to an installed skill."""

import errno
import json
import os
import shutil
from pathlib import Path

import pytest

from skillsd.install.user_files import move_user_files
from skillsd.system import directories
from tests.support.builders import (
    Repository,
    assert_refused,
    get_statuses,
    make_skill_text,
    read_files,
    read_lock_file,
    write_files,
)
from tests.support.credential_samples import generate_text

pytestmark = pytest.mark.slow

INSTALLED_FILES = {"SKILL.md": make_skill_text(), ".gitignore": "cache/\n", "scripts/run.js": "1"}
CHANGED_FILES = {"SKILL.md": make_skill_text(body="Version two.")}
USER_FILES = {
    ".env": "KEY=1",
    "scripts/token.json": "{}",
    "scripts/node_modules/a/index.js": "2",
    "python-env/pyvenv.cfg": "home = /usr",
    "cache/data": "3",
    "scripts/debug.log": "4",
}


def assert_names_no_user_file(result):
    """Assert that the error in `result` reports none of `USER_FILES` as an edit."""
    assert [path for path in USER_FILES if path in result["error"]["message"]] == []


@pytest.fixture
def origin(environment):
    return Repository(environment.root / "origin", INSTALLED_FILES)


@pytest.fixture
def directory(environment, cli, origin, skill_directory):
    """Install the skill, add `USER_FILES` to it and return its directory."""
    environment.write_file(".gitignore", "*.log\n")
    cli.run_json("install", origin.source)
    return write_files(skill_directory, USER_FILES)


@pytest.fixture(params=["*.log\n", ".claude/\n*.log\n", "*.log\n.claude/skills/**\n"])
def project_ignore_file(request, environment, directory):
    environment.write_file(".gitignore", request.param)


@pytest.mark.usefixtures("project_ignore_file")
@pytest.mark.parametrize("command", ["update", "install"])
@pytest.mark.parametrize("has_install_record", [True, False])
def test_update_or_install_user_files_present_keeps_them(
    cli, origin, directory, command, has_install_record
):
    if not has_install_record:
        shutil.rmtree(directories.get_data_directory())
    inode = (directory / "scripts/node_modules/a/index.js").stat().st_ino
    origin.commit_files(CHANGED_FILES)
    [result] = cli.run_json(command, origin.source if command == "install" else "notes")["skills"]
    assert (result["status"], result["changes"]["removed"]) == ("updated", [])
    assert len(result["kept"]) == len(USER_FILES)
    assert read_files(directory) == INSTALLED_FILES | CHANGED_FILES | USER_FILES
    assert (directory / "scripts/node_modules/a/index.js").stat().st_ino == inode
    assert get_statuses(cli.run_json("sync")) == {"notes": "unchanged"}


@pytest.mark.usefixtures("project_ignore_file")
@pytest.mark.parametrize("path", ["SKILL.md", "scripts/added.js"])
def test_sync_local_edit_requires_force_and_keeps_user_files(cli, directory, path):
    write_files(directory, {path: make_skill_text(body="Edited.")})
    result = cli.run_failing("sync")
    assert_refused(result, "local-edit", path)
    assert_names_no_user_file(result)
    assert get_statuses(cli.run_json("sync", "--force")) == {"notes": "restored"}
    assert read_files(directory) == INSTALLED_FILES | USER_FILES


def test_install_same_content_from_other_ref_updates_lock_file(environment, cli, origin, directory):
    assert get_statuses(cli.run_json("install", f"{origin.source}@main")) == {"notes": "unchanged"}
    assert read_lock_file(environment)["skills"]["notes"]["source"] == f"{origin.source}@main"


def test_update_link_or_undecodable_name_is_kept(cli, origin, directory):
    name = os.fsdecode(b"\xff.log")
    write_files(directory, {"node_modules": Path("/absent"), name: ""})
    origin.commit_files(CHANGED_FILES)
    assert "node_modules" in cli.run_text("update")
    assert (directory / "node_modules").is_symlink() and (directory / name).exists()


@pytest.mark.parametrize("path", [".env", ".ENV", "cache", "cache/data", "scripts/debug.log/a"])
def test_update_new_version_needs_user_path_refuses_despite_force(cli, origin, directory, path):
    origin.commit_files({path: "From the source."})
    assert_refused(cli.run_failing("update", "--force"), "local-edit")
    assert read_files(directory) == INSTALLED_FILES | USER_FILES


@pytest.mark.parametrize("added_files", [{"cache/seed": "5"}, {".env": USER_FILES[".env"]}])
def test_update_new_file_without_conflict_is_merged(cli, origin, directory, added_files):
    origin.commit_files(added_files)
    assert get_statuses(cli.run_json("update")) == {"notes": "updated"}
    assert read_files(directory) == INSTALLED_FILES | USER_FILES | added_files


def test_update_credential_name_from_source_belongs_to_skill(cli, origin, directory):
    origin.commit_files({".npmrc": "fund=false"})
    cli.run_json("update")
    shutil.rmtree(directories.get_data_directory())
    assert get_statuses(cli.run_json("sync")) == {"notes": "unchanged"}
    origin.commit_files({".npmrc": "fund=true"})
    assert get_statuses(cli.run_json("update")) == {"notes": "updated"}
    write_files(directory, {".npmrc": "edited"})
    assert_refused(cli.run_failing("sync"), "local-edit", ".npmrc")


@pytest.mark.parametrize("options", [[], ["--force"]])
@pytest.mark.parametrize("added_files", [{}, {"cache/seed": "5"}])
def test_update_ignore_rules_dropped_keeps_user_files(
    environment, cli, origin, directory, options, added_files
):
    origin.commit_files({".gitignore": ""})
    cli.run_json("update")
    environment.write_file(".gitignore", "")
    later_files = {"cache/later": "6"}
    write_files(directory, later_files)
    for version in (2, 3):
        skill_files = added_files | {".gitignore": "", "SKILL.md": make_skill_text(version=version)}
        origin.commit_files(skill_files)
        assert get_statuses(cli.run_json("update", *options)) == {"notes": "updated"}
        assert read_files(directory) == INSTALLED_FILES | skill_files | USER_FILES | later_files
    assert get_statuses(cli.run_json("sync")) == {"notes": "unchanged"}


def test_sync_first_release_install_record_identifies_edits(cli, origin, directory):
    [path] = Path(directories.get_data_directory(), "installs").glob("*.json")
    record = json.loads(path.read_text())["placed"]["notes"]
    records = {"notes": {"digest": record["digest"], "manifest": record["manifest"]}}
    path.write_text(json.dumps({"version": 1, "placed": records, "pending": None}))
    write_files(directory, {"scripts/run.js": "edited"})
    origin.commit_files(CHANGED_FILES)
    result = cli.run_failing("sync")
    assert_refused(result, "local-edit", "scripts/run.js")
    assert_names_no_user_file(result)


@pytest.mark.parametrize("options", [[], ["--force"]])
def test_update_private_files_added_keeps_them(cli, origin, directory, options):
    skill_files = {"credentials/README.md": "Put logins here."}
    origin.commit_files(skill_files)
    cli.run_json("update")
    paths = ".secrets/notes.md .env.js CLAUDE.local.md .kube/staging credentials/shop.md".split()
    private_key = "-----BEGIN PRIVATE" + f" KEY-----\n{generate_text(64)}\n"
    private_files = dict.fromkeys(paths, "mine") | {"scripts/deploy": private_key}
    write_files(directory, private_files)
    origin.commit_files(CHANGED_FILES)
    assert get_statuses(cli.run_json("update", *options)) == {"notes": "updated"}
    expected = INSTALLED_FILES | skill_files | CHANGED_FILES | USER_FILES | private_files
    assert read_files(directory) == expected


def test_update_rename_fails_restores_user_files(cli, origin, directory, monkeypatch):
    rename = os.rename

    def fail_on_node_modules(source, destination):
        if source.endswith("node_modules"):
            raise OSError(errno.EBUSY, os.strerror(errno.EBUSY), source)
        rename(source, destination)

    origin.commit_files(CHANGED_FILES)
    monkeypatch.setattr(os, "rename", fail_on_node_modules)
    assert_refused(cli.run_failing("update"), "write-failed")
    assert read_files(directory) == INSTALLED_FILES | USER_FILES


def test_remove_user_files_present_requires_force(cli, directory):
    assert_refused(cli.run_failing("remove", "notes"), "local-edit", ".env", "scripts/node_modules")
    assert read_files(directory) == INSTALLED_FILES | USER_FILES
    assert get_statuses(cli.run_json("remove", "notes", "--force")) == {"notes": "removed"}


def test_move_user_files_destination_exists_keeps_both(tmp_path):
    source, destination = (write_files(tmp_path / name, {".env": name}) for name in ("old", "new"))
    move_user_files([".env"], str(source), str(destination))
    assert (destination / ".env").read_text() == "new"
    assert sorted(read_files(destination).values()) == ["new", "old"]
