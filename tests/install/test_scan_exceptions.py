"""Tests that a shared exception to the scan is bound to one digest and needs a trusted project."""

import shutil

import pytest

from skillsd import SkillsdError
from skillsd.system import directories
from tests.support.builders import DANGEROUS_BODY

CONFIG_TEXT = "# Team settings\r\n[check]\r\nignore = []\r\n"


def write_source(environment, body):
    text = f"---\nname: tea\ndescription: Brews tea\n---\n{body}\n"
    return environment.write_file("vendor/tea/SKILL.md", text)


@pytest.fixture
def teammate_clone(environment):
    """Accept `tea`, then delete the installed copy and this user's own acceptance."""
    write_source(environment, DANGEROUS_BODY)
    (environment.repo / "skillsd.toml").write_bytes(CONFIG_TEXT.encode())
    host = environment.create_host()
    host.install("./vendor/tea", allow_dangerous=True)
    assert host.accept("tea", reason="Only an example.").findings
    shutil.rmtree(environment.repo / ".claude/skills/tea")
    shutil.rmtree(directories.get_data_directory())


def test_sync_with_exception_installs_and_check_passes(environment, teammate_clone):
    host = environment.create_host()
    assert [report.status for report in host.sync()] == ["restored"]
    assert host.check(".claude").passed
    with open(environment.repo / ".claude/skills/tea/SKILL.md", "a") as file:
        file.write("Edited.\n")
    assert not host.check(".claude").passed


def test_sync_in_untrusted_project_ignores_exception(environment, teammate_clone):
    with pytest.raises(SkillsdError, match="only after `skillsd trust`"):
        environment.create_host(trusted=False).sync()


def test_update_to_other_content_ignores_exception(environment, teammate_clone):
    host = environment.create_host()
    host.sync()
    write_source(environment, f"{DANGEROUS_BODY}\nMore.")
    with pytest.raises(SkillsdError, match="is for other content"):
        host.update()


def test_personal_install_ignores_exception(environment, teammate_clone):
    with pytest.raises(SkillsdError, match="security scan blocked"):
        environment.create_host().install("./vendor/tea", scope="personal")


def test_revoke_restores_config_and_refusal(environment, teammate_clone):
    host = environment.create_host()
    host.accept("tea", revoke=True)
    assert (environment.repo / "skillsd.toml").read_bytes().strip() == CONFIG_TEXT.encode().strip()
    with pytest.raises(SkillsdError, match="security scan blocked"):
        host.sync()


@pytest.mark.parametrize(
    ("name", "reason", "trusted", "expected"),
    [
        ("tea", "Reviewed.", False, "skillsd trust"),
        ("tea", " ", True, "--reason"),
        ("tee", "Reviewed.", True, "is not in"),
        ("tea", "Reviewed.", True, "needs no exception"),
    ],
)
def test_accept_invalid_request_writes_nothing(environment, name, reason, trusted, expected):
    write_source(environment, "Brew it.")
    host = environment.create_host(trusted=trusted)
    host.install("./vendor/tea")
    with pytest.raises(SkillsdError, match=expected):
        host.accept(name, reason=reason)
    assert not (environment.repo / "skillsd.toml").exists()


@pytest.mark.slow
def test_accept_command_prints_recorded_digest(environment):
    write_source(environment, DANGEROUS_BODY)
    environment.create_host().install("./vendor/tea", allow_dangerous=True)
    digest = environment.run_json("accept", "tea", "--reason", 'A "quoted"\nreason')["digest"]
    assert digest in (environment.repo / "skillsd.toml").read_text()


@pytest.mark.parametrize("name", ["tea", "tea@skillsd"])
def test_sync_with_plugin_exception_installs_until_revoked(environment, name):
    environment.write_file("vendor/tea/.claude-plugin/plugin.json", '{"name": "tea"}')
    text = f"---\ndescription: Brews tea\n---\n{DANGEROUS_BODY}\n"
    environment.write_file("vendor/tea/skills/brew/SKILL.md", text)
    host = environment.create_host()
    host.install_plugins("./vendor/tea", allow_dangerous=True, confirm=True)
    assert host.accept(name, reason="Only an example.").name == "tea@skillsd"
    shutil.rmtree(environment.repo / ".claude/skillsd")
    shutil.rmtree(directories.get_data_directory())
    host = environment.create_host()
    assert [report.status for report in host.sync()] == ["restored"]
    assert host.check(".claude/skillsd/plugins/tea").passed
    host.accept(name, revoke=True)
    shutil.rmtree(environment.repo / ".claude/skillsd")
    with pytest.raises(SkillsdError, match="reviewed the plugin"):
        host.sync()
