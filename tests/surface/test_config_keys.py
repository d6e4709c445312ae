"""Tests that each key in `snapshots/config_keys.toml` is accepted by the feature that reads it."""

import tomllib

import pytest

from skillsd import Host, SkillsdError, SkillTools
from tests.surface.snapshot import SNAPSHOT_DIRECTORY

CONFIG_TEXT = (SNAPSHOT_DIRECTORY / "config_keys.toml").read_text()
COMMANDS = {
    "check": ("check",),
    "daemon": ("daemon", "status"),
    "registry": ("registry", "list"),
    "scripts": ("script", "example", "main.sh"),
}


async def collect_diagnostics(environment, caplog, table):
    """Use the feature that reads `table`, and return its errors, notices and log as text."""
    if table in COMMANDS:
        result = environment.run_cli(*COMMANDS[table], env={"SKILLSD_DAEMON": "on"})
        return result.stdout if table == "daemon" else result.stderr
    host, diagnostics = Host(environment.repo), []
    try:
        match table:
            case "skills":
                diagnostics += host.problems()
            case "match":
                host.match("example")
            case "prompt":
                host.prompt()
            case "library":
                SkillTools(host.conversation()).definitions()
            case "routing":
                host.router()
            case "entrypoints":
                await host.run("Start", entrypoint="example")
            case "model" | "lessons":
                await host.run("Start", on_event=diagnostics.append, on_answer=diagnostics.append)
    except SkillsdError as error:
        diagnostics.append(error.message)
    return f"{diagnostics} {caplog.text}"


@pytest.mark.parametrize("table", tomllib.loads(CONFIG_TEXT))
async def test_config_table_accepts_listed_keys_only(environment, model, caplog, table):
    environment.write_skill("example")
    environment.write_file(".claude/skills/example/main.sh", "true\n")
    environment.trust_project()
    lines = [line for line in CONFIG_TEXT.splitlines() if line.startswith(f"{table}.")]
    is_project_table = table == "entrypoints"

    def write_lines(*extra_lines):
        text = "\n".join(["version = 1", *lines, *extra_lines])
        if is_project_table:
            return environment.write_file("skillsd.toml", text)
        return environment.write_config(text)

    # An invalid key is reported with the name of its file.
    assert write_lines().name not in await collect_diagnostics(environment, caplog, table)
    prefix = "entrypoints.example" if is_project_table else table
    path = write_lines(f"{prefix}.unknown_key = 1")
    assert path.name in await collect_diagnostics(environment, caplog, table)


def test_listing_template_documented_variables_are_defined(environment):
    skill_path = environment.write_skill("example")
    config_path = environment.write_config('prompt.template = "custom.jinja"')
    fields = "{{ skills[0].name }}|{{ skills[0].description }}|{{ skills[0].location }}"
    environment.write_file(config_path.with_name("custom.jinja"), fields + "|{{ omitted }}")
    expected = f"example|About example|{skill_path}|0"
    assert environment.create_host().prompt().text == expected
