"""Tests that `find_latest_index` and `skillsd update` select the highest published version."""

from itertools import permutations

import pytest

from skillsd.registry.versions import find_latest_index
from tests.support.builders import get_statuses, make_skill_files, write_files


def push_version(cli, directory, version):
    cli.run_json("push", write_files(directory, make_skill_files(version=version)))


@pytest.mark.parametrize(
    "ascending_versions",
    [
        "1.0.1 2.0.0",
        "1.9 v1.10 2",
        "1.9.0 2.0.0-1 2.0.0-next.1 2.0.0",
        "1.0.0-alpha 1.0.0-alpha.1 1.0.0-alpha.beta 1.0.0-beta.2 1.0.0-beta.11",
        "1.0.0-rc9 1.0.0-rc10 1.0.0+build.5",
        "1.0.dev1 1.0rc1 1.0 1.0.post1",
    ],
)
def test_find_latest_index_any_publication_order_returns_highest(ascending_versions):
    versions = ascending_versions.split()
    for count in range(1, len(versions) + 1):
        for order in permutations(versions[:count]):
            assert order[find_latest_index(order)] == versions[count - 1]


@pytest.mark.parametrize(
    "versions", [["1.0", "nightly", "2.0"], ["2026-01-02", "2027-01-02"], ["1.0", "1.0.0"]]
)
def test_find_latest_index_incomparable_or_equal_returns_last_published(versions):
    assert find_latest_index(versions) == 0


def test_update_lower_version_published_later_changes_nothing(cli, source_directory):
    push_version(cli, source_directory, "2.0.0")
    cli.run_json("install", "notes")
    push_version(cli, source_directory, "1.0.1")
    assert get_statuses(cli.run_json("update")) == {"notes": "unchanged"}


@pytest.mark.parametrize(("version", "is_downgrade"), [("2.1", False), ("1.0", True)])
def test_update_version_changes_reports_old_and_new(cli, source_directory, version, is_downgrade):
    push_version(cli, source_directory, "2.0")
    cli.run_json("install", "notes")
    push_version(cli, source_directory, version)
    cli.run_json("registry", "deprecate", "notes@2.0")
    [result] = cli.run_json("update", "--dry-run")["skills"]
    expected = {"previous_version": "2.0", "version": version, "downgrade": is_downgrade}
    assert expected.items() <= result.items()
    output = cli.run_text("update")
    assert f"(2.0 -> {version})" in output
    assert ("Downgraded" in output) == is_downgrade
