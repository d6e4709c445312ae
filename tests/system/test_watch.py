"""Change detection by watchfiles, which replaces inotify on macOS and Windows."""

import os
import shutil
import sys
from contextvars import copy_context

import pytest

from skillsd.catalog import workspace
from skillsd.system import watch
from tests.support.environment import wait_until


@pytest.fixture
def scanned_locations(monkeypatch):
    """Select watchfiles, and return a list that gains each location that is scanned."""
    monkeypatch.setattr(watch, "HAS_INOTIFY", False)
    monkeypatch.setattr(workspace, "_MIN_CACHE_LIFETIME_SECONDS", 3600)
    locations, scan_location = [], workspace.scan_location
    monkeypatch.setattr(
        workspace,
        "scan_location",
        lambda location, *args: locations.append(location) or scan_location(location, *args),
    )
    return locations


def poll_descriptions(host):
    def list_descriptions():
        watch.IS_POLLING_TASK.set(True)
        skills = host.get_snapshot().catalog.skills.values()
        return sorted(skill.metadata.description for skill in skills)

    return copy_context().run(list_descriptions)


def wait_until_cached(take_snapshot, scanned_locations):
    def is_cached():
        scanned_locations.clear()
        take_snapshot()
        return not scanned_locations

    wait_until(is_cached)


def test_idle_poll_does_not_rescan_and_sees_each_change(environment, scanned_locations):
    environment.write_skill("a", under=".claude/skills/group")
    host = environment.create_host()
    steps = [
        (
            lambda: environment.write_skill("b", under=".claude/skills/group"),
            ["About a", "About b"],
        ),
        (
            lambda: environment.write_skill("group/b", frontmatter="description: New"),
            ["About a", "New"],
        ),
        (lambda: shutil.rmtree(environment.repo / ".claude/skills/group/a"), ["New"]),
        (lambda: shutil.rmtree(environment.repo / ".claude/skills"), []),
        (lambda: environment.write_skill("c"), ["About c"]),
        (lambda: environment.write_skill("c", frontmatter="description: Last"), ["Last"]),
    ]
    for change, expected in steps:
        wait_until_cached(lambda: poll_descriptions(host), scanned_locations)
        change()
        wait_until(lambda expected=expected: poll_descriptions(host) == expected)


def test_request_rescans_only_a_small_catalog(environment, scanned_locations, monkeypatch):
    environment.write_skill("a")
    host = environment.create_host()
    wait_until_cached(lambda: poll_descriptions(host), scanned_locations)
    host.get_snapshot()
    assert scanned_locations
    monkeypatch.setattr(watch, "_MAX_RESCANNED_DIRECTORY_COUNT", 1)
    wait_until_cached(host.get_snapshot, scanned_locations)


@pytest.mark.skipif(sys.platform == "win32", reason="a symbolic link needs a privilege")
@pytest.mark.parametrize("link_count", [1, 70])
def test_policy_file_of_a_linked_skill_is_watched(environment, scanned_locations, link_count):
    os.makedirs(environment.repo / ".claude/skills")
    for index in range(link_count):
        directory = environment.write_skill(f"s{index}", under="~/library").parent
        (environment.repo / ".claude/skills" / directory.name).symlink_to(directory)
    host = environment.create_host()
    wait_until_cached(lambda: poll_descriptions(host), scanned_locations)
    environment.write_file(directory / "agents/openai.yaml", "policy: {}")
    wait_until(lambda: poll_descriptions(host) and scanned_locations)
