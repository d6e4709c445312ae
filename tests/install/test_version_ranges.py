"""Tests of version ranges over tags and published versions, and of `skillsd outdated`."""

import pytest

from tests.support.builders import (
    Repository,
    assert_refused,
    get_statuses,
    make_skill_files,
    make_skill_text,
    read_lock_bytes,
    read_lock_file,
    simulate_fresh_clone,
    write_files,
)


def push_versions(cli, directory, *versions):
    for version in versions:
        cli.run_json("push", write_files(directory, make_skill_files(version=f'"{version}"')))


def tag_versions(origin, *tags):
    for tag in tags:
        origin.commit_files({"skills/notes/SKILL.md": make_skill_text(body=tag)})
        origin.run_git("tag", tag)


def list_outdated(environment):
    return [
        (skill.status, skill.current, skill.update, skill.latest)
        for skill in environment.create_host().outdated()
    ]


def test_install_registry_range_selects_highest_matching_version(cli, source_directory):
    push_versions(cli, source_directory, "1.2", "1.10.0", "1.9.1", "1.11.0-rc.1", "2.0.0", "3.x")
    expected_versions = {
        "^1.2": "1.10.0",
        "~1.9": "1.9.1",
        "1.x": "1.10.0",
        "1.2.*": "1.2",
        ">=1, <1.10": "1.9.1",
        "*": "2.0.0",
        "3.x": "3.x",
    }
    for version_range, expected_version in expected_versions.items():
        [skill] = cli.run_json("install", f"notes@{version_range}", "--dry-run")["skills"]
        assert skill["version"] == expected_version, version_range
    assert_refused(cli.run_failing("install", "notes@^4"), "invalid-version", "^4", "2.0.0")
    assert_refused(cli.run_failing("install", "notes@^one"), "invalid-version", "^one")
    assert_refused(cli.run_failing("install", f"{source_directory}@^1"), "invalid-version")


def test_update_registry_range_skips_deprecated_and_later_major(environment, cli, source_directory):
    push_versions(cli, source_directory, "1.0.0")
    cli.run_json("install", "notes@^1")
    assert list_outdated(environment) == []
    push_versions(cli, source_directory, "1.1.0", "1.2.0", "2.0.0")
    cli.run_json("registry", "deprecate", "notes@1.2.0")
    assert list_outdated(environment) == [("outdated", "1.0.0", "1.1.0", "2.0.0")]
    cli.run_json("update")
    lock = read_lock_file(environment)
    entry = lock["skills"]["notes"]
    assert (lock["version"], entry["source"], entry["range"]) == (2, "notes@1.1.0", "^1")
    assert list_outdated(environment) == [("pinned", "1.1.0", None, "2.0.0")]


@pytest.mark.slow
@pytest.mark.parametrize("prefix", ["v", "notes--v"])
def test_update_tag_range_moves_within_range(environment, cli, source_directory, prefix):
    origin = Repository(source_directory, {})
    tag_versions(origin, "nightly", f"{prefix}1.0.0")
    cli.run_json("install", f"{origin.source}@^1#skills/notes")
    tag_versions(origin, *(prefix + version for version in ("1.10.0", "1.9.0", "2.0.0")))
    original_lock = read_lock_bytes(environment)
    simulate_fresh_clone(environment)
    assert get_statuses(cli.run_json("sync")) == {"notes": "restored"}
    versions = (prefix + version for version in ("1.0.0", "1.10.0", "2.0.0"))
    assert list_outdated(environment) == [("outdated", *versions)]
    assert read_lock_bytes(environment) == original_lock
    assert f"+{prefix}1.10.0" in cli.run_text("update")


@pytest.mark.slow
def test_outdated_branch_and_exact_tag_report_commit_and_later_tag(
    environment, cli, source_directory
):
    origin = Repository(source_directory, {})
    tag_versions(origin, "v1.0.0")
    origin.run_git("checkout", "-b", "1.x")
    cli.run_json("install", f"{origin.source}@1.x", "--name", "branch")
    cli.run_json("install", f"{origin.source}@v1.0.0", "--name", "tag")
    assert "No skill is outdated" in cli.run_text("outdated")
    tag_versions(origin, "v1.1.0")
    commits = (origin.run_git("rev-parse", tag)[:12] for tag in ("v1.0.0", "v1.1.0"))
    assert list_outdated(environment) == [
        ("outdated", *commits, None),
        ("pinned", "v1.0.0", None, "v1.1.0"),
    ]
    assert "tag\tpinned\tv1.0.0\t-\tv1.1.0\t" in cli.run_text("outdated", "tag")
    assert_refused(cli.run_failing("outdated", "tga"), "unknown-skill")


@pytest.mark.slow
def test_update_subscription_with_range_offers_new_skill_with_range(cli, source_directory):
    origin = Repository(source_directory, {})
    tag_versions(origin, "v1.0.0")
    cli.run_json("install", f"{origin.source}@^1", "--all")
    for name, tag in (("new", "v1.1.0"), ("later", "v2.0.0")):
        origin.commit_files({f"skills/{name}/SKILL.md": make_skill_text(name)})
        origin.run_git("tag", tag)
    [available_skill] = cli.run_json("outdated")["skills"][:1]
    assert get_statuses(cli.run_json("update")) == {"notes": "unchanged", "new": "available"}
    [skill] = cli.run_json("install", available_skill["source"])["skills"]
    assert (skill["name"], skill["range"]) == ("new", "^1")
