"""Each type of source in a marketplace entry, on local repositories and loopback servers."""

import hashlib
import json
import os
import shutil
from pathlib import Path

import pytest

from tests.support.builders import (
    Repository,
    assert_refused,
    read_files,
    read_lock_bytes,
    read_lock_file,
    simulate_fresh_clone,
    write_files,
)
from tests.support.environment import require_program
from tests.support.plugin_builders import (
    INSTALL_DIRECTORY,
    make_marketplace_files,
    make_plugin_files,
)
from tests.support.registry_servers import serve_http


def write_marketplace(environment, source, **fields):
    entry = {"name": "kit", "source": source, **fields}
    return write_files(environment.root / "shop", make_marketplace_files(entry))


def make_archive(environment, archive_format, files):
    directory = write_files(environment.root / "archive/package", files)
    path = shutil.make_archive(str(environment.root / "packed"), archive_format, directory.parent)
    return Path(path).read_bytes()


def assert_sync_restores(environment, cli):
    expected_files = read_files(environment.repo / INSTALL_DIRECTORY)
    assert "kit/skills/plan/SKILL.md" in expected_files
    simulate_fresh_clone(environment)
    cli.run_json("sync")
    assert read_files(environment.repo / INSTALL_DIRECTORY) == expected_files


@pytest.mark.parametrize("source_type", ["github", "url", "git-subdir"])
def test_git_source_is_pinned_at_its_own_commit(environment, cli, source_type):
    subdirectory = "tools/kit" if source_type == "git-subdir" else ""
    files = make_plugin_files(under=subdirectory)
    repository = Repository(environment.root / "acme/kit.git", files)
    # Redirects GitHub to the scratch directory, so that no request leaves the machine.
    rewrite = f'[url "file://{environment.root}/"]\n  insteadOf = https://github.com/\n'
    environment.write_file("~/.gitconfig", rewrite)
    fields = {
        "github": {"repo": "acme/kit", "ref": "main"},
        "url": {"url": f"file://{repository.path}"},
        "git-subdir": {"url": f"file://{repository.path}", "path": subdirectory},
    }[source_type]
    shop = write_marketplace(environment, {"source": source_type, **fields})
    cli.run_json("plugin", "install", shop, "--yes")
    commit = repository.commit_files(make_plugin_files(under=subdirectory, version="2.0.0"))
    hidden_shop = shop.rename(environment.root / "hidden")
    assert_sync_restores(environment, cli)
    hidden_shop.rename(shop)
    cli.run_json("update")
    assert read_lock_file(environment)["plugins"]["kit"]["plugin"]["revision"] == commit
    pinned_fields = {"source": source_type, **fields, "sha": repository.first_commit}
    write_marketplace(environment, pinned_fields)
    assert "version" not in cli.run_json("update")["skills"][0]


def test_archive_source_is_verified_and_its_headers_stay_out_of_the_lock_file(environment, cli):
    data = make_archive(environment, "zip", make_plugin_files())
    with serve_http({"/kit.zip": data}) as (url, requests):
        source = {"source": "archive", "url": f"{url}/kit.zip", "sha256": "0" * 64}
        shop = write_marketplace(environment, source)
        assert_refused(cli.run_failing("plugin", "install", shop, "--yes"), "digest-mismatch")
        source["sha256"] = hashlib.sha256(data).hexdigest().upper()
        write_marketplace(environment, source, headers={"X-Team": "blue-team"})
        cli.run_json("plugin", "install", shop, "--yes")
        assert_sync_restores(environment, cli)
        assert [headers["X-Team"] for headers in requests] == [None, "blue-team", "blue-team"]
        assert b"blue-team" not in read_lock_bytes(environment)
        write_marketplace(environment, source, headersHelper="""echo '{"X-Team": "red"}'""")
        arguments = ("plugin", "install", shop, "kit", "--yes")
        assert_refused(cli.run_failing(*arguments), "permission-denied", "--run-source-command")
        cli.run_json(*arguments, "--run-source-command")
        assert requests[-1]["X-Team"] == "red"


def test_archive_and_marketplace_url_are_sources(environment, cli):
    responses = {"/kit.zip": make_archive(environment, "zip", make_plugin_files())}
    with serve_http(responses) as (url, _):
        entries = [
            {"name": "kit", "source": {"source": "archive", "url": f"{url}/kit.zip"}},
            {"name": "relative", "source": "./relative"},
            {"name": "local", "source": {"source": "url", "url": f"file://{environment.repo}"}},
        ]
        responses["/marketplace.json"] = json.dumps({"name": "shop", "plugins": entries}).encode()
        result = cli.run_failing("plugin", "install", f"{url}/marketplace.json", "--all", "--yes")
        assert_refused(result, "invalid-source", "needs the marketplace's files", "only its own")
        assert_sync_restores(environment, cli)
        for source in (f"{url}/kit.zip", environment.root / "packed.zip"):
            cli.run_json("plugin", "remove", "kit")
            cli.run_json("plugin", "install", source, "--yes")
            assert_sync_restores(environment, cli)


@pytest.mark.slow
def test_npm_source_is_packed_without_running_scripts(environment, cli, monkeypatch):
    require_program("npm")
    marker = environment.root / "ran"
    scripts = dict.fromkeys(("prepare", "prepack", "postinstall"), f"touch {marker}")
    package = {"name": "@acme/kit", "version": "2.1.0", "scripts": scripts}
    files = make_plugin_files(files={"package.json": json.dumps(package)})
    directory = write_files(environment.root / "npm/package", files)
    tarball = shutil.make_archive(str(directory), "gztar", directory.parent, "package")
    responses = {"/kit.tgz": (environment.root / tarball).read_bytes()}
    with serve_http(responses) as (url, _):
        monkeypatch.setenv("npm_config_registry", url)
        monkeypatch.setenv("npm_config_update_notifier", "false")
        versions = {"2.1.0": package | {"dist": {"tarball": f"{url}/kit.tgz"}}}
        document = json.dumps({"name": "@acme/kit", "dist-tags": {}, "versions": versions})
        responses["/@acme%2fkit"] = responses["/@acme%2Fkit"] = document.encode()
        source = {"source": "npm", "package": "@acme/kit", "version": "^2.0.0", "registry": url}
        cli.run_json("plugin", "install", write_marketplace(environment, source), "--yes")
        assert read_lock_file(environment)["plugins"]["kit"]["plugin"]["revision"] == "2.1.0"
        assert_sync_restores(environment, cli)
    assert not marker.exists()


@pytest.mark.parametrize(
    "fields",
    [
        {"source": "npm", "package": "../kit"},
        {"source": "npm", "package": 5, "registry": "http://127.0.0.1:1"},
        {"source": "npm", "package": "kit", "version": "file:../kit"},
        {"source": "npm", "package": "kit@npm:other"},
        {"source": "url", "url": "ext::sh -c true"},
        {"source": "url", "url": "file:///absent", "ref": "--upload-pack=true"},
        {"source": "github"},
        {"source": "archive", "url": 5},
        {"source": "command", "command": "true", "timeout": 0},
    ],
)
def test_invalid_entry_source_is_refused_before_any_fetch(environment, cli, fields):
    shop = write_marketplace(environment, fields)
    assert_refused(cli.run_failing("plugin", "install", shop, "--yes"), "invalid-source")


def test_command_source_runs_only_when_named_and_allowed(environment, cli):
    marker = environment.root / "ran"
    directory = write_files(environment.root / "generated", make_plugin_files())
    command = f"touch {marker}; echo {directory}"
    shop = write_marketplace(environment, {"source": "command", "command": command})
    for arguments in (["kit"], ["--all", "--run-source-command"]):
        result = cli.run_failing("plugin", "install", shop, "--yes", "--global", *arguments)
        assert_refused(result, "permission-denied", command)
    assert not marker.exists()
    arguments = ("plugin", "install", shop, "kit", "--yes", "--global", "--run-source-command")
    (report,) = cli.run_json(*arguments)["plugins"]
    marker.unlink()
    cli.run_json("update", "--global")
    environment.write_layer("managed", {"disableCommandPluginSources": True})
    assert_refused(cli.run_failing(*arguments), "permission-denied", "disableCommandPluginSources")
    assert not cli.run_json("plugin", "list")[0]["enabled"]
    environment.write_layer("managed", {})
    shutil.rmtree(report["path"])
    assert_refused(cli.run_failing("sync", "--global"), "permission-denied", command)
    assert not marker.exists()


def test_mcp_bundle_is_unpacked_shown_and_loaded(environment, cli):
    config = {"command": "server/run", "args": ["${__dirname}${/}data", "${user_config.key}"]}
    manifest = {"name": "db", "server": {"mcp_config": config}, "user_config": {"key": {}}}
    files = {"manifest.json": json.dumps(manifest), "server/run": "#!/bin/sh"}
    bundle_files = {"db.mcpb": make_archive(environment, "zip", files)}
    source = write_files(
        environment.root / "kit", make_plugin_files(files=bundle_files, mcpServers="./db.mcpb")
    )
    assert "MCP server db" in cli.run_text("plugin", "install", source, "--yes")
    assert_sync_restores(environment, cli)
    plugins = environment.create_host().workspace.get_snapshot().catalog.search_paths.plugins
    (server,) = plugins.components[0].mcp_servers
    assert os.access(server.config["command"], os.X_OK)
    assert server.config["args"] == [f"{server.config['cwd']}/data", "${user_config.key}"]
    assert list(plugins.components[0].options) == ["key"]
