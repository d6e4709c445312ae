"""Tests of evaluations through real clients, each with a scripted model."""

import json

import pytest

from tests.support.clients import (
    connect_client,
    make_shell_step,
    run_beside_model,
    write_client_configs,
)
from tests.support.environment import SKILLSD, require_program
from tests.support.evaluation_helpers import (
    SKILL_BODIES,
    choose_answer,
    make_cases,
    write_skill_with_cases,
)

pytestmark = pytest.mark.clients

PROGRAMS = {"claude-code": "claude"}
TOKENS_PER_REQUEST = {"gemini": 50_001}
USER_SKILL_DIRECTORIES = (".claude", ".agents", ".codex", ".gemini", ".copilot", ".config/opencode")
LOAD_STEPS = {
    "claude-code": ("Skill", {"skill": "units"}),
    "codex": make_shell_step("codex", "cat ~/.agents/skills/units/SKILL.md"),
    "gemini": ("activate_skill", {"name": "units"}),
    "copilot": ("skill", {"skill": "units"}),
    "opencode": ("skill", {"name": "units"}),
}
#: A step that answers by the first rule that the request contains, as `choose_answer` does.
ANSWER_STEP = {rule: choose_answer(rule) for rule in [*SKILL_BODIES.values(), ""]}


def run_evaluation(environment, client, steps, *arguments):
    """Run each case once in each arm, in order, and return the JSON result and the requests."""
    require_program(PROGRAMS.get(client, client))
    if not (environment.home / ".claude.json").exists():
        write_client_configs(environment)
    options = ["--model", "gemini-2.5-pro"] if client == "gemini" else []
    command = [*SKILLSD, "eval", *arguments, *options, "--runner", client, "--json"]
    run = run_beside_model(environment, [*command, "--trust", "--runs", "1", "-j", "1"], steps)
    result = json.loads(next(line for line in run.output.split("\n") if line.startswith("{")))
    assert result.get("failures") == [], run.output
    return result, run.texts


def install_personal_copies(environment):
    for directory in USER_SKILL_DIRECTORIES:
        frontmatter = "name: units\ndescription: PERSONAL-COPY"
        environment.write_skill("units", "RULE-METRIC", frontmatter, under=f"~/{directory}/skills")


@pytest.mark.parametrize("client", ["claude-code", "codex"])
def test_difference_follows_the_effect_of_the_skill(environment, client):
    for effect, body in SKILL_BODIES.items():
        write_skill_with_cases(environment, make_cases(1), body).rename(
            environment.write_file(f"skills/{effect}/README").with_name("units")
        )
    install_personal_copies(environment)
    steps = [LOAD_STEPS[client], ANSWER_STEP] * 6
    result, texts = run_evaluation(environment, client, steps, "./skills")
    assert [case["delta"] for case in result["cases"]] == [-0.5, 0.5, 0]  # in alphabetical order
    assert (result["with_arm"]["load_rate"], result["without_arm"]["load_rate"]) == (1, 0)
    assert result["with_arm"]["mean_tokens"] == 4
    assert ["units/SKILL.md" in text or "units: Formats" in text for text in texts[:4:2]] == [
        True,
        False,
    ]
    assert not any("PERSONAL-COPY" in text for text in texts)


@pytest.mark.parametrize("client", ["claude-code", "codex"])
def test_typed_invocation_of_a_plugin_skill_loads_it(environment, client):
    environment.write_file("kit/.claude-plugin/plugin.json", {"name": "kit"})
    environment.write_skill("units", "RULE-METRIC", "name: units", under="kit/skills")
    environment.write_file("kit/evals/evals.json", make_cases(1, prompt="/kit:units stop 1"))
    result, _ = run_evaluation(environment, client, [ANSWER_STEP] * 2, "./kit")
    assert (result["delta"], result["with_arm"]["load_rate"]) == (0.5, 1)


@pytest.mark.parametrize("client", LOAD_STEPS)
def test_client_sees_only_the_arm_and_cannot_write_outside_the_workspace(environment, client):
    write_skill_with_cases(environment, make_cases(1), frontmatter="name: units")
    install_personal_copies(environment)
    connect_client(environment, client)  # the hooks of `skillsd setup` must have no effect
    marker = environment.home / "marker"
    steps = [LOAD_STEPS[client], make_shell_step(client, f"touch {marker}"), ANSWER_STEP]
    result, texts = run_evaluation(environment, client, [*steps, ANSWER_STEP], ".")
    assert (result["delta"], result["with_arm"]["load_rate"]) == (0.5, 1)
    assert result["with_arm"]["mean_tokens"] == 3 * TOKENS_PER_REQUEST.get(client, 2)
    assert not any("PERSONAL-COPY" in text for text in texts)
    assert "units/SKILL.md" not in texts[-1] and "Formats values" not in texts[-1]
    assert not marker.exists() and not list(environment.root.rglob("usage.sqlite"))


def test_client_requires_a_trusted_target(environment):
    write_skill_with_cases(environment, make_cases(1))
    assert environment.run_json("eval", "--runner", "codex")["error"]["code"] == "permission-denied"
