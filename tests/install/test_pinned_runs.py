"""Tests that `open_pinned_run` pins and replays the registry versions of a run's skills."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import sqlalchemy as sql

from skillsd.bundle.names import SkillReference
from skillsd.errors import SkillsdError
from skillsd.install import install_state
from skillsd.install.pinned_runs import open_pinned_run
from skillsd.registry.server import create_app
from skillsd.registry.store import RegistryStore
from skillsd.registry.tokens import create_token
from skillsd.system.directories import get_data_directory
from tests.support.builders import (
    DANGEROUS_BODY,
    expect_error,
    make_release_files,
    make_skill_files,
    make_skill_text,
    read_files,
    write_files,
)
from tests.support.environment import wait_until
from tests.support.registry_servers import serve_asgi_app

NOTES_V1 = SkillReference("notes", "1.0")
ENTRYPOINT_CONFIG = '[entrypoints.main]\nskills = ["notes", "tone@1"]\ntools = ["load_skill"]\n'


@pytest.fixture
def store(environment, database, database_location, monkeypatch):
    """Return the configured registry, which has notes@1.0, tone@1 and tone@2."""
    monkeypatch.setenv("SKILLSD_REGISTRY", database_location)
    environment.write_file("skillsd.toml", ENTRYPOINT_CONFIG)
    store = RegistryStore(database, "team")
    for version, name in (("1.0", "notes"), ("1", "tone"), ("2", "tone")):
        store.push_bundle(make_release_files(version, name))
    return store


def load_config(environment, trusted=True):
    return environment.create_host(trusted=trusted).get_snapshot().settings.config


def get_versions(run):
    return {pin.name: pin.version for pin in run.skills}


def read_pin_expiry(database):
    """Return the latest expiry time of any pin, or None if there is no pin."""
    [(expiry_time,)] = database.read_rows(sql.text("SELECT max(expires_at) FROM pins"))
    return expiry_time


def test_pinned_run_newer_version_published_keeps_versions_and_replays_them(environment, store):
    with open_pinned_run(load_config(environment), "main") as run:
        store.push_bundle(make_release_files("2.0"))
        store.set_deprecated(NOTES_V1, True)
        assert (get_versions(run), run.tools) == ({"notes": "1.0", "tone": "1"}, ("load_skill",))
        assert read_files(Path(run.directory))["notes/SKILL.md"] == make_skill_text(version="1.0")
        with expect_error("pinned"):
            store.delete_releases(NOTES_V1)
    assert not os.path.exists(run.directory)
    with open_pinned_run(load_config(environment), "main") as later_run:
        assert get_versions(later_run) == {"notes": "2.0", "tone": "1"}
    environment.write_file("skillsd.toml", "")
    config = load_config(environment)
    with open_pinned_run(config, replay=run.id) as replay:
        assert (replay.skills, replay.tools) == (run.skills, run.tools)
    store.delete_releases(NOTES_V1)
    with expect_error("unknown-skill", "notes@1.0"), open_pinned_run(config, replay=run.id):
        pass


@pytest.mark.usefixtures("store")
def test_pinned_run_replay_against_other_content_raises(
    environment, cli, source_directory, monkeypatch
):
    with open_pinned_run(load_config(environment), "main") as run:
        pass
    monkeypatch.delenv("SKILLSD_REGISTRY")
    for name, version in (("notes", "1.0"), ("tone", "1")):
        write_files(source_directory, make_skill_files(name, "Other.", version=version))
        cli.run_json("push", source_directory)
    with expect_error("digest-mismatch"), open_pinned_run(load_config(environment), replay=run.id):
        pass


@pytest.mark.usefixtures("store")
def test_pinned_run_while_running_renews_pin_repeatedly(environment, database):
    def wait_for_renewal():
        previous_expiry = read_pin_expiry(database)
        wait_until(lambda: read_pin_expiry(database) > previous_expiry)

    with open_pinned_run(load_config(environment), "main", pin_seconds=0.15):
        wait_for_renewal()
        wait_for_renewal()
    assert read_pin_expiry(database) is None


@pytest.mark.slow
def test_pinned_run_process_killed_pin_expires(environment, store, database):
    def try_delete():
        try:
            return store.delete_releases(NOTES_V1)
        except SkillsdError as error:
            assert error.code == "pinned"
            return None

    environment.trust_project()
    program = (
        "from skillsd import Host\n"
        f"from {open_pinned_run.__module__} import {open_pinned_run.__name__} as start_run\n"
        "with start_run(Host().get_snapshot().settings.config, 'main', pin_seconds=1):\n"
        "    print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    variables = os.environ | {"TMPDIR": str(environment.root)}
    command = [sys.executable, "-c", program]
    with subprocess.Popen(command, cwd=environment.repo, env=variables, **pipes) as process:
        assert process.stdout.readline() == b"\n"
        process.kill()
    assert read_pin_expiry(database) is not None
    assert [release.version for release in wait_until(try_delete)] == ["1.0"]


@pytest.mark.slow
def test_pinned_run_over_http_pins_then_uses_cache_offline(
    environment, store, database, monkeypatch
):
    monkeypatch.setenv("SKILLSD_REGISTRY_TOKEN", create_token(database, "runner", "read"))
    with serve_asgi_app(create_app(database)) as url:
        monkeypatch.setenv("SKILLSD_REGISTRY", url)
        with (
            open_pinned_run(load_config(environment), "main", warn=pytest.fail) as run,
            expect_error("pinned", "runner"),
        ):
            store.delete_releases(NOTES_V1)
    warnings = []
    with open_pinned_run(load_config(environment), "main", warn=warnings.append) as offline_run:
        assert offline_run.skills == run.skills
        assert sorted(os.listdir(offline_run.directory)) == ["notes", "tone"]
    assert url in warnings[-1] and "pin" in warnings[-1]


def test_pinned_run_dangerous_skill_raises_without_pin_until_accepted(environment, store):
    digest = store.push_bundle(make_release_files("2.0", body=DANGEROUS_BODY)).release.digest
    with (
        expect_error("dangerous-skill", "notes@2.0"),
        open_pinned_run(load_config(environment), "main"),
    ):
        pass
    assert store.delete_releases(SkillReference("tone", "1"))
    environment.write_file("skillsd.toml", '[entrypoints.main]\nskills = ["notes"]')
    install_state.accept_digest(digest)
    with open_pinned_run(load_config(environment), "main") as run:
        assert (get_versions(run), run.tools) == ({"notes": "2.0"}, None)


@pytest.mark.parametrize(
    ("config_text", "code", "expected_fragment"),
    [
        ("[entrypoints.mian]", "unknown-entrypoint", "mian"),
        ("[entrypoints.main]\nskill = []", "invalid-settings", "`skills`"),
        ('[entrypoints.main]\nskills = "notes"', "invalid-settings", "entrypoints.main"),
        ('[entrypoints.main]\nskills = ["../x"]', "invalid-settings", "../x"),
        ('[entrypoints.main]\nskills = ["a", "a@1"]', "invalid-settings", "a@1"),
        ('[entrypoints.main]\nskills = ["absent"]', "unknown-skill", "absent"),
        ("[entrypoints.main", "invalid-settings", "TOML"),
    ],
)
def test_pinned_run_invalid_entrypoint_raises(environment, config_text, code, expected_fragment):
    environment.write_file("skillsd.toml", config_text)
    with expect_error(code, expected_fragment), open_pinned_run(load_config(environment), "main"):
        pass


def test_pinned_run_untrusted_project_is_denied(environment):
    environment.write_file("skillsd.toml", ENTRYPOINT_CONFIG)
    config = load_config(environment, trusted=False)
    with expect_error("permission-denied", "skillsd trust"), open_pinned_run(config, "main"):
        pass


def test_pinned_run_replay_of_invalid_id_raises(environment):
    with expect_error("unknown-run"), open_pinned_run(load_config(environment), replay="../trust"):
        pass


@pytest.mark.parametrize(
    ("content", "code", "cause"),
    [
        ("{", "newer-format", "JSON"),
        ('{"version": "x"}', "newer-format", "'x'"),
        ('{"version": 1}', "unknown-run", "`entrypoint`"),
        ("", "unknown-run", "`version`"),
    ],
)
def test_pinned_run_replay_of_corrupt_record_names_cause(environment, content, code, cause):
    run_id = "0" * 16
    environment.write_file(f"{get_data_directory()}/runs/{run_id}.json", content)
    with (
        expect_error(code, "is corrupt", cause) as raised,
        open_pinned_run(load_config(environment), replay=run_id),
    ):
        pass
    assert "newer" not in raised.value.message
