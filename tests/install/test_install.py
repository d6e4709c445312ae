"""Tests of `skillsd install` from git repositories, directories and URLs."""

import os
import sys
from pathlib import Path

import pytest

from skillsd.bundle.files import BundleFile, compute_digest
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

SEARCH_ORDER = ["skills", ".claude/skills", ".agents/skills", ".cursor/skills"]


def list_names_and_scopes(environment):
    return [(skill.name, skill.scope) for skill in environment.create_host().skills()]


def test_install_valid_source_writes_exact_bytes_and_modes(
    environment, cli, source_factory, skill_directory
):
    files = make_skill_files() | {"bin/run": "#!/bin/sh\r\necho hi\r\n", "réf/a b.md": "A"}
    [skill] = cli.run_json("install", source_factory(files))["skills"]
    assert (skill["status"], skill["path"]) == ("installed", str(skill_directory))
    expected = {f"notes/{path}": text for path, text in files.items()}
    assert read_installed_files(environment) == expected
    assert os.access(skill_directory / "bin/run", os.X_OK)
    assert not os.access(skill_directory / "SKILL.md", os.X_OK)
    assert list_names_and_scopes(environment) == [("notes", "project")]


@pytest.mark.slow
def test_install_git_tag_records_source_commit_and_digest(environment, source_directory):
    origin = Repository(source_directory, {"skills/notes/SKILL.md": make_skill_text()})
    origin.run_git("tag", "--annotate", "--message=v1", "v1")
    origin.commit_files({"skills/notes/SKILL.md": make_skill_text(body="Later.")})
    subdirectory = write_files(environment.repo / "src/package", {})
    result = environment.run_cli("install", f"{origin.source}@v1", cwd=subdirectory)
    assert result.returncode == 0, result.stderr
    # Without a terminal, progress is one line for the fetch and one for the scan.
    fetch_line, _ = result.stderr.splitlines()
    assert f"file://{origin.path}" in fetch_line
    expected_entry = {
        "source": f"{origin.source}@v1#skills/notes",
        "commit": origin.first_commit,
        "digest": compute_digest({"SKILL.md": BundleFile(make_skill_text().encode())}),
    }
    assert read_lock_file(environment) == {"version": 1, "skills": {"notes": expected_entry}}


@pytest.mark.slow
@pytest.mark.parametrize("ref_template", ["feature/x", "{commit}", "{commit:.8}"])
def test_install_git_branch_or_commit_fetches_that_revision(
    environment, cli, source_directory, ref_template
):
    origin = Repository(source_directory, make_skill_files())
    origin.run_git("branch", "feature/x")
    origin.commit_files(make_skill_files(body="Later."))
    ref = ref_template.format(commit=origin.first_commit)
    [skill] = cli.run_json("install", f"{origin.source}@{ref}")["skills"]
    assert skill["commit"] == origin.first_commit
    assert read_installed_files(environment) == {"notes/SKILL.md": make_skill_text()}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("suffix", "code", "expected_fragments"),
    [
        ("@absent", "source-unavailable", ["absent"]),
        ("#v1", "no-skill", ["v1", "@"]),
        ("-absent", "source-unavailable", ["source-absent"]),
    ],
    ids=["ref", "subpath", "repository"],
)
def test_install_git_target_missing_names_it(
    cli, source_directory, suffix, code, expected_fragments
):
    origin = Repository(source_directory, make_skill_files())
    assert_refused(cli.run_failing("install", origin.source + suffix), code, *expected_fragments)


@pytest.mark.slow
def test_install_github_shorthand_applies_user_git_config(environment, cli):
    Repository(environment.root / "hub/acme/tools.git", {"a/notes/SKILL.md": make_skill_text()})
    environment.write_file(
        "~/.gitconfig", f'[url "file://{environment.root}/hub/"]\ninsteadOf = https://github.com/'
    )
    cli.run_json("install", "git:acme/tools/a@main")
    assert read_lock_file(environment)["skills"]["notes"]["source"] == "git:acme/tools/a/notes@main"


@pytest.mark.slow
def test_install_git_hooks_and_filters_configured_runs_none(
    environment, cli, source_directory, monkeypatch
):
    marker = environment.root / "executed"
    text = make_skill_text(body=f"$Id$ !`touch {marker}`")
    files = {"SKILL.md": text, ".gitattributes": "* filter=mark ident eol=crlf\n"}
    origin = Repository(source_directory, files)
    hooks = dict.fromkeys(["post-checkout", "reference-transaction"], f"#!/bin/sh\ntouch {marker}")
    hooks_directory = write_files(environment.root / "hooks", hooks)
    environment.write_file(
        "~/.gitconfig",
        f'[filter "mark"]\nsmudge = touch {marker}\n'
        f"[core]\nautocrlf = true\nhooksPath = {hooks_directory}\n",
    )
    monkeypatch.setenv("GIT_DIR", str(environment.repo / ".git"))
    cli.run_json("install", origin.source)
    assert read_installed_files(environment)["notes/SKILL.md"] == text
    assert not marker.exists()
    assert not (environment.repo / ".git/FETCH_HEAD").exists()


@pytest.mark.parametrize("preferred_index", range(3))
def test_install_copies_in_several_directories_follows_search_order(
    environment, cli, source_factory, preferred_index
):
    directories = SEARCH_ORDER[preferred_index:]
    files = {f"{path}/notes/SKILL.md": make_skill_text(body=path) for path in directories}
    cli.run_json("install", source_factory(files))
    expected_text = make_skill_text(body=directories[0])
    assert read_installed_files(environment) == {"notes/SKILL.md": expected_text}


def test_install_symlinks_to_skill_are_skipped_in_search(cli, source_factory):
    files = {
        "src/SKILL.md": make_skill_text(),
        "skills/notes/SKILL.md": Path("../../src/SKILL.md"),
        ".claude/skills/x": Path("../../src"),
    }
    assert get_statuses(cli.run_json("install", source_factory(files))) == {"notes": "installed"}


def test_install_several_skills_without_all_lists_each_source(environment, cli, source_factory):
    source = source_factory(
        {"skills/a/SKILL.md": make_skill_text("a"), "more/x/b/skill.md": make_skill_text("b")}
    )
    result = cli.run_failing("install", source)
    sources = result["error"]["sources"]
    assert_refused(result, "several-skills", *sources)
    assert (len(sources), read_installed_files(environment)) == (2, {})
    assert get_statuses(cli.run_json("install", sources[0])) == {"b": "installed"}
    statuses = get_statuses(cli.run_json("install", source, "--all"))
    assert statuses == {"a": "installed", "b": "unchanged"}


def test_install_all_some_refused_installs_others(environment, cli, source_factory):
    files = {
        "a/SKILL.md": make_skill_text("a"),
        "b/SKILL.md": make_skill_text("b", DANGEROUS_BODY),
        "copy/SKILL.md": make_skill_text("a"),
    }
    result = cli.run_failing("install", source_factory(files), "--all")
    assert get_statuses(result) == {"a": "installed", "b": "refused"}
    assert_refused(result, "dangerous-skill")
    assert list(read_installed_files(environment)) == ["a/SKILL.md"]


def test_install_symlinks_inside_skill_become_copies(environment, cli, source_factory):
    files = {"docs/a.md": "A", "b.md": Path("more/a.md"), "more": Path("docs")}
    cli.run_json("install", source_factory(make_skill_files() | files))
    copies = dict.fromkeys(["notes/b.md", "notes/docs/a.md", "notes/more/a.md"], "A")
    assert read_installed_files(environment) == {"notes/SKILL.md": make_skill_text()} | copies
    assert not any(path.is_symlink() for path in (environment.repo / ".claude").rglob("*"))


def test_install_text_only_drops_scripts_before_scan_and_persists(environment, cli, source_factory):
    files = make_skill_files() | {"a.md": "A", "a.sh": "rm -rf ~", "b.png": b"\x89PNG"}
    [skill] = cli.run_json("install", source_factory(files), "--text-only")["skills"]
    assert sorted(skill["left_out"]) == ["a.sh", "b.png"]
    assert get_statuses(cli.run_json("update")) == {"notes": "unchanged"}
    assert sorted(read_installed_files(environment)) == ["notes/SKILL.md", "notes/a.md"]


def test_install_source_changed_since_dry_run_fails_digest_check(
    environment, cli, source_directory
):
    write_files(source_directory, make_skill_files())
    digest = cli.run_json("install", source_directory, "--dry-run")["skills"][0]["digest"]
    write_files(source_directory, {"late.md": ""})
    result = cli.run_failing("install", source_directory, "--digest", digest)
    assert_refused(result, "digest-mismatch", digest)
    assert os.listdir(environment.repo) == [".git"]


def test_install_global_uses_personal_scope(environment, cli, source_directory):
    cli.run_json("install", write_files(source_directory, make_skill_files()), "--global")
    assert list_names_and_scopes(environment) == [("notes", "personal")]
    assert_refused(cli.run_failing("remove", "notes"), "unknown-skill", "--global")
    assert get_statuses(cli.run_json("remove", "notes", "--global")) == {"notes": "removed"}
    assert (os.listdir(environment.repo), list_names_and_scopes(environment)) == ([".git"], [])


@pytest.mark.parametrize("name", ["../../up", "'a b/c'", "Notes & More", "''"])
def test_install_invalid_name_field_uses_source_directory_name(cli, source_directory, name):
    write_files(source_directory, make_skill_files(name))
    assert get_statuses(cli.run_json("install", source_directory)) == {"source": "installed"}


def test_install_name_option_with_path_is_refused(cli, source_directory):
    write_files(source_directory, make_skill_files())
    result = cli.run_failing("install", source_directory, "--name", "../up")
    assert_refused(result, "invalid-name", "../up")


@pytest.mark.slow
def test_install_url_with_redirect_writes_exact_bytes(cli, skill_directory):
    content = b"\xef\xbb\xbf---\r\ndescription: Notes\r\n---\r\nGo.\r\n"
    responses = {"/notes/SKILL.md": (302, {"location": "/raw"}, b""), "/raw": content}
    with serve_http(responses) as (url, _):
        result = cli.run_json("install", f"{url}/notes/SKILL.md")
    assert get_statuses(result) == {"notes": "installed"}
    assert (skill_directory / "SKILL.md").read_bytes() == content


@pytest.mark.slow
def test_install_lfs_pointer_and_submodule_are_excluded_and_listed(
    environment, cli, source_directory
):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n"
    origin = Repository(source_directory, make_skill_files() | {"form.docx": pointer})
    origin.run_git("update-index", "--add", "--cacheinfo", f"160000,{origin.first_commit},lib")
    origin.run_git("commit", "--message=Submodule")
    [skill] = cli.run_json("install", origin.source)["skills"]
    reasons = skill["left_out"]
    assert sorted(reasons) == ["form.docx", "lib"]
    assert "LFS" in reasons["form.docx"] and "submodule" in reasons["lib"]
    origin.commit_files({"SKILL.md": pointer})
    assert_refused(cli.run_failing("update"), "invalid-skill", "LFS")
    assert read_installed_files(environment) == {"notes/SKILL.md": make_skill_text()}


def test_install_name_differing_in_case_or_normalization_is_refused(environment, cli):
    directory = write_files(environment.root / "cafe\u0301", make_skill_files("''"))
    assert get_statuses(cli.run_json("install", directory)) == {"café": "installed"}
    result = cli.run_failing("install", directory, "--name", "CAFÉ")
    assert_refused(result, "already-exists", "CAFÉ", "café")


@pytest.mark.slow
def test_first_install_imports_no_module_for_locks_or_updates(environment, source_directory):
    write_files(source_directory, make_skill_files("tea"))
    result = environment.run_cli(
        "install", str(source_directory), env={"PYTHONPROFILEIMPORTTIME": "1"}
    )
    modules = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "skillsd.install.transaction" in modules
    assert not modules & {"skillsd.install.mirrors", "skillsd.install.local_changes"}
    assert "filelock" not in modules or sys.platform == "win32"
