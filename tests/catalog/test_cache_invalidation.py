"""Tests that `Host` detects file changes despite its caches and directory watches."""

import errno
import os
import shutil
import sys
from pathlib import Path

import pytest
lazy import inotify_simple

from skillsd import Host
from skillsd.format.findings import FILE_LIMIT
from skillsd.system import directories
from tests.support.environment import wait_until


def get_descriptions(host):
    return {skill.name: skill.description for skill in host.skills()}


def wait_for_stable_snapshot(host):
    """Return `host` once it reuses its snapshot, which it does when no file changed recently."""
    wait_until(lambda: host.get_snapshot() is host.get_snapshot() is host.get_snapshot())
    get_descriptions(host)
    return host


def replace_preserving_size_and_mtime(path, old, new):
    original_stat = path.stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(original_stat.st_atime_ns, original_stat.st_mtime_ns))


@pytest.mark.parametrize("inotify_watches", ["available", "exhausted"])
def test_host_file_change_is_detected_by_next_request(environment, monkeypatch, inotify_watches):
    if inotify_watches == "exhausted" and sys.platform == "linux":

        def raise_no_space(*_):
            raise OSError(errno.ENOSPC, "No space left on device")

        monkeypatch.setattr(inotify_simple.INotify, "add_watch", raise_no_space)
    host = wait_for_stable_snapshot(environment.create_host())
    path = environment.write_skill("a", frontmatter="description: one")
    assert get_descriptions(host) == {"a": "one"}
    wait_for_stable_snapshot(host)
    replace_preserving_size_and_mtime(path, "one", "two")
    assert get_descriptions(host) == {"a": "two"}
    wait_for_stable_snapshot(host)
    path.parent.rename(path.parent.with_name("b"))
    environment.write_skill("a", frontmatter="description: new")
    assert get_descriptions(host) == {"a": "new", "b": "two"}
    wait_for_stable_snapshot(host)
    replace_preserving_size_and_mtime(path, "new", "wen")
    assert get_descriptions(host) == {"a": "wen", "b": "two"}
    target = environment.write_file("~/store.md", "linked")
    path.unlink()
    path.symlink_to(target)
    wait_for_stable_snapshot(host)
    target.write_text("edited")
    assert get_descriptions(host)["a"] == "edited"
    wait_for_stable_snapshot(host)
    shutil.rmtree(environment.repo / ".claude")
    assert get_descriptions(host) == {}


def test_metadata_cache_corrupt_or_stale_is_ignored(environment):
    path = environment.write_skill("a", frontmatter="description: one")
    wait_for_stable_snapshot(environment.create_host())
    get_descriptions(Host(environment.repo))
    [cache] = Path(directories.get_cache_directory()).glob("headers/*")
    assert b"one" in cache.read_bytes()
    for corrupt_bytes in (cache.read_bytes().replace(b"one", b"eno"), b"", b"\xff" * 99):
        cache.write_bytes(corrupt_bytes)
        assert get_descriptions(Host(environment.repo)) == {"a": "one"}
    replace_preserving_size_and_mtime(path, "one", "two")
    assert get_descriptions(Host(environment.repo)) == {"a": "two"}


def test_metadata_cache_unwritable_changes_no_result(environment):
    environment.write_file(
        directories.get_cache_directory(), "a file at the cache directory's path"
    )
    environment.write_skill("a")
    assert get_descriptions(Host(environment.repo)) == {"a": "About a"}


def test_snapshot_later_change_is_not_visible(environment):
    environment.write_skill("a")
    host = environment.create_host()
    snapshot = host.get_snapshot()
    environment.write_skill("b")
    assert (list(host.get_snapshot().catalog.skills), list(snapshot.catalog.skills)) == (
        ["a", "b"],
        ["a"],
    )


def test_discovery_startup_scans_only_skill_directories(environment, monkeypatch):
    environment.write_skill("a")
    environment.write_file("src/deep/file.txt")
    scanned_paths, original_scandir = [], os.scandir

    def record_scandir(path):
        scanned_paths.append(str(path))
        return original_scandir(path)

    monkeypatch.setattr(os, "scandir", record_scandir)
    Host(environment.repo).skills(files=["src/deep/file.txt"])
    project_paths = [path for path in scanned_paths if path.startswith(str(environment.repo))]
    assert project_paths == [str(environment.repo / ".claude/skills")]


@pytest.mark.slow
def test_list_parallel_metadata_parsing_equals_serial(environment):
    for index in range(4000):
        environment.write_skill(
            f"s{index}", frontmatter=f"arguments: [a{index}]\npaths: '*.{index}'"
        )
    environment.write_skill("s1", "x" * (FILE_LIMIT + 1))
    serial_result = environment.run_json("list", env={"PYTHON_CPU_COUNT": "1"})
    assert {skill["state"] for skill in serial_result} == {"dormant", "broken"}
    shutil.rmtree(directories.get_cache_directory())
    assert environment.run_json("list", env={"PYTHON_CPU_COUNT": "2"}) == serial_result
    assert environment.run_json("list") == serial_result
