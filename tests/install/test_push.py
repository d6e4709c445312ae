"""Tests of `skillsd push`, `skillsd registry` and the installation of published skills."""

import json
import os
import shutil
from pathlib import Path

import pytest

from skillsd.registry import models, store
from tests.support.builders import (
    DANGEROUS_BODY,
    assert_refused,
    get_statuses,
    make_skill_files,
    read_files,
    read_lock_file,
    write_files,
)
from tests.support.registry_servers import serve_http, start_replica

PRIVATE_KEY = f"-----BEGIN PRIVATE KEY-----\n{'A' * 64}\n-----END PRIVATE KEY-----\n"
SKILL_FILES = make_skill_files(version=1)


def write_version(directory, version, name="notes"):
    """Write the skill `name` at `version` into `directory`, and return `directory`."""
    return write_files(directory, make_skill_files(name, f"Version {version}.", version=version))


def test_push_same_content_twice_creates_one_release(cli, source_directory):
    result = cli.run_json("push", write_version(source_directory, "1.10"))
    assert (result["name"], result["version"], result["created"]) == ("notes", "1.10", True)
    assert cli.run_json("push", source_directory) == result | {"created": False}


def test_push_default_registry_supports_install_sync_and_update(environment, cli, source_directory):
    digest = cli.run_json("push", write_version(source_directory, "1.10"))["digest"]
    [skill] = cli.run_json("install", "notes")["skills"]
    assert (skill["version"], skill["digest"]) == ("1.10", digest)
    cli.run_json("install", "notes@1.10", "--name", "pinned")
    cli.run_json("push", write_version(source_directory, "2"))
    shutil.rmtree(environment.repo / ".claude")
    assert [skill["version"] for skill in cli.run_json("sync")["skills"]] == ["1.10", "1.10"]
    assert get_statuses(cli.run_json("update")) == {"notes": "updated", "pinned": "unchanged"}


def test_registry_deprecate_and_delete_change_listing(cli, source_directory):
    for version in ("1.10", "2"):
        cli.run_json("push", write_version(source_directory, version))
    assert cli.run_json("registry", "deprecate", "notes@2")["deprecated"]
    assert [release["version"] for release in cli.run_json("registry", "list")] == ["1.10"]
    assert "2 (deprecated)" in cli.run_text("registry", "list", "notes")
    assert len(cli.run_json("registry", "delete", "notes")) == 2
    assert_refused(cli.run_failing("install", "notes"), "unknown-skill")


def test_push_digest_ignores_metadata_except_executable_bit(environment, cli, source_directory):
    files = SKILL_FILES | {"a/run": "#!/bin/sh\n"}
    digest = cli.run_json("push", write_files(source_directory, files))["digest"]
    copy_directory = write_files(environment.root / "copy", dict(reversed(files.items())))
    (copy_directory / "empty").mkdir()
    (copy_directory / "a/run").chmod(0o700)
    os.utime(copy_directory / "SKILL.md", (1, 1))
    assert cli.run_json("push", copy_directory)["digest"] == digest
    (copy_directory / "a/run").chmod(0o600)
    assert_refused(cli.run_failing("push", copy_directory), "version-exists")


def test_push_secrets_and_git_directories_are_excluded(cli, source_directory, skill_directory):
    public_files = SKILL_FILES | {".env.example": "KEY=", ".gitignore": "out/\n*.log\n"}
    private_files = {
        ".env": "KEY=1",
        "a/id_rsa": "",
        "a/tls.pem": PRIVATE_KEY,
        "b.log": "",
        "c": Path(".env"),
    }
    files_in_excluded_directories = {
        ".git/config": "",
        "a/.git": "",
        "out/x": "",
        ".aws/config": "",
    }
    write_files(source_directory, public_files | private_files | files_in_excluded_directories)
    result = cli.run_json("push", source_directory)
    assert sorted(result["left_out"]) == sorted([*private_files, "out", ".aws"])
    cli.run_json("install", "notes")
    assert read_files(skill_directory) == public_files


@pytest.mark.parametrize(
    ("files", "code", "expected_fragment"),
    [
        (make_skill_files(), "invalid-version", "version"),
        ({"SKILL.md": "Only a body."}, "invalid-name", "name"),
        (make_skill_files(body=PRIVATE_KEY, version=1), "secret-file", "private key"),
        (make_skill_files(body=DANGEROUS_BODY, version=1), "dangerous-skill", "SKILL.md:9"),
    ],
    ids=["no version", "no name", "private key", "dangerous"],
)
def test_push_invalid_skill_is_refused(cli, source_directory, files, code, expected_fragment):
    result = cli.run_failing("push", write_files(source_directory, files))
    assert_refused(result, code, expected_fragment)
    assert cli.run_json("registry", "list") == []


def test_push_working_directory_without_skill_is_refused(cli):
    assert_refused(cli.run_failing("push"), "no-skill", "SKILL.md")


def test_push_allow_dangerous_publishes_but_install_still_refuses(cli, source_directory):
    write_files(source_directory, make_skill_files(body=DANGEROUS_BODY, version=1))
    assert not cli.run_json("push", source_directory, "--allow-dangerous", "--dry-run")["created"]
    assert cli.run_json("registry", "list") == []
    assert cli.run_json("push", source_directory, "--allow-dangerous")["created"]
    assert_refused(cli.run_failing("install", "notes"), "dangerous-skill")


def test_install_name_both_directory_and_published_is_ambiguous(environment, cli):
    write_files(environment.repo / "notes", SKILL_FILES)
    assert cli.run_json("install", "notes", "--dry-run")["skills"][0]["source"] == "./notes"
    cli.run_json("push", "notes")
    result = cli.run_failing("install", "notes")
    assert_refused(result, "invalid-source", "./notes", "registry:notes")
    assert cli.run_json("install", "registry:notes")["skills"][0]["version"] == "1"


def test_registry_list_several_pages_returns_every_skill(cli, source_directory, monkeypatch):
    for module in (models, store):
        monkeypatch.setattr(module, "PAGE_SIZE", 2)
    for name in "abcde":
        cli.run_json("push", write_version(source_directory, "1", name))
    assert [release["name"] for release in cli.run_json("registry", "list")] == list("abcde")


@pytest.mark.slow
def test_push_to_server_requires_token_and_sync_works_offline(
    environment, cli, source_directory, skill_directory, database_location
):
    database_options = ["--database", database_location]
    token = cli.run_json("registry", "token", "create", "ci", "--publish", *database_options)[
        "token"
    ]
    write_version(source_directory, "1")
    with start_replica(database_location) as url:
        environment.write_config(f'[registry]\nurl = "{url}"\n')
        result = cli.run_failing("push", source_directory)
        assert_refused(result, "unauthorized", "SKILLSD_REGISTRY_TOKEN")
        environment.write_config(f'[registry]\nurl = "{url}"\ntoken = "{token}"\n')
        digest = cli.run_json("push", source_directory)["digest"]
        cli.run_json("install", "notes")
        entry = read_lock_file(environment)["skills"]["notes"]
        assert entry == {"source": "notes", "version": "1", "registry": url, "digest": digest}
        [token_record] = cli.run_json("registry", "token", "list", *database_options)
        assert (token_record["name"], token_record["access"]) == ("ci", "publish")
        cli.run_json("registry", "token", "revoke", "ci", *database_options)
        assert_refused(cli.run_failing("registry", "list"), "unauthorized")
    shutil.rmtree(environment.repo / ".claude")
    assert url in cli.run_text("sync")  # Only the outage warning names the registry.
    assert read_files(skill_directory) == read_files(source_directory)
    assert_refused(cli.run_failing("update"), "registry-unavailable")
    result = cli.run_failing("push", write_version(source_directory, "2"))
    assert_refused(result, "registry-unavailable")


def test_push_backup_copies_of_credential_files_are_excluded(cli, source_directory):
    copies = [".env copy", ".env - Copy (2)", "Copy of .env", "#.env#", ".npmrc~", "prod.env.bak"]
    copies += ["credentials (1).json", "credentials 2.json", "a/.credentials.json.swp"]
    public_files = SKILL_FILES | {"notes copy.md": "", "C#": "", "step 2.old": ""}
    write_files(source_directory, public_files | dict.fromkeys(copies, "KEY=1"))
    assert cli.run_json("push", source_directory)["files"] == sorted(public_files)


def test_push_nested_gitignore_overrides_parent(cli, source_directory):
    ignore_files = {".gitignore": "*.log\n", "a/.gitignore": "/local.json\ncache/\n!keep.log\n"}
    public_files = dict.fromkeys(["local.json", "a/b/local.json", "a/keep.log"], "")
    public_files |= ignore_files | SKILL_FILES
    ignored_files = dict.fromkeys(["a/local.json", "a/b/cache/x", "a/other.log"], "")
    write_files(source_directory, public_files | ignored_files)
    assert cli.run_json("push", source_directory)["files"] == sorted(public_files)


@pytest.mark.slow
def test_push_registry_url_without_scheme_is_not_treated_as_file(
    environment, cli, source_directory
):
    write_files(source_directory, SKILL_FILES)
    with serve_http({}) as (url, request_headers):
        port = url.rpartition(":")[2]
        result = cli.run_failing("push", source_directory, "--registry", f"localhost:{port}")
    assert_refused(result, "invalid-settings", "https://")
    assert request_headers == []
    environment.write_config('[registry]\nurl = "skills.example.test/team"\n')
    result = cli.run_failing("push", source_directory, "--dry-run")
    assert_refused(result, "invalid-settings", "https://")
    assert os.listdir(environment.repo) == [".git"]
    assert cli.run_json("push", source_directory, "--registry", "team.sqlite")["created"]


@pytest.mark.slow
@pytest.mark.parametrize("command", ["install", "update"])
def test_install_or_update_same_name_from_other_registry_requires_force(
    environment, cli, source_directory, command
):
    cli.run_json("push", write_version(source_directory, "1"))
    cli.run_json("install", "notes")
    other_database = str(environment.root / "other.sqlite")
    cli.run_json("push", write_version(source_directory, "7"), "--registry", other_database)
    with start_replica(other_database, "--anonymous-read") as url:
        environment.write_config(f'[registry]\nurl = "{url}"\n')
        assert_refused(cli.run_failing(command, "notes"), "already-exists", "--force")
        assert get_statuses(cli.run_json(command, "notes", "--force")) == {"notes": "updated"}


def test_push_enclosing_repository_ignore_rules_apply(environment, cli):
    environment.write_file(".gitignore", "*.local.json\n/build\n")
    environment.write_file("~/.config/git/ignore", ".idea/\n")
    public_files = SKILL_FILES | {"build/a.md": ""}
    ignored_files = dict.fromkeys(["db.local.json", ".idea/x", ".hg/store", ".SKILL.md.swp"], "")
    directory = write_files(environment.repo / "skills/notes", public_files | ignored_files)
    assert cli.run_json("push", directory, "--dry-run")["files"] == sorted(public_files)
    public_files[".gitignore"] = "b\n"
    ignored_directory = write_files(environment.repo / "build/notes", public_files | {"b": ""})
    assert cli.run_json("push", ignored_directory, "--dry-run")["files"] == sorted(public_files)


def test_push_tracked_file_matching_ignore_rule_is_included(environment, cli, skill_directory):
    environment.write_file(".gitignore", "lib/\n*.json\n")
    tracked_files = SKILL_FILES | {"lib/a/b.py": "", "schema.json": ""}
    directory = write_files(environment.repo / "skills/notes", tracked_files)
    environment.run_git("add", "--force", "skills")
    write_files(directory, {"lib/a/local.py": "", "local.json": ""})
    marker = environment.root / "executed"
    environment.run_git("config", "core.fsmonitor", f"touch {marker} #")
    assert cli.run_json("push", directory, "--dry-run")["files"] == sorted(tracked_files)
    cli.run_json("install", directory)
    assert read_files(skill_directory) == tracked_files
    assert not marker.exists()


def test_push_access_token_in_file_is_refused_without_printing_it(cli, source_directory):
    token = "skillsd_" + "Qw7" * 14
    files = make_skill_files(body=f"Set ghp_{'X' * 36}.", version=1) | {"a.py": f"\nT = '{token}'"}
    result = cli.run_failing("push", write_files(source_directory, files))
    assert_refused(result, "dangerous-skill", "a.py:2")
    assert [finding["rule"] for finding in result["error"]["findings"]] == ["access-token"]
    assert token not in json.dumps(result)
    assert cli.run_json("push", source_directory, "--allow-dangerous")["created"]


@pytest.mark.slow
def test_push_password_in_registry_url_is_refused_without_printing_it(cli, source_directory):
    write_files(source_directory, SKILL_FILES)
    with serve_http({}) as (url, request_headers):
        registry_url = url.replace("http://", "https://me:hunter2@")
        result = cli.run_failing("push", source_directory, "--registry", registry_url, "--dry-run")
    assert_refused(result, "invalid-settings")
    assert "hunter2" not in json.dumps(result) and request_headers == []


def test_push_unescaped_password_in_database_url_is_refused_without_printing_it(
    environment, cli, source_directory
):
    database_url = f"postgresql://me:a@hunter2@/x?host={environment.root}"
    write_files(source_directory, SKILL_FILES)
    result = cli.run_failing("push", source_directory, "--registry", database_url)
    assert_refused(result, "invalid-settings")
    assert "hunter2" not in json.dumps(result)


def test_push_failed_upload_still_reports_omitted_files(environment, source_directory):
    environment.create_host().push(write_version(source_directory, "1"))
    write_files(source_directory, {"extra.md": "Changed.", ".env": "KEY=value"})
    result = environment.run_cli("push", str(source_directory))
    assert result.returncode == 1
    assert ".env" in result.stderr
