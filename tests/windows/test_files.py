"""Files that another program has open, and timestamps, as Windows handles them."""

import os
import sys

import pytest

from skillsd.system import files

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows or Wine")


def test_open_file_is_replaced_once_it_is_closed(tmp_path, monkeypatch):
    path = tmp_path / "trust.json"
    path.write_bytes(b"old")
    with path.open("rb") as reader:
        monkeypatch.setattr(files.time, "sleep", lambda _: reader.close())
        files.write_file_atomically(str(path), b"new")
        assert reader.closed
    assert path.read_bytes() == b"new"


def test_file_that_stays_open_is_left_intact(tmp_path, monkeypatch):
    path = tmp_path / "trust.json"
    path.write_bytes(b"old")
    monkeypatch.setattr(files.time, "sleep", lambda _: None)
    with path.open("rb"), pytest.raises(PermissionError):
        files.write_file_atomically(str(path), b"new")
    assert (path.read_bytes(), os.listdir(tmp_path)) == (b"old", ["trust.json"])


def test_fingerprint_of_a_just_modified_file_never_repeats(tmp_path, monkeypatch):
    path = tmp_path / "SKILL.md"
    path.touch()
    modification_time = path.stat().st_mtime_ns // 1000 * 1000 + 3600 * 10**9
    os.utime(path, ns=(modification_time, modification_time))
    clock = iter(range(modification_time, modification_time + 100))
    monkeypatch.setattr(files.time, "time_ns", lambda: next(clock))
    assert files.read_fingerprint(str(path)) != files.read_fingerprint(str(path))


def test_batch_file_is_not_executable(tmp_path):
    (tmp_path / "run.bat").touch()
    assert not files.is_executable(os.stat(tmp_path / "run.bat"))
