"""Tests of the seven behaviours in five real clients, from the requests that reach the model."""

import itertools
import re

import pytest

from tests.support.clients import (
    CLIENTS,
    connect_client,
    count_runs,
    format_invocation,
    get_foreign_directory,
    get_native_directory,
    make_read_step,
    make_shell_step,
    make_skill_step,
    run_client,
    write_counted_skill,
    write_named_skill,
)

pytestmark = [pytest.mark.clients, pytest.mark.parametrize("client", CLIENTS)]

USER_ONLY = "disable-model-invocation: true"
DIRECTORY_BY_NAME = {
    "in-claude": ".claude/skills",
    "in-agents": ".agents/skills",
    "in-home-claude": "~/.claude/skills",
    "in-home-agents": "~/.agents/skills",
    "in-group": ".claude/skills/group",
    "in-cursor": ".cursor/skills",
}


def test_skills_are_listed_invoked_loaded_hidden_and_activated(environment, client):
    native, foreign = get_native_directory(client), get_foreign_directory(client)
    # Codex and Gemini CLI read the list of hidden skills before any hook can update it.
    native_secret = write_named_skill(
        environment, "own-secret", "SECRET-BODY", USER_ONLY, under=native
    )
    write_named_skill(environment, "own-disabled", "SECRET-BODY", under=native)
    environment.write_settings(skillOverrides={"own-disabled": "off"})
    connect_client(environment, client)

    for name, directory in DIRECTORY_BY_NAME.items():
        write_named_skill(environment, name, under=directory)
    write_named_skill(environment, "in-managed", under=f"{environment.managed}/.claude/skills")
    environment.write_file("notes.txt", "ATTACHED-TEXT")
    body = "Fix [$0] as [$1] in ${CLAUDE_SKILL_DIR}/data with @notes.txt"
    fix_path = write_counted_skill(environment, "fix", body, USER_ONLY, under=foreign)
    own_path = write_counted_skill(environment, "own", "Own", under=native)
    other_path = write_counted_skill(environment, "other", "Other", under=foreign)
    secret = write_named_skill(environment, "secret", "SECRET-BODY", USER_ONLY, under=foreign)
    for name, pattern in (("typed-files", "*.ts"), ("styled-files", "*.css")):
        write_named_skill(environment, name, f"BODY-{name}", f'paths: "{pattern}"', under=foreign)
    for package in ("web", "api"):
        write_named_skill(environment, f"{package}-rules", under=f"{package}/.agents/skills")
    files = [
        environment.write_file(name, "x") for name in ("a.ts", "web/a.txt", "a.css", "api/a.txt")
    ]
    steps = [
        make_skill_step(client, "own", own_path),
        make_read_step(client, other_path),
        make_skill_step(client, "own-secret", native_secret),
        make_read_step(client, secret),
        make_shell_step(client, f"cat {native_secret}"),
        make_read_step(client, files[0]),
        make_read_step(client, files[1]),
        make_shell_step(client, "cat a.css"),
        make_shell_step(client, "cd api && head a.txt"),
    ]
    run = run_client(environment, client, format_invocation(client, 'fix 42 "very soon"'), steps)
    texts = run.texts
    assert len(texts) == len(steps) + 1, run.output
    first, last = texts[0], texts[-1]

    def count_listings(name):
        # Codex lists its own skills without their descriptions.
        return last.count(f"DESCRIBES-{name}.") or len(re.findall(rf"- {name}: \(file", last))

    # Claude Code would list a managed skill itself, from a directory that tests must not use.
    names = [*DIRECTORY_BY_NAME, *(() if client == "claude-code" else ["in-managed"])]
    assert {name: count_listings(name) for name in names} == dict.fromkeys(names, 1)

    assert f"Fix [42] as [very soon] in {fix_path.parent}/data" in first
    assert "ATTACHED-TEXT" in first
    assert "Result: OUTPUT-fix" in first

    for index, name in enumerate(("own", "other")):
        assert f"OUTPUT-{name}" not in texts[index]
        assert f"Result: OUTPUT-{name}" in texts[index + 1]
    assert [count_runs(environment, name) for name in ("fix", "own", "other")] == [1, 1, 1]

    assert [count_listings(name) for name in ("secret", "own-secret", "own-disabled")] == [0, 0, 0]
    assert "SECRET-BODY" not in last

    for index, name in enumerate(("typed-files", "web-rules", "styled-files", "api-rules"), 5):
        assert f"DESCRIBES-{name}" not in texts[index]
        assert f"DESCRIBES-{name}" in texts[index + 1]
    assert last.count("BODY-typed-files") == 1

    uses = environment.run_json("explain", "other")["recent_uses"]
    assert [(use["client"], use["actor"]) for use in uses] == [(client, "model")]


def test_matching_skill_is_suggested_and_a_named_file_can_be_edited(environment, client):
    connect_client(environment, client)
    # Team files make each event arrive twice, and three times in Copilot CLI.
    assert environment.run_cli("setup", "--project", "claude-code", client).returncode == 0
    foreign = get_foreign_directory(client)
    words = ("alpha", "bravo", "delta", "gamma", "kappa", "omega", "sigma")
    for parts in itertools.islice(itertools.product(words, repeat=3), 300):
        frontmatter = f"description: Maintains the {' '.join(parts)} ledger of the archive."
        write_named_skill(environment, "-".join(parts), frontmatter=frontmatter, under=foreign)
    description = "description: Tune slow PostgreSQL queries with indexes and EXPLAIN plans."
    path = write_counted_skill(environment, "zz-tuning", "Tune", description, under=foreign)
    secret = write_named_skill(environment, "secret", "SECRET-BODY", USER_ONLY, under=foreign)
    steps = [make_read_step(client, secret), make_skill_step(client, "zz-tuning", path)]
    if client == "gemini":
        steps[1] = ("mcp_skillsd_load_skill", {"name": "zz-tuning"})
    prompt = "Tune this slow PostgreSQL query with an index. Then edit secret/SKILL.md"
    run = run_client(environment, client, prompt, steps)
    assert len(run.texts) == 3, run.output
    first, last = run.texts[0], run.texts[-1]
    assert len(re.findall(r"match the request.*\n- zz-tuning", first)) == 1
    assert first.count("Tune slow PostgreSQL queries") == 1
    assert re.search(r"\d+ more not listed", first)
    assert "SECRET-BODY" in last
    assert last.count("Result: OUTPUT-zz-tuning") == 1
    assert count_runs(environment, "zz-tuning") == 1
