"""Tests that commands validate skillsd.lock and the install records, and update them safely."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from skillsd.install import lockfile
from skillsd.system import directories
from tests.support.builders import (
    assert_refused,
    get_statuses,
    make_skill_files,
    make_skill_text,
    read_installed_files,
    read_lock_bytes,
    read_lock_file,
    simulate_fresh_clone,
    write_files,
)
from tests.support.registry_servers import serve_http


@pytest.fixture
def lock_entry(environment, cli, source_directory):
    """Return the lock entry of `notes`, in a fresh clone that has only the lock file."""
    cli.run_json("install", write_files(source_directory, make_skill_files()))
    simulate_fresh_clone(environment)
    return read_lock_file(environment)["skills"]["notes"]


def test_lock_file_missing_sync_is_refused(cli):
    assert_refused(cli.run_failing("sync"), "no-lock", "skillsd.lock")


@pytest.mark.parametrize(
    ("name", "overrides", "code"),
    [
        ("../../escape", {}, "invalid-lock"),
        ("notes", {"commit": "--upload-pack=x"}, "invalid-lock"),
        ("notes", {"digest": "../x"}, "invalid-lock"),
        ("notes", {"source": "git+ext::sh -c x"}, "invalid-source"),
        ("notes", {"source": "notes", "registry": "./x.sqlite"}, "invalid-lock"),
    ],
    ids=["name", "commit", "digest", "source", "registry"],
)
def test_lock_file_invalid_entry_sync_writes_nothing(
    environment, cli, lock_entry, name, overrides, code
):
    environment.write_file("skillsd.lock", {"version": 1, "skills": {name: lock_entry | overrides}})
    assert_refused(cli.run_failing("sync"), code)
    assert sorted(os.listdir(environment.repo)) == [".git", "skillsd.lock"]


@pytest.mark.parametrize(
    ("text", "code", "expected_fragment"),
    [
        ('{\n<<<<<<< HEAD\n"version": 1}', "invalid-lock", "skillsd.lock:2"),
        ('{"version": 3, "skills": {}}', "newer-format", "skillsd.lock"),
        ('{"skills": []}', "invalid-lock", "version"),
        ('{"skills": {"alpha": {"source": "x"}, "alpha": {}}}', "invalid-lock", "alpha"),
        ('{"skills": {"a": {"source": "x", "source": "y"}}}', "invalid-lock", "source"),
    ],
    ids=["conflict marker", "newer version", "no version", "duplicate name", "duplicate key"],
)
def test_lock_file_unreadable_is_never_overwritten(
    environment, cli, source_directory, text, code, expected_fragment
):
    path = environment.write_file("skillsd.lock", text)
    result = cli.run_failing("install", write_files(source_directory, make_skill_files()))
    assert_refused(result, code, expected_fragment)
    assert path.read_text() == text


def test_lock_file_version_is_2_only_while_it_has_a_version_2_section(environment):
    path = str(environment.repo / "skillsd.lock")
    for lock_file, expected_version in [
        (lockfile.LockFile(subscriptions={"./tools": lockfile.Subscription(skills=("a",))}), 2),
        (lockfile.LockFile(), 1),
    ]:
        lockfile.write_lock_file(path, lock_file)
        assert read_lock_file(environment)["version"] == expected_version
        assert lockfile.read_lock_file(path) == lock_file


def test_lock_file_version_2_sections_survive_install(environment, cli, source_directory):
    subscriptions = {"./tools": {"skills": ["a"]}}
    environment.write_file("skillsd.lock", {"version": 2, "subscriptions": subscriptions})
    cli.run_json("install", write_files(source_directory, make_skill_files()))
    lock = read_lock_file(environment)
    assert (lock["version"], lock["subscriptions"]) == (2, subscriptions)


@pytest.mark.usefixtures("lock_entry")
def test_lock_file_with_bom_and_crlf_is_accepted(environment, cli):
    content = b"\xef\xbb\xbf" + read_lock_bytes(environment).replace(b"\n", b"\r\n")
    environment.write_file("skillsd.lock", content)
    assert get_statuses(cli.run_json("sync")) == {"notes": "restored"}


def test_lock_file_identical_duplicate_entry_is_accepted(environment, cli, lock_entry):
    member = f'"notes": {json.dumps(lock_entry)}'
    environment.write_file("skillsd.lock", f'{{"version": 1, "skills": {{{member}, {member}}}}}')
    assert get_statuses(cli.run_json("sync")) == {"notes": "restored"}


@pytest.mark.slow
def test_lock_file_changed_during_download_keeps_that_change(environment, cli):
    pulled_lock = None

    def handle_request(request):
        if pulled_lock is None:
            return make_skill_text().encode()
        environment.write_file("skillsd.lock", pulled_lock)
        return make_skill_text(body="Later.").encode()

    with serve_http(handle_request) as (url, _):
        cli.run_json("install", f"{url}/notes/SKILL.md")
        entry = read_lock_file(environment)["skills"]["notes"]
        pulled_lock = {"version": 1, "skills": {"notes": entry, "pulled": entry}}
        assert_refused(cli.run_failing("update"), "busy", "skillsd.lock")
    assert read_lock_file(environment) == pulled_lock
    assert read_installed_files(environment) == {"notes/SKILL.md": make_skill_text()}


@pytest.mark.slow
def test_lock_file_concurrent_installs_keeps_every_entry(environment):
    names = ["a", "b", "c", "d"]
    sources = [write_files(environment.root / name, make_skill_files(name)) for name in names]
    project = environment.repo  # Created here, so that the threads do not race to create it.

    def install_source(source):
        return environment.run_cli("install", source, cwd=project).returncode

    with ThreadPoolExecutor(len(sources)) as pool:
        assert set(pool.map(install_source, sources)) == {0}
    assert list(read_lock_file(environment)["skills"]) == names


@pytest.fixture
def records_path(environment, cli, source_directory):
    """Return the path of the install records, after installing `notes`."""
    cli.run_json("install", write_files(source_directory, make_skill_files()))
    [path] = Path(directories.get_data_directory(), "installs").glob("*.json")
    return path


@pytest.mark.parametrize("content", [b'{"version": 1, "pla', b"[]", b'{"placed": 3}', b"\xff"])
def test_install_records_malformed_file_is_backed_up_and_rebuilt(cli, records_path, content):
    original_content = records_path.read_bytes()
    records_path.write_bytes(content)
    assert get_statuses(cli.run_json("sync")) == {"notes": "unchanged"}
    assert [path.read_bytes() for path in records_path.parent.glob("*.damaged")] == [content]
    assert json.loads(records_path.read_bytes()) == json.loads(original_content)


def test_install_records_newer_version_is_refused_and_preserved(cli, records_path):
    records_path.write_text('{"version": 2}')
    assert_refused(cli.run_failing("sync"), "newer-format", records_path.name)
    assert records_path.read_text() == '{"version": 2}'
