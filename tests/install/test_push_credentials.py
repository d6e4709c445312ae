"""Tests that `skillsd push` rejects or excludes credentials, and that older bundles still load."""

import json
import shutil
from pathlib import Path

import pytest

from skillsd.bundle.files import BundleFile, compute_digest
from skillsd.install.sources import file_selection
from skillsd.registry import validation
from tests.support.builders import (
    DANGEROUS_BODY,
    assert_refused,
    get_statuses,
    make_skill_files,
    read_files,
    write_files,
)
from tests.support.credential_samples import CREDENTIALS, PLACEHOLDERS

SKILL_FILES = make_skill_files(version=1)
#: The first release published these, and copied them from a local directory.
FIRST_RELEASE_FILES = SKILL_FILES | {"api_key.txt": "a", "node_modules/a.js": "b", "c.log": "c"}


def build_bundle(files):
    return {path: BundleFile(text.encode()) for path, text in files.items()}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_push_credentials_in_files_refuses_naming_each_without_value(
    cli, source_directory, encoding
):
    files = {
        f"{kind}.md": f"\n{template.format(secret)}".encode(encoding)
        for kind, (template, secret) in CREDENTIALS.items()
    }
    result = cli.run_failing("push", write_files(source_directory, SKILL_FILES | files))
    assert_refused(result, "dangerous-skill", *(f"{path}:2" for path in files))
    assert not [secret for _, secret in CREDENTIALS.values() if secret in json.dumps(result)]
    assert cli.run_json("registry", "list") == []


def test_push_credential_in_scan_excerpt_is_not_printed(cli, source_directory):
    _, token = CREDENTIALS["github"]
    body = DANGEROUS_BODY.replace("curl", f"curl -u {token}")
    write_files(source_directory, make_skill_files(body=body, version=1))
    result = cli.run_failing("push", source_directory)
    assert len(result["error"]["findings"]) == 2 and token not in json.dumps(result)


def test_push_placeholders_and_source_files_are_published(cli, source_directory):
    paths = ["secrets.py", "token/lexer.go", "env/settings.md", "ca.pem", ".env.sample"]
    paths += [".mcp.json", "assets/settings.json", "env.sh"]
    files = SKILL_FILES | dict.fromkeys(paths, "\n".join(PLACEHOLDERS))
    assert cli.run_json("push", write_files(source_directory, files))["files"] == sorted(files)


@pytest.mark.parametrize(
    ("path", "excluded_path"),
    [
        *((path, path) for path in ("api_key.txt", ".token", "cookies.json", ".claude.json")),
        (".secrets.sh", ".secrets.sh"),
        (".codex/auth.json", ".codex/auth.json"),
        ("node_modules/a/index.js", "node_modules"),
        ("scripts/.venv/lib/a.py", "scripts/.venv"),
        ("python-env/pyvenv.cfg", "python-env"),
    ],
)
def test_push_private_path_is_excluded_and_named(cli, source_directory, path, excluded_path):
    result = cli.run_json("push", write_files(source_directory, SKILL_FILES | {path: "value"}))
    assert (result["files"], list(result["left_out"])) == (["SKILL.md"], [excluded_path])


def test_push_link_into_private_directory_is_excluded(cli, source_directory):
    files = SKILL_FILES | {".kube/staging": "value", "cluster": Path(".kube/staging")}
    assert cli.run_json("push", write_files(source_directory, files))["files"] == ["SKILL.md"]


def test_push_skill_directory_ignored_applies_other_project_rules(environment, cli):
    environment.write_file(".gitignore", ".claude/\n*.local.json\n")
    files = SKILL_FILES | {"db.local.json": "", "a.md": ""}
    result = cli.run_json("push", write_files(environment.repo / ".claude/skills/notes", files))
    assert result["files"] == ["SKILL.md", "a.md"]


def test_sync_directory_locked_by_first_release_restores_same_digest(environment, cli):
    write_files(environment.repo / "vendor/notes", FIRST_RELEASE_FILES | {".env": "KEY=1"})
    environment.write_file(".gitignore", "vendor/\n*.log\n")
    entry = {
        "source": "./vendor/notes",
        "digest": compute_digest(build_bundle(FIRST_RELEASE_FILES)),
    }
    environment.write_file("skillsd.lock", {"version": 1, "skills": {"notes": entry}})
    assert get_statuses(cli.run_json("sync")) == {"notes": "restored"}
    assert read_files(environment.repo / ".claude/skills/notes") == FIRST_RELEASE_FILES


def test_install_bundle_stored_by_first_release_succeeds(
    environment, cli, source_directory, monkeypatch
):
    with monkeypatch.context() as patch:
        for module in (validation, file_selection):
            patch.setattr(module, "get_file_exclusion", lambda path: None)
        files = SKILL_FILES | {"api_key.txt": CREDENTIALS["github"][1]}
        cli.run_json("push", write_files(source_directory, files), "--allow-dangerous")
    cli.run_json("install", "notes")
    shutil.rmtree(environment.repo / ".claude")
    assert get_statuses(cli.run_json("sync")) == {"notes": "restored"}
    assert read_files(environment.repo / ".claude/skills/notes") == files
