"""Tests of `skillsd install` from zip and tar archives."""

import io
import tarfile
import zipfile

import pytest

from skillsd.install.sources import archive
from tests.support.builders import (
    assert_refused,
    expect_error,
    get_statuses,
    make_skill_text,
    read_installed_files,
    read_lock_file,
    simulate_fresh_clone,
)
from tests.support.source_builders import build_tar, build_zip

SKILL_TEXT = make_skill_text()


def install_archive(environment, run_command, data, name="notes.zip", *options):
    (environment.repo / name).write_bytes(data)
    return run_command("install", name, *options)


@pytest.mark.parametrize("prefix", ["", "notes/", "./"])
@pytest.mark.parametrize("name", ["notes.skill", "a.tar", "a.tar.gz", "a.tar.xz", "A (1).ZIP"])
def test_install_archive_writes_files_and_restores(environment, cli, skill_directory, name, prefix):
    files = {"SKILL.md": SKILL_TEXT, "bin/run": "#!/bin/sh\n", "réf.md": "A"}
    members = {prefix + path: text for path, text in files.items()} | {"__MACOSX/._a": ""}
    data = (
        build_tar(members, name.partition(".tar")[2][1:]) if ".tar" in name else build_zip(members)
    )
    install_archive(environment, cli.run_json, data, name)
    assert read_lock_file(environment)["skills"]["notes"]["source"] == f"./{name}"
    simulate_fresh_clone(environment)
    cli.run_json("sync")
    assert read_installed_files(environment) == {f"notes/{path}": files[path] for path in files}
    assert (skill_directory / "bin/run").stat().st_mode & 0o100


def test_install_archive_of_several_skills_records_path_without_wrapper(environment, cli):
    data = build_zip(
        {f"repo-1.0\\skills\\{name}\\SKILL.md": make_skill_text(name) for name in "ab"}
    )
    install_archive(environment, cli.run_json, data, "all.zip", "--all")
    assert read_lock_file(environment)["skills"]["b"]["source"] == "./all.zip#skills/b"
    assert get_statuses(cli.run_json("update")) == {"a": "unchanged", "b": "unchanged"}


def test_install_archive_links_inside_become_copies(environment, cli):
    links = {"b.md": (tarfile.SYMTYPE, "a.md"), "c.md": (tarfile.LNKTYPE, "a.md")}
    data = build_tar({"SKILL.md": SKILL_TEXT, "a.md": "A"} | links)
    install_archive(environment, cli.run_json, data, "a.tgz")
    assert [read_installed_files(environment)[f"notes/{name}"] for name in links] == ["A", "A"]


@pytest.mark.parametrize(
    ("members", "code", "expected_fragment"),
    [
        ({"../a": ""}, "unsafe-path", "../a"),
        ({"/a": ""}, "unsafe-path", "/a"),
        ({"./SKILL.md": ""}, "unsafe-path", "twice"),
        ({"a.md": "", "A.md": ""}, "unsafe-path", "A.md"),
        ({"a": (tarfile.SYMTYPE, "../b")}, "unsafe-link", "outside"),
        ({"a": (tarfile.LNKTYPE, "absent")}, "unsafe-path", "hard link"),
        ({"a": (tarfile.SYMTYPE, "."), "a/b": ""}, "unsafe-path", "twice"),
        (dict.fromkeys(map(str, range(2000)), ""), "limit-exceeded", "2,000"),
    ],
)
def test_install_invalid_archive_member_is_refused(
    environment, cli, members, code, expected_fragment
):
    data = build_tar({"SKILL.md": SKILL_TEXT} | members)
    result = install_archive(environment, cli.run_failing, data, "a.tgz")
    assert_refused(result, code, expected_fragment)
    assert read_installed_files(environment) == {}


@pytest.mark.parametrize("build_archive", [build_zip, build_tar])
def test_unpack_archive_truncated_or_above_total_limit_raises(monkeypatch, build_archive):
    data = build_archive({"a": "0" * 600_000, "b": "0" * 600_000})
    with expect_error("invalid-source", "label"):
        archive.unpack_archive(data[:-10], "label")
    monkeypatch.setattr(archive, "TOTAL_SIZE_LIMIT", 1 << 20)
    with expect_error("limit-exceeded", "1 MiB unpacked"):
        archive.unpack_archive(data, "label")


def test_unpack_archive_oversized_tar_header_counts_toward_limit(monkeypatch):
    buffer = io.BytesIO()
    tarfile.open(fileobj=buffer, mode="w:gz", pax_headers={"comment": "0" * 200_000}).close()
    monkeypatch.setattr(archive, "TOTAL_SIZE_LIMIT", 100_000)
    with expect_error("limit-exceeded"):
        archive.unpack_archive(buffer.getvalue(), "label")


def test_unpack_archive_zip_member_larger_than_declared_raises():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as zip_file:
        zip_file.writestr("a", "0" * 100_000)
        zip_file.infolist()[0].file_size = 10
    with expect_error("invalid-source"):
        archive.unpack_archive(buffer.getvalue(), "label")
