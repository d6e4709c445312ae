"""Tests of the file selection, ordering, entry limit and error reporting of `DirectoryWalk`."""

import pytest

from skillsd.system.walk import DirectoryWalk


@pytest.fixture
def root(tmp_path):
    for path in ("a/deep/1", "b/2", "c", "node_modules/3"):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).touch()
    (tmp_path / "link").symlink_to("a")
    return str(tmp_path)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ["c", "link", "2", "1"]),
        ({"depth_first": True}, ["c", "link", "1", "2"]),
        ({"prune": None}, ["c", "link", "2", "3", "1"]),
        ({"prune": lambda entry: entry.name == "a"}, ["c", "link", "2", "3"]),
    ],
)
def test_walk_options_select_files_and_order(root, options, expected):
    assert [entry.name for entry in DirectoryWalk(root, 100, **options).iter_files()] == expected


@pytest.mark.parametrize(("limit", "truncated"), [(0, True), (5, True), (7, True), (8, False)])
def test_walk_limit_reports_truncation_only_if_entries_remain(root, limit, truncated):
    walk = DirectoryWalk(root, limit)
    assert len(list(walk.iter_entries())) == limit
    assert walk.truncated == truncated


def test_walk_missing_directory_reports_error(tmp_path):
    errors = []
    walk = DirectoryWalk(str(tmp_path / "missing"), 10, on_error=errors.append)
    assert list(walk.iter_entries()) == []
    assert [type(error) for error in errors] == [FileNotFoundError]
