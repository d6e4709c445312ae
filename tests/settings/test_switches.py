"""Tests that `enable` after `disable` restores the earlier state and changes no other byte."""

import json
import tomllib
from pathlib import Path

import pytest

from skillsd import SkillsdError
from skillsd.settings.skill_overrides import set_skill_override
from skillsd.system import directories

LOCAL_SETTINGS = ".claude/settings.local.json"
PROJECT_SETTINGS = ".claude/settings.json"
USER_SETTINGS = "~/.claude/settings.json"


@pytest.fixture
def host(environment):
    environment.write_skill("s", frontmatter="name: alias")
    environment.write_skill("t")
    for name in ("s", "t"):
        environment.write_skill(name, under=environment.root / "kit/skills")
    return environment.create_host(plugin_dirs=[environment.root / "kit"])


def get_state(host, name="s"):
    snapshot = host.get_snapshot()
    return snapshot.get_override(snapshot.catalog.find_skill(name)).value


def write_state(environment, path, state, name="s"):
    return environment.write_file(path, {"skillOverrides": {name: state}})


@pytest.mark.slow
@pytest.mark.parametrize("state", ["user-invocable-only", "name-only"])
@pytest.mark.parametrize(
    ("path", "disable_scopes", "enable_scopes"),
    [
        (LOCAL_SETTINGS, [False], [False]),
        (LOCAL_SETTINGS, [False, False], [False, False]),
        (PROJECT_SETTINGS, [False], [False]),
        (USER_SETTINGS, [False], [False]),
        (USER_SETTINGS, [True], [True]),
        (USER_SETTINGS, [True, True], [True]),
        (USER_SETTINGS, [True], [False]),
        (USER_SETTINGS, [True, False], [False, True]),
    ],
)
def test_enable_after_disable_restores_state(
    environment, host, state, path, disable_scopes, enable_scopes
):
    write_state(environment, path, state)
    for everywhere in disable_scopes:
        host.set_enabled("s", False, everywhere=everywhere)
        assert get_state(host) == "off"
    for everywhere in enable_scopes:
        host.set_enabled("s", True, everywhere=everywhere)
        assert get_state(host) == state


def test_enable_off_in_shared_file_keeps_user_restriction(environment, host):
    write_state(environment, USER_SETTINGS, "user-invocable-only")
    write_state(environment, PROJECT_SETTINGS, "off")
    host.set_enabled("s", True)
    assert get_state(host) == "user-invocable-only"


def test_enable_off_in_managed_file_raises_and_changes_nothing(environment, host):
    write_state(environment, environment.managed / "managed-settings.json", "off")
    local = environment.write_file(LOCAL_SETTINGS, "{ }")
    with pytest.raises(SkillsdError) as raised:
        host.set_enabled("s", True)
    assert (raised.value.code, local.read_text()) == ("overridden", "{ }")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "options"), [(LOCAL_SETTINGS, []), (USER_SETTINGS, []), (USER_SETTINGS, ["--global"])]
)
def test_enable_skill_not_off_keeps_and_reports_state(environment, host, path, options):
    file = write_state(environment, path, "user-invocable-only")
    result = environment.run_cli("enable", "s", *options)
    assert result.returncode == 0
    assert str(file) in result.stderr
    assert get_state(host) == "user-invocable-only"


def test_enable_off_under_alias_turns_skill_on(environment, host):
    write_state(environment, LOCAL_SETTINGS, "off", name="alias")
    set_skill_override(
        host.get_snapshot().settings, "s", enabled=True, everywhere=False, aliases=["alias"]
    )
    assert get_state(host) == "on"


def test_enable_file_edited_since_disable_keeps_edit_and_restores_state(environment, host):
    local = write_state(environment, LOCAL_SETTINGS, "name-only")
    host.set_enabled("s", False)
    host.set_enabled("t", False)
    local.write_text(local.read_text().replace("{", '{"x": 1.10, ', 1))
    host.set_enabled("s", True)
    host.set_enabled("t", True)
    assert local.read_text() == '{"x": 1.10, "skillOverrides": {"s": "name-only"}}'


def test_enable_manually_changed_state_ignores_stale_record(environment, host):
    write_state(environment, LOCAL_SETTINGS, "on")
    host.set_enabled("s", False)
    write_state(environment, LOCAL_SETTINGS, "user-invocable-only")
    host.set_enabled("s", True)
    assert get_state(host) == "user-invocable-only"


@pytest.mark.parametrize("record_text", ['{"version": 2}', "{"])
def test_enable_unreadable_record_raises_and_skill_stays_off(environment, host, record_text):
    host.set_enabled("s", False)
    [record] = Path(directories.get_data_directory(), "switches").iterdir()
    record.write_text(record_text)
    with pytest.raises(SkillsdError) as raised:
        host.set_enabled("s", True)
    assert (raised.value.code, get_state(host)) == ("invalid-settings", "off")


def test_enable_version_1_record_restores_state(environment, host):
    local = write_state(environment, LOCAL_SETTINGS, "off")
    record = {"version": 1, "path": str(local), "previous": {"s": "name-only"}, "undo": None}
    environment.write_file(
        Path(
            directories.get_data_directory(),
            "switches",
            f"{directories.make_path_key(str(local))}.json",
        ),
        record,
    )
    host.set_enabled("s", True)
    assert get_state(host) == "name-only"


def test_enable_newer_record_raises_and_is_preserved(environment, host):
    local = write_state(environment, LOCAL_SETTINGS, "off")
    path = Path(
        directories.get_data_directory(),
        "switches",
        f"{directories.make_path_key(str(local))}.json",
    )
    environment.write_file(path, {"version": 2})
    with pytest.raises(SkillsdError, match="`version` is 2") as raised:
        host.set_enabled("s", True)
    assert (raised.value.code, path.read_text()) == ("invalid-settings", '{"version": 2}')


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_disable_unusual_json_changes_only_the_key(environment, host, encoding):
    text = (
        '{\r\n\t"a": 1.10,\r\n\t"a": 1e400,\r\n\t"b": "\\u00e9 é \\/",\r\n'
        '\t"skillOverrides": {\r\n\t\t"t" : "on"%s\r\n\t}\r\n}'
    )
    local = environment.write_file(LOCAL_SETTINGS, (text % "").encode(encoding))
    host.set_enabled("s", False)
    assert local.read_bytes() == (text % ',\r\n\t\t"s": "off"').encode(encoding)


def test_disable_unusual_toml_changes_only_the_key(environment, host):
    text = "\ufeff# é\r\n[x]\r\n\tn = 1.10\r\n[skills]\r\ndisabled = [\r\n\t'a:b', # why\r\n%s]"
    config = environment.write_config(text % "")
    host.set_enabled("kit:s", False)
    assert config.read_bytes() == (text % '\t"kit:s",\r\n').encode()


def toggle_skills_interleaved(host, first, second):
    """Disable the skills `first` and `second`, then enable them in the same order."""
    for name, enabled in ((first, False), (second, False), (first, True), (second, True)):
        host.set_enabled(name, enabled)
        assert (get_state(host, name) != "off") == enabled


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    [
        "",
        "\ufeff \r\n",
        "{ }",
        '{"a":1e400,"a":1.10}',
        '{\r\n\t"env": {"KEY": "s3cret"}\r\n}',
        '{"skillOverrides": {\n  }}\n',
        '{"skillOverrides": null}',
        '{"SkillOverrides": {" s ": "Name\\u002dOnly"}}',
        '{"skillOverrides": {"s": "on", "s": "name-only"}, "skillOverrides": {"u": "off"}}',
    ],
)
def test_enable_after_disable_restores_json_bytes(environment, host, text):
    local = environment.write_file(LOCAL_SETTINGS, text)
    toggle_skills_interleaved(host, "s", "t")
    assert local.read_bytes() == text.encode()
    assert list(Path(directories.get_data_directory(), "switches").iterdir()) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    [
        "",
        "# no final newline",
        "\ufeff[x]\r\n\tn = 1.10\r\n",
        "skills = { dirs = [] }\n",
        "skills.dirs = []\n[x]\n",
        "[Skills]\ndisabled=[ 'a:b' ,\"c:d\" ]",
    ],
)
def test_enable_after_disable_restores_toml_bytes(environment, host, text):
    config = environment.write_config(text)
    toggle_skills_interleaved(host, "kit:s", "kit:t")
    assert config.read_bytes() == text.encode()


def test_disable_toml_that_would_be_reordered_raises(environment, host):
    config = environment.write_config("[[a]]\n[b]\n[[a]]\n")
    with pytest.raises(SkillsdError) as raised:
        host.set_enabled("kit:s", False)
    assert (raised.value.code, config.read_text()) == ("invalid-settings", "[[a]]\n[b]\n[[a]]\n")


def test_disable_record_omits_other_settings(environment, host):
    environment.write_file(
        LOCAL_SETTINGS, {"env": {"KEY": "s3cret"}, "skillOverrides": {"s": "on"}, "z": "s3cret"}
    )
    host.set_enabled("s", False)
    [record] = Path(directories.get_data_directory(), "switches").iterdir()
    assert json.loads(record.read_text())["previous"] == {"s": "on"}
    assert "s3cret" not in record.read_text()


def test_enable_manual_plugin_entry_keeps_other_entries(environment, host):
    config = environment.write_config('[skills]\ndisabled = ["kit:s", "kit:t"] # comment\n')
    host.set_enabled("kit:s", True)
    assert tomllib.loads(config.read_text()) == {"skills": {"disabled": ["kit:t"]}}
    assert config.read_text().endswith(" # comment\n")
