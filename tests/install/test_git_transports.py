"""Tests of `skillsd install` from git over authenticated HTTPS, static HTTP and SSH."""

import shutil

import pytest

from tests.support.builders import (
    Repository,
    assert_refused,
    get_statuses,
    make_skill_files,
    make_skill_text,
    read_installed_files,
    read_lock_file,
    write_files,
)
from tests.support.environment import require_program
from tests.support.registry_servers import create_git_http_handler, serve_http, write_certificate

pytestmark = pytest.mark.slow

#: Replaces `ssh`: it prints a banner, then runs git's remote command locally.
FAKE_SSH_SCRIPT = """#!/bin/sh
printf '***\\nAuthorised use only\\n***\\n' >&2
for last; do :; done
eval "git ${last#git-}"
"""


@pytest.fixture
def origin(environment):
    return Repository(environment.root / "hub/skills", make_skill_files())


@pytest.fixture
def server_address(environment, origin, monkeypatch):
    """Yield the `host:port` of an HTTPS git server for `origin` that requires a password."""
    require_program("openssl")
    certificate_path = write_certificate(environment.root / "certificate.pem")
    monkeypatch.setenv("GIT_SSL_CAINFO", str(certificate_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = create_git_http_handler(origin.path.parent, "me@example.test:hunter2")
    with serve_http(handler, certificate_path) as (url, _):
        yield url.removeprefix("https://")


def test_install_https_password_is_not_recorded_and_sync_uses_credential_helper(
    environment, cli, origin, server_address
):
    output = cli.run_text("install", f"git+https://me@example.test:hunter2@{server_address}/skills")
    assert "notes" in output and "hunter2" not in output
    entry = read_lock_file(environment)["skills"]["notes"]
    assert entry["source"] == f"git+https://{server_address}/skills"
    origin.commit_files(make_skill_files(body="Later."))
    shutil.rmtree(environment.repo / ".claude")
    assert_refused(cli.run_failing("sync"), "source-unavailable", "credential helper")
    environment.write_file("~/.gitconfig", "[credential]\nhelper = store\n")
    stored_url = f"https://me%40example.test:hunter2@{server_address}"
    environment.write_file("~/.git-credentials", f"{stored_url}\n")
    assert get_statuses(cli.run_json("sync")) == {"notes": "restored"}
    assert read_installed_files(environment) == {"notes/SKILL.md": make_skill_text()}


@pytest.mark.parametrize("userinfo", ["hunter2", "me:hunter2", "me:a@hunter2"])
def test_install_https_rejected_password_is_not_printed(cli, server_address, userinfo):
    source = f"git+https://{userinfo}@{server_address}/skills"
    output = cli.run_text("install", source, exit_code=1)
    assert server_address in output and "hunter2" not in output
    assert_refused(cli.run_failing("install", source), "source-unavailable")


def test_install_https_untrusted_certificate_is_refused(cli, server_address, monkeypatch):
    monkeypatch.delenv("GIT_SSL_CAINFO")
    result = cli.run_failing("install", f"git+https://{server_address}/skills")
    assert_refused(result, "source-unavailable", "certif")


def test_install_repository_on_static_http_server_succeeds(cli, origin):
    origin.run_git("update-server-info")
    git_directory = origin.path / ".git"
    responses = {
        f"/r.git/{path.relative_to(git_directory)}": path.read_bytes()
        for path in git_directory.rglob("*")
        if path.is_file()
    }
    responses["/r.git/info/refs?service=git-upload-pack"] = responses["/r.git/info/refs"]
    with serve_http(responses) as (url, _):
        assert get_statuses(cli.run_json("install", f"{url}/r.git")) == {"notes": "installed"}


@pytest.mark.parametrize("url_prefix", ["git+ssh://git@127.0.0.1:2222", "git@127.0.0.1:"])
def test_install_ssh_with_banner_succeeds_or_reports_git_error(
    environment, cli, origin, monkeypatch, url_prefix
):
    bin_directory = write_files(environment.root / "bin", {"ssh": FAKE_SSH_SCRIPT})
    monkeypatch.setenv("GIT_SSH", str(bin_directory / "ssh"))
    source = f"{url_prefix}{origin.path}"
    for suffix, git_error in (("@v9", "remote ref v9"), ("2", "a git repository")):
        assert_refused(cli.run_failing("install", source + suffix), "source-unavailable", git_error)
    cli.run_json("install", source)
    shutil.rmtree(environment.repo / ".claude")
    assert get_statuses(cli.run_json("sync")) == {"notes": "restored"}
