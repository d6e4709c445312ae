"""Tests that the skills of installed plugins reach real clients once, by their full names."""

import pytest

from tests.support.builders import write_files
from tests.support.clients import connect_client, format_invocation, run_client
from tests.support.plugin_builders import make_marketplace_files, make_plugin_files

pytestmark = pytest.mark.clients


def make_files(name, **options):
    skill = f"---\nname: plan\ndescription: DESCRIBES-{name}.\n---\nBODY-{name} [$ARGUMENTS]"
    return make_plugin_files(name, {"skills/plan/SKILL.md": skill}, **options)


@pytest.mark.parametrize("client", ["claude-code", "codex"])
def test_plugin_skills_are_listed_once_and_invoked_by_full_name(environment, client):
    shop = environment.home / "shop"
    write_files(
        shop, make_marketplace_files("native") | make_files("native", under="plugins/native")
    )
    source = {"source": {"source": "directory", "path": str(shop)}}
    record = {"scope": "user", "installPath": str(shop / "plugins/native"), "version": "1"}
    environment.write_file(
        "~/.claude/plugins/known_marketplaces.json",
        {"shop": source | {"installLocation": str(shop), "lastUpdated": "2027-01-01T00:00:00Z"}},
    )
    environment.write_file(
        "~/.claude/plugins/installed_plugins.json",
        {"version": 2, "plugins": {"native@shop": [record]}},
    )
    environment.write_settings(enabledPlugins={"native@shop": True})
    connect_client(environment, client)
    write_files(environment.root / "kit", make_files("kit"))
    assert "error" not in environment.run_json("plugin install", environment.root / "kit", "--yes")

    run = run_client(environment, client, format_invocation(client, "kit:plan now"))
    assert run.texts, run.output
    text = run.texts[-1]
    for name in ("kit", "native"):
        lines = [line for line in text.split("\n") if f"DESCRIBES-{name}" in line]
        assert [f"{name}:plan" in line for line in lines] == [True], lines
    assert text.count("BODY-kit [now]") == 1
