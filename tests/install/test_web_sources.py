"""Tests of `skillsd install` from `.well-known` indexes, and of the files linked from a URL."""

import json
from hashlib import sha256

import pytest

from tests.support.builders import (
    assert_refused,
    get_statuses,
    make_skill_text,
    read_installed_files,
    read_lock_file,
    simulate_fresh_clone,
)
from tests.support.registry_servers import serve_http
from tests.support.source_builders import build_tar, build_zip

pytestmark = pytest.mark.slow

INDEX_PATH = "/.well-known/agent-skills/index.json"
SCHEMA_URI = "https://schemas.agentskills.io/discovery/0.2.0/schema.json"


def make_entry(name, entry_type, url, data):
    digest = f"sha256:{sha256(data).hexdigest()}"
    return {"name": name, "type": entry_type, "description": name, "url": url, "digest": digest}


def encode_index(*entries, schema=SCHEMA_URI):
    return json.dumps({"$schema": schema, "skills": entries}).encode()


def test_install_site_with_index_verifies_each_entry(environment, cli):
    text, data = make_skill_text("a").encode(), build_tar({"SKILL.md": make_skill_text("b")})
    responses = {
        INDEX_PATH: encode_index(
            make_entry("a", "skill-md", "a/SKILL.md", text),
            make_entry("b", "archive", "/files/b", data),
            make_entry("c", "oci", "/c", b""),
        ),
        "/.well-known/agent-skills/a/SKILL.md": text,
        "/files/b": data,
    }
    with serve_http(responses) as (url, _):
        result = cli.run_json("install", url, "--all")
        assert get_statuses(result) == {"a": "installed", "b": "installed"}
        assert "oci" in result["skipped"][0]["skip_reason"]
        assert read_lock_file(environment)["skills"]["b"]["source"] == f"{url}{INDEX_PATH}#b"
        simulate_fresh_clone(environment)
        assert get_statuses(cli.run_json("sync")) == {"a": "restored", "b": "restored"}
        responses["/files/b"] = build_tar({"SKILL.md": make_skill_text("b", "Changed.")})
        assert_refused(cli.run_failing("update"), "digest-mismatch", "/files/b")


def test_install_site_with_first_version_index_takes_listed_files(environment, cli):
    index = {"skills": [{"name": "a", "description": "A", "files": ["SKILL.md", "x/y.md"]}]}
    files = {"index.json": json.dumps(index), "a/SKILL.md": make_skill_text("a"), "a/x/y.md": "Y"}
    responses = {f"/docs/.well-known/skills/{path}": text.encode() for path, text in files.items()}
    with serve_http(responses | {"/docs": b"<!doctype html>"}) as (url, _):
        cli.run_json("install", f"{url}/docs")
    assert sorted(read_installed_files(environment)) == ["a/SKILL.md", "a/x/y.md"]


@pytest.mark.parametrize(
    ("index", "code"),
    [
        (encode_index(schema="https://example.test/9"), "newer-format"),
        (b'{"skills": 1}', "invalid-source"),
        (encode_index(), "no-skill"),
        (encode_index(make_entry("../a", "skill-md", "a", b"")), "no-skill"),
        (b'{"skills": [{"name": "a", "files": ["SKILL.md", "../b"]}]}', "unsafe-path"),
    ],
    ids=["schema", "shape", "empty", "name", "path"],
)
def test_install_invalid_index_is_refused(cli, index, code):
    with serve_http({INDEX_PATH: index}) as (url, _):
        assert_refused(cli.run_failing("install", url), code)


def test_install_index_entry_on_other_http_server_is_not_requested(cli):
    with serve_http({}) as (other_url, request_headers):
        index = encode_index(make_entry("a", "skill-md", f"{other_url}/a", b""))
        with serve_http({INDEX_PATH: index}) as (url, _):
            assert_refused(cli.run_failing("install", url), "source-unavailable", other_url)
    assert request_headers == []


def test_install_archive_url_without_suffix_is_recognized_by_content(cli):
    with serve_http({"/download": build_zip({"a/SKILL.md": make_skill_text("a")})}) as (url, _):
        assert get_statuses(cli.run_json("install", f"{url}/download")) == {"a": "installed"}


def test_install_skill_file_url_fetches_linked_files_or_warns(environment, cli):
    body = "Read [x](references/x.md#top), `scripts/absent.py` and [b](../b/SKILL.md)."
    responses = {
        "/a/SKILL.md": make_skill_text("a", body).encode(),
        "/a/references/x.md": b"See [y](y.md).",
        "/a/references/y.md": b"Y",
    }
    with serve_http(responses) as (url, _):
        output = cli.run_text("install", f"{url}/a/SKILL.md")
        responses["/a/references/y.md"] = (503, {}, b"")
        assert_refused(cli.run_failing("update"), "source-unavailable", "503")
    expected_paths = ["a/SKILL.md", "a/references/x.md", "a/references/y.md"]
    assert sorted(read_installed_files(environment)) == expected_paths
    assert all(text in output for text in ("warning:", "scripts/absent.py", "../b/SKILL.md"))
