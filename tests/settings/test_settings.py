"""Tests of the parsing, precedence and editing of settings files and the trust file."""

import json
import subprocess
import sys

import pytest

from skillsd.settings.trust import get_trust_file_path
from skillsd.system import directories
from tests.support.expected_errors import expect_error

DENY_SETTINGS = (
    '{\n  "permissions": {"deny": ["Bash(touch *)"]},\n  "skillOverrides": {"é": "off"}\n}\n'
)


def get_verdict(host, name="s"):
    return host.preview(f"/{name}").commands[0].verdict


@pytest.mark.parametrize(
    "content",
    [
        DENY_SETTINGS.encode(),
        DENY_SETTINGS.replace("\n", "\r\n").encode("utf-8-sig"),
        DENY_SETTINGS.encode("utf-16"),
        DENY_SETTINGS.replace("é", "e\u0301").encode(),
        DENY_SETTINGS.replace("permissions", "Permissions").replace("Bash", "bash").encode(),
        DENY_SETTINGS.replace('"Bash(touch *)"', '" Bash ( touch  * ) "')
        .replace("off", "Off ")
        .encode(),
        DENY_SETTINGS.replace('["Bash(touch *)"]', '"Bash(touch *)"').encode(),
        DENY_SETTINGS.replace("]}", '], "deny": []}').encode(),
    ],
)
def test_settings_formatting_variant_gives_same_result(environment, content):
    environment.write_file(".claude/settings.json", content)
    environment.write_skill("s", "!`touch marker`", "allowed-tools: Bash")
    environment.write_skill("é")
    host = environment.create_host()
    assert (get_verdict(host), host.explain("é").skill.state, host.problems()) == (
        "deny",
        "disabled",
        [],
    )


@pytest.mark.parametrize(
    ("path", "text", "line"),
    [
        (".claude/settings.json", '{\n"a": 1\n"b": 2}', 3),
        (".claude/settings.local.json", '{\n"permissions": {"deny": [\n"Bash(rm"]}}', 3),
        ("~/.claude/settings.json", '{\n"permissions": ["Bash"]}', 2),
        ("~/.claude/settings.json", b'{\n"caf\xe9": 1}', 2),
        ("skillsd.toml", "[skills]\ndirs = oops", 2),
    ],
)
def test_settings_unreadable_file_is_reported_and_commands_ask(environment, path, text, line):
    file = environment.write_file(path, text)
    environment.write_skill("s", "!`echo hi`", "allowed-tools: Bash")
    host = environment.create_host()
    assert [(problem.path, problem.line) for problem in host.problems()] == [(str(file), line)]
    assert get_verdict(host) == "ask"
    assert host.render_blocking("/s", ask=lambda _: "once").text == "hi\n"


def test_settings_untrusted_project_applies_only_restrictions(environment):
    environment.write_skill("s", "!`touch a`\n!`echo b`", under="~/.claude/skills")
    environment.write_skill("extra", under="more")
    rules = {"allow": ["Bash"], "deny": ["Bash(echo *)"]}
    environment.write_file(
        ".claude/settings.json", {"permissions": rules, "disableBundledSkills": False}
    )
    environment.write_file("skillsd.toml", '[skills]\ndirs = ["more"]')
    host = environment.create_host(trusted=False)
    assert [command.verdict for command in host.preview("/s").commands] == ["ask", "deny"]
    assert [skill.name for skill in host.skills()] == ["s"]
    host.trust()
    assert [command.verdict for command in host.preview("/s").commands] == ["allow", "deny"]
    assert {"extra", "commit"} < {skill.name for skill in host.skills()}


def test_deny_rule_at_repository_root_applies_in_subdirectory(environment):
    environment.write_skill("s", "!`touch marker`", "allowed-tools: Bash")
    environment.write_file(".claude/settings.json", DENY_SETTINGS)
    environment.write_file("sub/x")
    assert get_verdict(environment.create_host("sub")) == "deny"


def test_managed_settings_override_other_layers(environment):
    environment.write_skill("s", "!`touch marker`", "allowed-tools: Bash")
    environment.write_skill("org", "!`echo ok`", under=environment.managed / ".claude/skills")
    environment.write_file(".claude/settings.local.json", {"disableSkillShellExecution": False})
    drop_in = environment.managed / "managed-settings.d/1.json"
    environment.write_file(drop_in, {"disableSkillShellExecution": True})
    host = environment.create_host()
    assert host.render_blocking("/s").text == "[shell command execution disabled by policy]\n"
    assert host.render_blocking("/org").text == "ok\n"
    environment.write_file(drop_in, {"allowManagedPermissionRulesOnly": True})
    assert get_verdict(host) == "ask"


def test_managed_directory_variable_is_ignored_if_system_directory_exists(environment, monkeypatch):
    environment.write_skill("org", under=environment.managed / ".claude/skills")
    assert [skill.name for skill in environment.create_host().skills()] == ["org"]
    # The real system directory must not be created, and no public interface relocates it.
    monkeypatch.setattr(directories, "_SYSTEM_MANAGED_DIRECTORY", str(environment.home))
    assert environment.create_host().skills() == []


def test_enable_after_disable_preserves_other_settings(environment):
    environment.write_skill("s")
    values = {"model": "é", "skillOverrides": {"t": "off"}}
    path = environment.write_file(".claude/settings.local.json", values)
    host = environment.create_host(trusted=False)
    host.set_enabled("s", False)
    assert host.skills("user") == []
    host.set_enabled("s", True)
    assert json.loads(path.read_text()) == values


def test_enable_globally_disabled_skill_raises_and_names_flag(environment):
    environment.write_skill("s")
    host = environment.create_host(trusted=False)
    host.set_enabled("s", False, everywhere=True)
    with expect_error("overridden", "--global"):
        host.set_enabled("s", True)


def test_disable_unparsable_settings_raises_and_preserves_file(environment):
    environment.write_skill("s")
    path = environment.write_file(".claude/settings.local.json", "{ // comment\n}")
    with expect_error("invalid-settings", path):
        environment.create_host(trusted=False).set_enabled("s", False)
    assert path.read_text() == "{ // comment\n}"


def test_disable_plugin_skill_preserves_config_comments(environment):
    environment.write_skill("s", under=environment.root / "kit/skills")
    config = environment.write_config("# comment\n")
    host = environment.create_host(plugin_dirs=[environment.root / "kit"])
    host.set_enabled("kit:s", False)
    assert host.skills("user") == [] and config.read_text().startswith("# comment\n")
    host.set_enabled("kit:s", True)
    assert len(host.skills("user")) == 1


def test_trust_file_version_1_is_read(environment):
    environment.write_skill("s", "!`touch marker`")
    record = {"trusted": True, "approved": ["Bash(touch marker)"]}
    host = environment.create_host()
    environment.write_file(
        get_trust_file_path(), {"version": 1, "projects": {str(environment.repo): record}}
    )
    assert get_verdict(host) == "allow"


def test_trust_file_newer_version_grants_nothing_and_is_preserved(environment):
    environment.write_skill("s", "!`touch marker`")
    host = environment.create_host()
    path = environment.write_file(get_trust_file_path(), {"version": 2})
    assert get_verdict(host) == "deny"
    with expect_error("invalid-settings", path, "`version` is 2"):
        host.trust()
    assert json.loads(path.read_text()) == {"version": 2}


@pytest.mark.slow
def test_trust_file_concurrent_and_killed_writers_lose_no_record(environment):
    code = (
        "import sys\nfrom skillsd.settings.trust import grant_trust\n"
        "for n in range(int(sys.argv[2])):\n"
        "    grant_trust(root := f'/{sys.argv[1]}/{n}'); print(root, flush=True)"
    )
    writers = [
        subprocess.Popen(
            [sys.executable, "-c", code, str(index), "9999" if index < 3 else "5"],
            stdout=subprocess.PIPE,
            text=True,
        )
        for index in range(8)
    ]
    confirmed = set()
    for writer in writers[:3]:
        confirmed.add(writer.stdout.readline().strip())
        writer.kill()
    for writer in writers:
        confirmed.update(writer.communicate(timeout=120)[0].split())
    with open(get_trust_file_path()) as file:
        assert confirmed <= json.load(file)["projects"].keys()
    assert len(confirmed) >= 28


def test_disable_plugin_skill_preserves_table_in_other_case(environment):
    environment.write_skill("s", under=environment.root / "kit/skills")
    environment.write_skill("extra", under=environment.root / "more")
    environment.write_config(f"[Skills]\ndirs = ['{environment.root / 'more'}']\nDisabled = []\n")
    host = environment.create_host(plugin_dirs=[environment.root / "kit"])
    host.set_enabled("kit:s", False)
    assert [skill.name for skill in host.skills("user")] == ["extra"]


def test_project_with_managed_directory_prefix_is_not_managed(environment):
    environment.write_file(
        environment.managed / "managed-settings.json", {"allowManagedPermissionRulesOnly": True}
    )
    project = environment.root / "managed-app"
    environment.write_file(project / ".claude/settings.json", {"permissions": {"allow": ["Bash"]}})
    assert environment.create_host(project).get_snapshot().settings.allow == []


@pytest.mark.parametrize(("rule_accent", "command_accent"), [("e\u0301", "é"), ("é", "e\u0301")])
def test_deny_rule_matches_any_unicode_normalization(environment, rule_accent, command_accent):
    environment.write_settings(permissions={"deny": [f"Bash(make caf{rule_accent})"]})
    environment.write_skill("s", f"!`make caf{command_accent}`", "allowed-tools: Bash")
    assert get_verdict(environment.create_host()) == "deny"
