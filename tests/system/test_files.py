"""Tests that `write_file_atomically` replaces a file and preserves its metadata."""

import os

import pytest

from skillsd.system.files import write_file_atomically


@pytest.mark.parametrize("name", ["n" * 255, "🚀" * 63])
def test_write_file_atomically_maximum_name_length_replaces_file(tmp_path, name):
    (tmp_path / name).write_bytes(b"old")
    write_file_atomically(str(tmp_path / name), b"new")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {name: b"new"}


def test_write_file_atomically_existing_file_preserves_ownership_and_mode(tmp_path):
    owner = (1234, 4321) if os.geteuid() == 0 else (os.geteuid(), max(os.getgroups(), default=-1))
    path = tmp_path / "tool"
    path.write_bytes(b"old")
    os.chown(path, *owner)
    path.chmod(0o750)
    old_stat = path.stat()
    write_file_atomically(str(path), b"new")
    new_stat = path.stat()
    assert (new_stat.st_uid, new_stat.st_gid, new_stat.st_mode) == (
        owner[0],
        old_stat.st_gid,
        old_stat.st_mode,
    )
    assert path.read_bytes() == b"new"
