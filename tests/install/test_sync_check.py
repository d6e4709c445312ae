"""Tests of `skillsd sync --check`, and that one source's failure leaves the others working."""

import shutil

import pytest

from skillsd.system import directories
from tests.support.builders import (
    Repository,
    assert_refused,
    get_statuses,
    make_skill_files,
    make_skill_text,
    read_files,
    read_lock_file,
    simulate_fresh_clone,
    write_files,
)

FILES = make_skill_files() | {"run.sh": "#!/bin/sh\n"}
CRLF_FILES = {path: text.replace("\n", "\r\n") for path, text in FILES.items()}


@pytest.fixture(autouse=True)
def install_notes(cli, source_directory):
    cli.run_json("install", write_files(source_directory, FILES))
    shutil.rmtree(source_directory)


def test_sync_check_fresh_clone_with_own_files_passes(environment, cli, skill_directory):
    shutil.rmtree(directories.get_data_directory())
    write_files(skill_directory, {".env": "KEY=1", ".DS_Store": ""})
    environment.write_skill("handwritten")
    assert get_statuses(cli.run_json("sync", "--check")) == {"notes": "unchanged"}


@pytest.mark.parametrize(
    ("apply_change", "expected_status", "expected_fragment"),
    [
        (shutil.rmtree, "missing", "skillsd sync"),
        (lambda path: write_files(path, {"added.md": ""}), "different", "added.md"),
        (lambda path: (path / "run.sh").chmod(0o644), "different", "executable bit of run.sh"),
        (lambda path: write_files(path, CRLF_FILES), "different", ".claude/skills/** -text"),
    ],
    ids=["deleted", "added file", "mode", "line endings"],
)
def test_sync_check_changed_directory_fails_and_changes_nothing(
    environment, cli, skill_directory, apply_change, expected_status, expected_fragment
):
    apply_change(skill_directory)
    original_files = read_files(environment.repo)
    result = cli.run_failing("sync", "--check")
    assert_refused(result, "out-of-sync", expected_fragment)
    assert get_statuses(result) == {"notes": expected_status}
    assert read_files(environment.repo) == original_files


def test_sync_check_changed_lock_file_fails(environment, cli):
    entry = read_lock_file(environment)["skills"]["notes"] | {"digest": f"sha256:{'0' * 64}"}
    for skills, expected_status in [({"notes": entry}, "different"), ({}, "unlisted")]:
        environment.write_file("skillsd.lock", {"version": 1, "skills": skills})
        assert get_statuses(cli.run_failing("sync", "--check")) == {"notes": expected_status}


@pytest.mark.slow
@pytest.mark.parametrize("failure", ["missing object", "size limit"])
def test_update_and_sync_one_repository_fails_others_proceed(
    environment, cli, monkeypatch, failure
):
    cli.run_json("remove", "notes")
    origins = {name: Repository(environment.root / name, make_skill_files(name)) for name in "ab"}
    origins["a"].commit_files({"large.txt": "text " * 1000})
    for name, origin in origins.items():
        cli.run_json("install", origin.source)
        origin.commit_files({"SKILL.md": make_skill_text(name, "Later.")})
    if failure == "size limit":
        monkeypatch.setattr("skillsd.install.sources.file_tree.TOTAL_SIZE_LIMIT", 1000)
    else:
        object_id = origins["a"].run_git("rev-parse", "HEAD:large.txt")
        (origins["a"].path / ".git/objects" / object_id[:2] / object_id[2:]).unlink()
    assert get_statuses(cli.run_failing("update")) == {"a": "refused", "b": "updated"}
    simulate_fresh_clone(environment)
    assert get_statuses(cli.run_failing("sync")) == {"a": "refused", "b": "restored"}
