"""Tests that `skillsd update` prints a diff and merges local edits, or else changes nothing."""

import shutil
from pathlib import Path

import pytest

from skillsd.bundle.files import BundleFile
from skillsd.install.text_diff import format_diff
from skillsd.system import directories
from tests.support.builders import (
    Repository,
    assert_refused,
    get_statuses,
    make_skill_text,
    read_files,
    read_lock_bytes,
    write_files,
)


def make_text(first="One.", second="Two.", third="Three.", **fields):
    return make_skill_text(body=f"{first}\n\n{second}\n\n{third}", **fields)


FILES = {"SKILL.md": make_text(), "a.md": "A.\n", "b.md": "B.\n", "image.png": b"\0one"}


@pytest.fixture
def source(cli, source_directory):
    cli.run_json("install", write_files(source_directory, FILES))
    return source_directory


def test_update_prints_escaped_diff_up_to_limit(cli, source):
    write_files(source, {"SKILL.md": make_text(third="\x1b[2JLast."), "z.md": "Line.\n" * 100})
    text = cli.run_text("update", "--dry-run", "--allow-dangerous")
    assert "    -Three.\n" in text
    assert "Last.\n" in text
    assert "\x1b" not in text
    assert "more lines, which --diff prints" in text
    assert "-Three." not in cli.run_text("update", "--dry-run", "--allow-dangerous", "--no-diff")
    assert cli.run_text("update", "--allow-dangerous", "--diff").count("+Line.") == 100


@pytest.mark.parametrize(
    ("old_file", "new_file", "expected_diff"),
    [
        (BundleFile(b"a"), BundleFile(b"b\n"), "--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n"),
        (BundleFile(b"a\n"), BundleFile(b"a\r\n"), "x differs only in its line endings\n"),
        (BundleFile(b"a"), BundleFile(b"a", True), "x is now executable\n"),
        (BundleFile(b"\0a"), BundleFile(b"\0b"), "Binary file x differs\n"),
    ],
)
def test_format_diff_each_kind_of_change_is_described(old_file, new_file, expected_diff):
    assert format_diff({"x": old_file}, {"x": new_file}) == expected_diff


@pytest.mark.slow
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_update_separate_edits_are_merged_repeatedly(cli, source, skill_directory, newline):
    local_text = make_text(first="Mine.").replace("\n", newline)
    write_files(skill_directory, {"SKILL.md": local_text, "mine.md": "M.", ".env": "KEY=1"})
    (skill_directory / "a.md").unlink()
    for third in ("Theirs.", "Theirs again."):
        write_files(source, {"SKILL.md": make_text(third=third), "b.md": third})
        [skill] = cli.run_json("update")["skills"]
        assert (skill["status"], skill["merged"]) == ("updated", ["SKILL.md", "a.md", "mine.md"])
        assert read_files(skill_directory) == {
            "SKILL.md": make_text("Mine.", third=third),
            "b.md": third,
            "image.png": "\0one",
            "mine.md": "M.",
            ".env": "KEY=1",
        }
    assert get_statuses(cli.run_json("update")) == {"notes": "unchanged"}
    assert_refused(cli.run_failing("remove", "notes"), "local-edit", "mine.md")


@pytest.mark.parametrize(
    ("local_files", "new_files", "expected_fragment"),
    [
        (
            {"SKILL.md": make_text("Mine.")},
            {"SKILL.md": make_text("Theirs.")},
            "SKILL.md (the same",
        ),
        ({"image.png": b"\0mine"}, {"image.png": b"\0theirs"}, "image.png (a binary"),
        ({"new.md": "Mine."}, {"new.md": "Theirs."}, "added on both"),
        ({"new": "Mine."}, {"new/file.md": "Theirs."}, "would not load"),
        ({"a.md": "Mine."}, {"a.md": None}, "deleted in the new"),
        ({"link": Path("a.md")}, {}, "link must be"),
    ],
)
def test_update_conflict_changes_nothing(
    environment, cli, source, skill_directory, local_files, new_files, expected_fragment
):
    write_files(skill_directory, local_files)
    write_files(source, {path: data or "" for path, data in new_files.items()} | {"b.md": "New."})
    for path in (path for path, data in new_files.items() if data is None):
        (source / path).unlink()
    original_state = read_files(skill_directory), read_lock_bytes(environment)
    assert_refused(cli.run_failing("update"), "local-edit", expected_fragment, "--force")
    assert (read_files(skill_directory), read_lock_bytes(environment)) == original_state
    cli.run_json("update", "--force")
    assert read_files(skill_directory) == read_files(source)


@pytest.mark.slow
def test_update_merged_new_grant_needs_confirmation(cli, source, skill_directory):
    write_files(skill_directory, {"SKILL.md": make_text(third="Mine.")})
    write_files(source, {"SKILL.md": make_text(allowed_tools="Read")})
    assert_refused(cli.run_failing("update"), "permission-denied")
    cli.run_json("update", "--yes")
    assert read_files(skill_directory)["SKILL.md"] == make_text(third="Mine.", allowed_tools="Read")


def test_update_merge_base_unavailable_is_refused(cli, source, skill_directory):
    shutil.rmtree(directories.get_data_directory())
    write_files(skill_directory, {"a.md": "Mine."})
    write_files(source, {"b.md": "Theirs."})
    assert_refused(cli.run_failing("update"), "local-edit", "no longer provides")


@pytest.mark.slow
@pytest.mark.parametrize("pulled_second", ["Two.", "Pulled."], ids=["ignored", "committed"])
def test_update_after_pulled_lock_file_merges_from_version_on_disk(
    cli, source_directory, skill_directory, pulled_second
):
    origin = Repository(source_directory, FILES)
    cli.run_json("install", origin.source)
    [state_path] = Path(directories.get_data_directory(), "installs").glob("*.json")
    first_state = state_path.read_bytes()
    origin.commit_files({"SKILL.md": make_text(second="Pulled.")})
    cli.run_json("update")
    state_path.write_bytes(first_state)
    write_files(skill_directory, {"SKILL.md": make_text("Mine.", pulled_second)})
    origin.commit_files({"SKILL.md": make_text(second="Latest.")})
    cli.run_json("update")
    assert read_files(skill_directory)["SKILL.md"] == make_text("Mine.", "Latest.")
