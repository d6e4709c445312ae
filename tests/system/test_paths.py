"""Tests of `is_same_path`, `is_inside` and access checks on a case-insensitive file system."""

import os
import subprocess

import pytest

from skillsd import Host
from skillsd.install.sources.file_selection import WorkingCopyReader, read_selected_files
from skillsd.install.sources.file_tree import DirectoryTree
from skillsd.system import directories
from skillsd.system.paths import (
    is_case_insensitive,
    is_inside,
    is_same_path,
    make_relative_posix_path,
)
from tests.support.environment import TestEnvironment, require_program

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def mount_directory(tmp_path_factory):
    """A case-insensitive directory: a temporary directory on macOS, otherwise an NTFS image."""
    directory = tmp_path_factory.mktemp("case").resolve()
    if is_case_insensitive(str(directory)):
        yield directory
        return
    if os.geteuid() != 0:
        pytest.skip("mounting a case-insensitive file system needs root")
    image, mount_point = directory / "image", directory / "mount"
    mount_point.mkdir()
    with image.open("wb") as file:
        file.truncate(64 << 20)
    for command in (
        [require_program("mkntfs"), "-q", "-F", "-f", image],
        [require_program("lowntfs-3g"), "-o", "ignore_case,permissions", image, mount_point],
    ):
        subprocess.run(command, check=True, capture_output=True)
    yield mount_point
    subprocess.run(["umount", "--lazy", mount_point], check=True)


@pytest.fixture
def environment(mount_directory, monkeypatch):
    root = mount_directory / f"case-{os.urandom(4).hex()}"
    root.mkdir()
    monkeypatch.setenv("HOME", str(root / "home"))
    environment = TestEnvironment(root)
    environment.write_settings(permissions={"allow": ["Bash", "Read", "Edit(//**)"]})
    return environment


def test_paths_differing_in_case_are_distinct_on_case_sensitive_system(tmp_path):
    (tmp_path / "data").mkdir()
    if is_case_insensitive(str(tmp_path)):
        pytest.skip("the temporary directory ignores case")
    assert not is_inside(str(tmp_path / "DATA/a"), str(tmp_path / "data"))
    (tmp_path / "DATA").mkdir()
    assert not is_same_path(str(tmp_path / "DATA"), str(tmp_path / "data"))


@pytest.mark.parametrize("exists", [True, False])
@pytest.mark.parametrize("name", ["data", "données"])
def test_paths_differing_in_case_are_equal(environment, name, exists):
    directory, path = environment.repo / name, environment.repo / name.upper() / "New/a.txt"
    if exists:
        directory.mkdir()
    assert is_inside(str(path), str(directory))
    assert not is_inside(f"{path.parent.parent}2", str(directory))
    assert make_relative_posix_path(str(path), str(directory)) == "New/a.txt"


@pytest.mark.parametrize(
    "path",
    [
        ".claude/skills/DEPLOY/SKILL.md",
        ".CLAUDE/Skills/deploy/NOTES.md",
        "../REPO/.claude/skills/deploy/skill.md",
        "APPS/Web/.claude/skills/DEPLOY/SKILL.md",
    ],
)
def test_hidden_skill_read_is_denied_in_any_case(environment, path):
    environment.write_file(
        environment.write_skill("deploy", frontmatter="disable-model-invocation: true").with_name(
            "notes.md"
        )
    )
    environment.write_skill("deploy", under="apps/web/.claude/skills")
    environment.write_layer("local", {"skillOverrides": {"apps/web:deploy": "off"}})
    gate = environment.create_host().conversation().gate()
    assert gate.read(path).verdict == gate.command(f"cat {path}").verdict == "deny"
    assert gate.command(f"grep -r Body {os.path.dirname(os.path.dirname(path))}").verdict == "ask"


def test_nested_skill_override_applies_to_touched_file_in_any_case(environment):
    environment.write_skill("deploy", frontmatter="disable-model-invocation: true")
    environment.write_skill("deploy", under="apps/web/.claude/skills")
    environment.write_layer("local", {"skillOverrides": {"apps/web:deploy": "off"}})
    assert environment.create_host().skills("model", ["APPS/Web/a.ts"]) == []


@pytest.mark.parametrize(
    "get_directory", [directories.get_data_directory, directories.get_config_directory]
)
def test_skillsd_directory_is_protected_in_any_case(environment, get_directory):
    gate = environment.create_host().conversation().gate()
    path = environment.home / os.path.relpath(get_directory(), environment.home).upper() / "a.json"
    assert gate.write(str(path)).verdict == "ask"
    assert gate.write(str(environment.home / "a.json")).verdict == "allow"


@pytest.mark.parametrize(
    ("rule", "directory"),
    [
        ("Read(/private/**)", "repo/private"),
        ("Read(docs/private/**)", "repo/docs/private"),
        ("Read(~/private/**)", "home/private"),
    ],
)
def test_deny_rule_applies_in_any_case(environment, rule, directory):
    environment.write_layer("project", {"permissions": {"deny": [rule]}})
    environment.write_file(environment.root / directory / "a.txt")
    gate = environment.create_host().conversation().gate()
    assert gate.read(str(environment.root / directory.upper() / "a.txt")).verdict == "deny"


def test_ignored_attachment_asks_in_any_case(environment):
    environment.write_file(".gitignore", "notes.txt\n")
    environment.write_file("notes.txt")
    environment.write_skill("s", "@NOTES.TXT")
    assert environment.create_host().render_blocking("/s").attachments == []


@pytest.mark.parametrize("skill_pattern", ["", ".claude/"])
@pytest.mark.parametrize(
    ("first_release", "expected"), [(False, []), (True, ["notes.txt"])], ids=["current", "first"]
)
def test_published_files_follow_ignore_rules_in_any_case(
    environment, skill_pattern, first_release, expected
):
    environment.write_file(".gitignore", f"{skill_pattern}\nNOTES.TXT\n")
    environment.write_skill("tea")
    directory = environment.write_file(".claude/skills/tea/notes.txt").parent
    tree = DirectoryTree(str(directory))
    selection = WorkingCopyReader().select_files(
        tree, "", is_publishing=True, first_release=first_release
    )
    files, _ = selection.build_bundle(read_selected_files(tree, [selection])[0])
    assert [path for path in files if path.lower() != "skill.md"] == expected


def test_trust_is_revoked_in_any_case(environment):
    host = environment.create_host()
    Host(environment.root / "REPO").trust(False)
    assert not host.get_snapshot().project.trusted
