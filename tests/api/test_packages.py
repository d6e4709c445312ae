"""Tests of `Host.install`, `update`, `sync`, `remove` and `push`, called outside the project."""

import shutil
from pathlib import Path

import pytest

from skillsd import InstallError
from tests.support.builders import DANGEROUS_BODY, make_skill_files, write_files
from tests.support.expected_errors import expect_error


@pytest.fixture
def host(environment, monkeypatch):
    monkeypatch.chdir(environment.home)
    return environment.create_host()


@pytest.fixture
def source(environment):
    return write_files(environment.repo / "vendor/notes", make_skill_files(version="1.0"))


@pytest.fixture
def installed_file(environment):
    return environment.repo / ".claude/skills/notes/SKILL.md"


@pytest.fixture
def pending_update(host, source):
    """Install `notes`, then add a grant to its source."""
    host.install(source)
    write_files(source, make_skill_files(allowed_tools="Read"))


@pytest.mark.parametrize("specifier", ["./vendor/notes", Path("vendor/notes")], ids=repr)
def test_install_relative_source_resolves_against_start(host, source, installed_file, specifier):
    [report] = host.install(specifier)
    assert (report.name, report.status, report.source) == ("notes", "installed", "./vendor/notes")
    assert report.path == str(installed_file.parent)
    assert report.to_json()["digest"] == report.digest
    assert [skill.name for skill in host.skills()] == ["notes"]


def test_install_personal_scope_writes_to_home(environment, host, source):
    [report] = host.install(source, scope="personal")
    assert report.path == str(environment.home / ".claude/skills/notes")


def test_install_dry_run_writes_nothing(host, source, installed_file):
    assert [report.status for report in host.install(source, dry_run=True)] == ["installed"]
    assert not installed_file.exists()


def test_install_dangerous_skill_raises_unless_allowed(host, source, installed_file):
    write_files(source, make_skill_files(body=DANGEROUS_BODY))
    with expect_error("dangerous-skill", "notes"):
        host.install(source)
    assert not installed_file.exists()
    [report] = host.install(source, allow_dangerous=True)
    assert [finding.rule for finding in report.findings] == ["download-and-run"]
    assert installed_file.exists()


def test_install_partial_failure_raises_with_every_report(host, source, installed_file):
    write_files(source.parent / "setup", make_skill_files("setup", DANGEROUS_BODY))
    with pytest.raises(InstallError) as raised:
        host.install("./vendor", all_skills=True)
    statuses = {report.name: report.status for report in raised.value.reports}
    assert statuses == {"notes": "installed", "setup": "refused"}
    assert [path.name for path in installed_file.parent.parent.iterdir()] == ["notes"]


@pytest.mark.parametrize(
    "options", [{"scope": "global"}, {"scope": "agent"}, {"all_skills": True, "name": "x"}], ids=str
)
def test_install_invalid_option_raises(host, source, options):
    with expect_error("invalid-argument"):
        host.install(source, **options)


@pytest.mark.parametrize("confirm", [None, lambda report: False, lambda report: "no"])
def test_update_new_capability_without_confirmation_raises(
    host, pending_update, installed_file, confirm
):
    with expect_error("permission-denied", "notes"):
        host.update(confirm=confirm)
    assert "allowed-tools" not in installed_file.read_text()


def test_update_confirm_receives_new_capabilities(host, pending_update, installed_file):
    [report] = host.update(confirm=lambda pending: pending.new_capabilities["grants"] == ("Read",))
    assert report.status == "updated"
    assert "allowed-tools" in installed_file.read_text()


def test_update_allow_new_capabilities_needs_no_confirmation(host, pending_update):
    [report] = host.update("notes", allow_new_capabilities=True)
    assert (report.status, report.capabilities["grants"]) == ("updated", ("Read",))


def test_sync_deleted_skill_is_restored(host, source, installed_file):
    host.install(source)
    shutil.rmtree(installed_file.parent)
    assert [report.status for report in host.sync()] == ["restored"]
    assert installed_file.exists()


def test_sync_changed_source_raises(host, pending_update, installed_file):
    shutil.rmtree(installed_file.parent)
    with expect_error("digest-mismatch"):
        host.sync()


def test_remove_edited_skill_raises_unless_forced(host, source, installed_file):
    host.install(source)
    installed_file.write_text("Edited")
    with expect_error("local-edit"):
        host.remove("notes")
    assert [report.status for report in host.remove("notes", force=True)] == ["removed"]
    assert not installed_file.exists()


@pytest.mark.parametrize("registry", ["./team.db", Path("team.db"), "sqlite:///team.db"], ids=repr)
def test_push_relative_paths_resolve_against_start(environment, host, source, registry):
    report = host.push("vendor/notes", registry=registry)
    assert (report.name, report.version, report.created) == ("notes", "1.0", True)
    assert report.to_json()["files"] == ["SKILL.md"]
    assert (environment.repo / "team.db").exists()
    assert host.install("notes@1.0", registry=registry)[0].digest == report.digest


def test_push_registry_without_scheme_raises(host, source):
    with expect_error("invalid-settings", "registry.example.test"):
        host.push(source, registry="registry.example.test")


def test_push_dangerous_skill_raises_unless_allowed(host, source):
    write_files(source, make_skill_files(body=DANGEROUS_BODY, version="1.0"))
    with expect_error("dangerous-skill", "notes"):
        host.push(source)
    assert host.push(source, allow_dangerous=True).created
