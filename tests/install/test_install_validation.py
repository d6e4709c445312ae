"""Tests that `skillsd install` rejects invalid sources and destinations."""

import os
from pathlib import Path

import pytest

from skillsd.install.sources import git_process
from tests.support.builders import (
    DANGEROUS_BODY,
    Repository,
    assert_refused,
    get_statuses,
    make_skill_files,
    make_skill_text,
    read_installed_files,
    read_lock_file,
    write_files,
)
from tests.support.registry_servers import serve_http

SKILL_TEXT = make_skill_text()
SKILL_FILES = make_skill_files()
#: Maps a test id to `(files, code, expected_fragments)`.
INVALID_SOURCES = {
    "no skill file": ({"README.md": ""}, "no-skill", ["SKILL.md"]),
    "symlink outside source": (
        SKILL_FILES | {"alias": Path("../home")},
        "unsafe-link",
        ["alias", "outside"],
    ),
    "symlink chain outside skill": (
        SKILL_FILES | {"a/b": Path(".."), "a/a": Path("b/..")},
        "unsafe-link",
        ["a/a", "outside"],
    ),
    "symlink into git directory": (
        SKILL_FILES | {"alias": Path(".git/config")},
        "unsafe-link",
        ["alias", "outside"],
    ),
    "broken symlink": (SKILL_FILES | {"alias": Path("absent")}, "unsafe-link", ["alias"]),
    "symlink to itself": (SKILL_FILES | {"alias": Path("alias")}, "unsafe-link", ["alias"]),
    "symlink to ancestor": (SKILL_FILES | {"a/alias": Path("..")}, "unsafe-link", ["a/alias"]),
    "case collision": (SKILL_FILES | {"a.md": "", "A.md": ""}, "unsafe-path", ["a.md", "A.md"]),
    "utf-16": ({"SKILL.md": SKILL_TEXT.encode("utf-16")}, "invalid-skill", ["UTF-8"]),
    "oversized skill file": ({"SKILL.md": "x" * (2 << 20)}, "invalid-skill", ["1 MiB"]),
    "dangerous script": (SKILL_FILES | {"s/a.sh": "\n\nrm -rf ~"}, "dangerous-skill", ["s/a.sh:3"]),
}


@pytest.mark.parametrize(
    ("files", "code", "expected_fragments"), INVALID_SOURCES.values(), ids=INVALID_SOURCES
)
def test_install_invalid_source_is_refused_and_writes_nothing(
    environment, cli, source_factory, files, code, expected_fragments
):
    result = cli.run_failing("install", source_factory(files), "--force")
    assert_refused(result, code, *expected_fragments)
    assert os.listdir(environment.repo) == [".git"]


def test_install_absolute_symlink_is_refused(environment, cli, source_factory):
    target = environment.write_file("~/private.txt", "Private.")
    result = cli.run_failing("install", source_factory(SKILL_FILES | {"alias": target}), "--force")
    assert_refused(result, "unsafe-link", "alias", "absolute")
    assert os.listdir(environment.repo) == [".git"]


def test_install_url_rewritten_to_ext_transport_runs_no_command(environment, cli):
    marker, url = environment.root / "executed", f"file://{environment.root}/x"
    environment.write_file(
        "~/.gitconfig",
        f'[url "ext::touch {marker} "]\ninsteadOf = {url}\n[protocol]\nallow = always\n',
    )
    git_error = "transport 'ext' not allowed"
    assert_refused(cli.run_failing("install", f"git+{url}"), "source-unavailable", git_error)
    assert not marker.exists()


@pytest.mark.slow
def test_install_subpath_is_symlink_is_refused(environment, cli, source_directory):
    target = write_files(environment.root / "outside", SKILL_FILES)
    origin = Repository(source_directory, {"alias": target})
    assert_refused(cli.run_failing("install", f"{origin.source}#alias"), "unsafe-link", "alias")


@pytest.mark.slow
def test_install_git_tree_with_parent_entry_is_refused(cli, source_directory):
    origin = Repository(source_directory, SKILL_FILES)
    parent_entry = f"040000 tree {origin.run_git('write-tree')}\t.."
    entries = f"{origin.run_git('ls-tree', 'HEAD')}\n{parent_entry}\n"
    commit = origin.run_git("commit-tree", "-m", "Up", origin.run_git("mktree", stdin=entries))
    origin.run_git("update-ref", "HEAD", commit)
    assert_refused(cli.run_failing("install", origin.source), "unsafe-path", "../SKILL.md")


@pytest.mark.slow
def test_install_file_count_above_limit_is_refused(cli, source_directory):
    write_files(source_directory, SKILL_FILES | {str(index): "" for index in range(1999)})
    result = cli.run_json("install", source_directory, "--dry-run")
    assert get_statuses(result) == {"notes": "installed"}
    write_files(source_directory, {"extra": ""})
    assert_refused(cli.run_failing("install", source_directory), "limit-exceeded", "2,000")


def test_install_size_above_limit_is_refused(cli, source_directory):
    write_files(source_directory, SKILL_FILES | {"blob": ""})
    os.truncate(source_directory / "blob", 1 << 40)
    assert_refused(cli.run_failing("install", source_directory), "limit-exceeded", "64 MiB")


@pytest.mark.slow
def test_install_exponential_symlink_expansion_is_refused(cli, source_directory):
    links = {f"{depth}/{name}": Path(f"../{depth + 1}") for depth in range(40) for name in "ab"}
    write_files(source_directory, SKILL_FILES | links | {"40/.DS_Store": ""})
    assert_refused(cli.run_failing("install", source_directory), "limit-exceeded", "10,000")


@pytest.mark.slow
def test_install_git_download_above_limit_is_refused(cli, source_directory, monkeypatch):
    monkeypatch.setattr(git_process, "DOWNLOAD_LIMIT", 1000)
    origin = Repository(source_directory, SKILL_FILES | {"x": os.urandom(5000)})
    source = origin.source.replace("file://", "file://localhost")  # so that it is not read in place
    assert_refused(cli.run_failing("install", source), "limit-exceeded", str(origin.path))


def test_install_or_remove_unmanaged_skill_is_refused_despite_force(
    environment, cli, source_factory
):
    environment.write_skill("notes", "Mine.")
    original_files = read_installed_files(environment)
    source = source_factory({"notes/SKILL.md": SKILL_TEXT})
    result = cli.run_failing("install", source, "--force")
    assert_refused(result, "not-ours", ".claude/skills/notes")
    assert_refused(cli.run_failing("remove", "notes", "--force"), "not-ours")
    assert read_installed_files(environment) == original_files
    result = cli.run_json("install", source, "--name", "renamed")
    assert get_statuses(result) == {"renamed": "installed"}


@pytest.mark.parametrize("source", [".", ".claude/skills/notes"])
def test_install_source_overlaps_destination_is_refused(
    environment, cli, source_directory, skill_directory, source
):
    cli.run_json("install", write_files(source_directory, SKILL_FILES))
    original_state = read_installed_files(environment), read_lock_file(environment)
    result = cli.run_failing("install", source, "--force")
    assert_refused(result, "invalid-source", str(skill_directory))
    assert (read_installed_files(environment), read_lock_file(environment)) == original_state


def test_install_same_name_from_other_source_requires_force(environment, cli, source_directory):
    cli.run_json("install", write_files(source_directory, SKILL_FILES))
    other_directory = write_files(environment.root / "other", make_skill_files(body="Other."))
    result = cli.run_failing("install", other_directory)
    assert_refused(result, "already-exists", str(source_directory))
    assert get_statuses(cli.run_json("install", other_directory, "--force")) == {"notes": "updated"}


def test_install_dangerous_skill_reports_findings_and_requires_allow_dangerous(cli, source_factory):
    source = source_factory(make_skill_files(body=DANGEROUS_BODY))
    result = cli.run_failing("install", source, "--force")
    assert_refused(result, "dangerous-skill", "SKILL.md:8")
    [finding] = result["error"]["findings"]
    assert {"path": "SKILL.md", "line": 8, "rule": "download-and-run"}.items() <= finding.items()
    [skill] = cli.run_json("install", source, "--allow-dangerous")["skills"]
    assert skill["findings"] == [finding]


@pytest.mark.parametrize("link_path", [".claude", ".claude/skills", "skillsd.lock"])
def test_install_untrusted_project_symlinks_destination_is_refused(
    environment, cli, source_directory, link_path
):
    target = environment.home / "elsewhere"
    write_files(environment.repo, {link_path: target})
    result = cli.run_failing("install", write_files(source_directory, SKILL_FILES))
    assert_refused(result, "unsafe-link", str(target), "skillsd trust")
    assert not target.exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("response", "code", "expected_fragment"),
    [
        ((404, {}, b""), "source-unavailable", "404"),
        (b"<!DOCTYPE html><p>", "no-skill", "/page"),
        (b"x" * ((1 << 20) + 1), "limit-exceeded", "1 MiB"),
        ((302, {"location": "/page"}, b""), "source-unavailable", "redirect"),
    ],
    ids=["not found", "html", "oversized", "redirect loop"],
)
def test_install_url_with_invalid_response_is_refused(cli, response, code, expected_fragment):
    with serve_http({"/page": response}) as (url, request_headers):
        assert_refused(cli.run_failing("install", f"{url}/page"), code, expected_fragment)
    assert len(request_headers) <= 6  # The first request and at most five redirects.


@pytest.mark.slow
def test_install_url_redirecting_to_other_http_server_is_not_followed(cli):
    with serve_http({}) as (other_url, request_headers):
        redirect = (302, {"location": f"{other_url}/SKILL.md"}, b"")
        with serve_http({"/page": redirect}) as (url, _):
            result = cli.run_failing("install", f"{url}/page")
    assert_refused(result, "source-unavailable", other_url)
    assert request_headers == []
