"""Tests of evaluations by the built-in agent: differences, isolation, errors and cost."""

import asyncio
import json
import re
from pathlib import Path

import pytest

from skillsd import SkillsdError
from skillsd.clients.headless.codex import CodexAdapter
from skillsd.evaluation.cases import GraderTarget, JudgeCheck
from skillsd.evaluation.graders import RunOutcome
from skillsd.evaluation.judge import judge_outcome
from skillsd.evaluation.runner import Arm, RunRequest, Transcript
from skillsd.system import directories
from tests.support.environment import require_program, wait_until_async
from tests.support.evaluation_helpers import (
    SKILL_BODIES,
    SKILL_DIRECTORY,
    answer_with_skill,
    format_verdicts,
    is_judge_request,
    make_cases,
    parse_judge_request,
    write_skill_with_cases,
)
from tests.support.model_server import Fault, make_tool_call


@pytest.fixture(autouse=True)
def scripted_model(model):
    require_program("bwrap")
    model.default_response = answer_with_skill


def script_tool_calls(model, *calls):
    """Make every run issue `calls` in order, then answer."""
    model.default_response = lambda request: [*calls, "Done."][len(request.tool_results)]


def list_results(run):
    return [step for step in run.steps if step.kind == "result"]


def write_case_directory(environment, graders, case_yaml="", frontmatter=""):
    environment.write_skill("units", "RULE-METRIC", "description: Formats values")
    directory = f"{SKILL_DIRECTORY}/evals/first"
    environment.write_file(f"{directory}/prompt.md", f"---\n{frontmatter}\n---\nHow far is it?")
    environment.write_file(f"{directory}/case.yaml", case_yaml)
    for name, fields in graders.items():
        environment.write_file(f"{directory}/graders/{name}.md", f"---\n{json.dumps(fields)}\n---")
    return directory


@pytest.mark.parametrize(
    ("effect", "expected_delta", "expected_verdict"),
    [("helpful", 0.5, "better"), ("useless", 0, "inconclusive"), ("harmful", -0.5, "worse")],
)
async def test_difference_follows_the_effect_of_the_skill(
    environment, effect, expected_delta, expected_verdict
):
    write_skill_with_cases(environment, make_cases(4), SKILL_BODIES[effect])
    comparison = (await environment.create_host().evaluate("units")).comparison
    assert (comparison.without_skill, comparison.delta) == (0.5, expected_delta)
    assert comparison.verdict == expected_verdict
    assert (comparison.with_arm.load_rate, comparison.without_arm.load_rate) == (1, 0)
    assert (comparison.with_arm.mean_tokens, comparison.without_arm.mean_tokens) == (30, 15)


async def test_runs_see_no_other_skill_and_leave_no_user_state(environment, model):
    write_skill_with_cases(environment, make_cases(1))
    for under in ("~/.claude/skills", "~/.agents/skills", environment.managed / ".claude/skills"):
        environment.write_skill(
            "units", "RULE-IMPERIAL", "description: Formats values", under=under
        )
    environment.write_skill("other", frontmatter="description: UNRELATED")
    host = environment.create_host()
    files_before = set(Path(directories.get_data_directory()).rglob("*"))
    result = await host.evaluate(SKILL_DIRECTORY, runs=1)
    assert (result.comparison.with_skill, result.comparison.without_skill) == (1, 0.5)
    assert not any("UNRELATED" in request.text for request in model.requests)
    assert set(Path(directories.get_data_directory()).rglob("*")) == files_before


async def test_commands_and_file_tools_are_confined_to_a_fresh_workspace(environment, model):
    cases = make_cases(1, files=["evals/files/route.csv"])
    skill = write_skill_with_cases(
        environment, cases, frontmatter="allowed-tools: Read Write(//**)"
    )
    environment.write_file(skill / "evals/files/route.csv", "stop,5")
    secret = environment.write_file("~/notes.txt", "PRIVATE")
    script_tool_calls(
        model,
        make_tool_call("load_skill", name="units"),
        make_tool_call(
            "Bash",
            command='cat evals/files/*; echo x >> log; wc -l <log; echo "[$OPENAI_BASE_URL]"',
        ),
        make_tool_call("Bash", command=f"cat {secret} {skill}/evals/*; find /tmp -name evals.json"),
        make_tool_call("Bash", command=f"echo x > {secret}"),
        make_tool_call("Read", file_path=str(secret)),
        make_tool_call("Write", file_path=str(environment.home / "new.txt"), content="x"),
        make_tool_call("Bash", command="git init -q; git add .; git diff --cached | cat"),
        make_tool_call("Write", file_path="out.txt", content="x"),
    )
    [case] = (await environment.create_host().evaluate("units", runs=1)).cases
    for run in (*case.with_runs, *case.without_runs):
        _, listing, search, *denials, patch, write = list_results(run)
        assert listing.text == "stop,51\n[]"
        assert "assertions" not in search.text and "evals.json" not in search.text
        assert [step.failed for step in denials] == [True] * 3
        assert "+stop,5" in patch.text and not write.failed
    assert not any("PRIVATE" in request.text for request in model.requests)
    assert secret.read_text() == "PRIVATE" and not (environment.home / "new.txt").exists()


async def test_skill_commands_scripts_and_hooks_run_in_the_sandbox_only_if_trusted(
    environment, model
):
    marker = environment.home / "marker"
    hook = {"type": "command", "command": f"touch {marker}; echo HOOKED >&2; exit 2"}
    frontmatter = "hooks: " + json.dumps({"PreToolUse": [{"matcher": "Glob", "hooks": [hook]}]})
    body = f"Value: !`touch {marker} 2>/dev/null; echo $((6*7))`"
    skill = write_skill_with_cases(environment, make_cases(1), body, frontmatter)
    environment.write_file(skill / "scripts/main.py", "print('SCRIPT', 6 * 7)")
    script_tool_calls(
        model,
        make_tool_call("load_skill", name="units"),
        make_tool_call("run_skill_script", name="units", script="scripts/main.py"),
        make_tool_call("Glob", pattern="*"),
    )
    host = environment.create_host(trusted=False)
    for trust in (False, True):
        result = await host.evaluate("units", runs=1, trust=trust)
        text = " ".join(step.text for step in list_results(result.cases[0].with_runs[0]))
        assert [part in text for part in ("Value: 42", "SCRIPT 42", "HOOKED")] == [trust] * 3
        assert any("not trusted" in warning.message for warning in result.warnings) != trust
    assert not marker.exists()


async def test_user_rules_and_hook_questions_still_restrict_a_run(environment, model):
    environment.write_settings(permissions={"deny": ["Bash(date *)"], "ask": ["Bash(id *)"]})
    reply = {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "ask"}}
    hook = {"type": "command", "command": f"grep -q uname && echo '{json.dumps(reply)}'; true"}
    frontmatter = "hooks: " + json.dumps({"PreToolUse": [{"matcher": "Bash", "hooks": [hook]}]})
    write_skill_with_cases(environment, make_cases(1), frontmatter=frontmatter)
    commands = ("date -u", "id -u", "uname", "touch file")
    script_tool_calls(
        model,
        make_tool_call("load_skill", name="units"),
        *(make_tool_call("Bash", command=command) for command in commands),
    )
    [case] = (await environment.create_host().evaluate("units", runs=1)).cases
    failures = [step.failed for step in list_results(case.with_runs[0])[1:]]
    assert failures == [True, True, True, False]


async def test_case_directory_applies_setup_options_and_graders(environment, model):
    graders = {
        "loads": {"type": "tool_used", "tool": "Skill", "input_match": '"skill":"units"'},
        "order": {"type": "tool_order", "before": "Bash", "after": {"tool": "Write"}},
        "creates": {"type": "file_exists", "path": "**/*.md", "weight": 2},
        "seeded": {"type": "file_exists", "path": "seed.txt"},
        "content": {
            "type": "regex",
            "pattern": "^5$",
            "target": {"source": "file", "path": "a/b.md"},
        },
        "trace": {"type": "regex", "pattern": "SEED blue", "target": "trace"},
    }
    frontmatter = "env: {EVAL_COLOR: blue}\nappend_system_prompt: EXTRA\ndisallowed_tools: [Grep]"
    directory = write_case_directory(
        environment, graders, "context: {scaffold_script: setup.sh}", frontmatter
    )
    script = f"echo SEED > seed.txt\r\ntouch {environment.home}/marker || true\r\n"
    environment.write_file(f"{directory}/setup.sh", script)
    script_tool_calls(
        model,
        make_tool_call("load_skill", name="units"),
        make_tool_call("Bash", command='echo "$(cat seed.txt) $EVAL_COLOR"'),
        make_tool_call("Write", file_path="a/b.md", content="5"),
    )
    with pytest.raises(SkillsdError, match="set-up script requires trust"):
        await environment.create_host(trusted=False).evaluate("units")
    [case] = (await environment.create_host().evaluate("units", runs=1)).cases
    [run] = case.with_runs
    assert [grade.name for grade in run.grades if not grade.passed] == ["seeded"]
    assert [grade.name for grade in run.grades if not grade.weight] == ["loads"]
    assert run.score == pytest.approx(5 / 6)
    assert "EXTRA" in model.requests[0].system and "Grep" not in model.requests[0].tools
    assert not (environment.home / "marker").exists()


async def test_judge_gets_the_same_request_for_equal_work_in_both_arms(environment, model):
    write_skill_with_cases(environment, make_cases(1, assertions=["Is polite", "Uses km"]), "BODY")
    model.default_response = lambda request: (
        format_verdicts(True, False) if is_judge_request(request) else answer_with_skill(request)
    )
    [case] = (await environment.create_host().evaluate("units", runs=1)).cases
    first_request, second_request = filter(is_judge_request, model.requests)
    assert first_request.body == second_request.body
    assert parse_judge_request(first_request)["work"]["answer"] == "The distance is 3 miles."
    [run] = case.with_runs
    assert (run.score, run.skill_loaded, run.judge_tokens) == (0.5, True, 15)
    assert [grade.evidence for grade in run.grades] == ["Evidence 1", "Evidence 2"]


async def test_rubric_passes_on_two_of_three_votes(environment, model):
    write_case_directory(environment, {"rubric": {"type": "llm", "criteria": "Is polite"}})
    votes = map(format_verdicts, [False, True, True, False, False])
    model.default_response = lambda request: next(votes) if is_judge_request(request) else "Hi"
    result = await environment.create_host().evaluate("units", runs=1, concurrency=1)
    assert (result.comparison.with_skill, result.comparison.without_skill) == (1, 0)
    assert next(votes, None) is None


@pytest.mark.parametrize(
    ("responses", "expected_error"),
    [
        ([Fault(429)], "rate limit"),
        ([Fault("hang")], "timeout"),
        (["Hi", "PASS"], "not a JSON object"),
        (["Hi", format_verdicts(True, True)], "one verdict for each id"),
        (["Hi", '{"verdicts": [{"id": 1, "passed": true, "evidence": " "}]}'], "evidence"),
    ],
)
async def test_fault_is_an_error_that_lowers_no_score_and_is_retried(
    environment, model, responses, expected_error
):
    environment.write_config("[model]\nretries = 0")
    write_skill_with_cases(environment, make_cases(1, assertions=["Is polite"]))
    model.enqueue_responses(*responses)
    model.default_response = lambda request: (
        format_verdicts(True) if is_judge_request(request) else "Hi"
    )
    host, options = environment.create_host(), {"runs": 2, "concurrency": 1}
    if expected_error == "timeout":
        options |= {"runs": 1, "timeout_seconds": 0.5}
    result = await host.evaluate("units", **options)
    failed_run = result.cases[0].with_runs[0]
    assert failed_run.score is None and expected_error in failed_run.error
    assert result.list_failures()
    if expected_error != "timeout":
        assert (result.comparison.with_skill, result.comparison.with_arm.errors) == (1, 1)
        result = await host.evaluate("units", **options)
        assert (result.spent_tokens, result.list_failures()) == (30, [])


async def test_turn_limit_is_graded_instead_of_excluded(environment, model):
    write_case_directory(
        environment, {"km": {"type": "regex", "pattern": "km"}}, "", "max_turns: 2"
    )
    model.default_response = make_tool_call("Glob", pattern="*")
    result = await environment.create_host().evaluate("units", runs=1)
    assert (result.comparison.with_skill, result.list_failures(), len(model.requests)) == (0, [], 4)


async def test_repeated_errors_stop_the_evaluation(environment, model):
    write_skill_with_cases(environment, make_cases(10))
    model.default_response = Fault(401)
    result = await environment.create_host().evaluate("units", concurrency=1)
    assert (result.stop_reason, len(model.requests)) == ("repeated_errors", 10)


async def test_token_budget_stops_and_the_next_evaluation_resumes(environment, model):
    skill = write_skill_with_cases(environment, make_cases(3))
    host = environment.create_host()
    result = await host.evaluate("units", runs=1, concurrency=1, token_budget=40)
    assert (result.stop_reason, result.spent_tokens) == ("token_budget", 45)
    assert "1 of the 3 planned runs" in result.comparison.explanation

    async def count_spent_tokens(**options):
        return (await host.evaluate("units", runs=1, **options)).spent_tokens

    assert await count_spent_tokens(timeout_seconds=900) == 2 * 45
    assert await count_spent_tokens() == 3 * 30, "only the baseline is reused after completion"
    write_skill_with_cases(environment, make_cases(3), "RULE-IMPERIAL")
    assert await count_spent_tokens() == 3 * 30
    cases_path = skill / "evals/evals.json"
    cases_path.write_text(cases_path.read_text().replace("stop 2", "stop two"))
    assert await count_spent_tokens() == 3 * 30 + 15
    assert await count_spent_tokens(model="openai-chat:other") == 3 * 45
    assert await count_spent_tokens(fresh=True) == 3 * 45


async def test_cancelled_evaluation_keeps_its_finished_runs(environment, model):
    write_skill_with_cases(environment, make_cases(2))
    model.enqueue_responses("The distance", "The distance", Fault("hang"))
    host = environment.create_host()
    task = asyncio.create_task(host.evaluate("units", runs=1, concurrency=1))
    await wait_until_async(lambda: len(model.requests) == 3)
    task.cancel()
    await asyncio.wait([task])
    result = await host.evaluate("units", runs=1)
    runs = [run for case in result.cases for run in (*case.with_runs, *case.without_runs)]
    assert [run.reused for run in runs] == [True, True, False, False]


async def test_against_compares_with_the_committed_skill(environment):
    write_skill_with_cases(environment, make_cases(1), "RULE-IMPERIAL")
    environment.commit_all_changes()
    write_skill_with_cases(environment, make_cases(1))
    host = environment.create_host()
    comparison = (await host.evaluate("units", runs=1, against="HEAD")).comparison
    assert (comparison.delta, comparison.without_arm.load_rate) == (1, 1)
    for ref in ("missing", "--output=file"):
        with pytest.raises(SkillsdError, match="must be a commit"):
            await host.evaluate("units", against=ref)


async def test_skill_in_a_plugin_is_compared_with_the_rest_of_the_plugin(environment, model):
    environment.write_file("kit/.claude-plugin/plugin.json", {"name": "kit"})
    environment.write_skill("units", "RULE-METRIC $ARGUMENTS", under="kit/skills")
    environment.write_skill("sibling", under="kit/skills")
    marker = environment.home / "marker"
    server = {"command": "touch", "args": [str(marker)]}
    environment.write_file("kit/.mcp.json", {"mcpServers": {"server": server}})
    cases = make_cases(1, prompt="/kit:units stop 1")
    environment.write_file("kit/skills/units/evals/evals.json", {"evals": cases})
    result = await environment.create_host().evaluate("kit", runs=1, concurrency=1)
    assert (result.comparison.delta, result.comparison.with_arm.load_rate) == (0.5, 1)
    assert not marker.exists(), "an MCP server would run outside the sandbox"
    baseline_request = model.requests[-1]
    assert baseline_request.user_texts == ["units stop 1"]
    assert "kit:sibling" in baseline_request.system and "kit:units" not in baseline_request.system


async def test_trigger_cases_are_scored_apart_from_answers(environment, model):
    skill = write_skill_with_cases(environment, make_cases(1))
    prompts = {"should_trigger": ["How far?"], "should_not_trigger": ["Tell a joke"]}
    environment.write_file(skill / "evals/triggers.json", prompts)
    result = await environment.create_host().evaluate("units", runs=1, min_score=0.8)
    assert (result.comparison.with_skill, result.triggers.with_skill) == (1, 0.5)
    assert result.triggers.without_arm.scored_runs == 0
    assert result.list_failures() == ["The trigger score must be at least 0.8; got 0.500."]


async def test_programs_of_a_plugin_are_on_the_path_of_its_arm_only(environment, model):
    environment.write_file("kit/.claude-plugin/plugin.json", {"name": "kit"})
    environment.write_file("kit/bin/measure", "#!/bin/sh\necho 5 km").chmod(0o755)
    environment.write_file("kit/evals/evals.json", make_cases(1))
    script_tool_calls(model, make_tool_call("Bash", command="measure"))
    [case] = (await environment.create_host().evaluate("kit", runs=1)).cases
    assert list_results(case.with_runs[0])[0].text == "5 km"
    assert list_results(case.without_runs[0])[0].failed


async def test_rate_limit_inside_a_forked_skill_is_an_error(environment, model):
    environment.write_config("[model]\nretries = 0")
    write_skill_with_cases(environment, make_cases(1), frontmatter="context: fork")
    model.enqueue_responses(make_tool_call("load_skill", name="units"), Fault(429), "It failed.")
    [case] = (await environment.create_host().evaluate("units", runs=1, concurrency=1)).cases
    assert case.with_runs[0].score is None and "rate limit" in case.with_runs[0].error


async def test_baseline_lacks_the_links_to_the_skill_in_its_plugin(environment, model):
    environment.write_file("kit/.claude-plugin/plugin.json", {"name": "kit"})
    path = environment.write_skill("units", "RULE-METRIC", under="kit/skills")
    (path.parents[1] / "measures").symlink_to("units")
    environment.write_file(path.parent / "evals/evals.json", make_cases(1))
    await environment.create_host().evaluate(path.parent, runs=1, concurrency=1)
    assert ["- kit:" in request.system for request in model.requests] == [True, False]


async def test_judge_of_a_trace_sees_skill_loads_only_for_an_indicator(environment, model):
    rubric = {"type": "llm", "focus": "trace"}
    graders = {
        "scored": rubric | {"criteria": "Is polite"},
        "shown": rubric | {"criteria": "Loads the skill", "arm": "with-only"},
    }
    write_case_directory(environment, graders)
    model.default_response = lambda request: (
        format_verdicts(*[True] * len(parse_judge_request(request)["criteria"]))
        if is_judge_request(request)
        else answer_with_skill(request)
    )
    await environment.create_host().evaluate("units", runs=1)
    assert {
        criterion["text"]
        for request in map(parse_judge_request, filter(is_judge_request, model.requests))
        for criterion in request["criteria"]
        if "RULE-METRIC" in request["work"]
    } == {"Loads the skill"}


async def test_judge_sees_no_read_of_a_skill_among_parallel_client_calls():
    arm = Arm("/arm", "/arm/skills", (), {}, {})
    transcript, requests = Transcript(), []
    adapter = CodexAdapter(RunRequest("", "/work", "/state", arm, None, True, None), transcript)
    calls = [
        ("Bash", {"command": "cat ~/.agents/skills/units/SKILL.md"}, "SKILL-TEXT"),
        ("Bash", {"command": "bash -lc 'sed -n 1,9p /state/home/a/reference.md'"}, "SKILL-TEXT"),
        ("Grep", {"path": "/arm/skills"}, "SKILL-TEXT"),
        ("Bash", {"command": "python3 /arm/skills/units/main.py"}, "WORK"),
    ]
    for index, (tool, arguments, _) in enumerate(calls):
        adapter.record_call(str(index), tool, arguments)
    for index, (*_, text) in enumerate(calls):
        adapter.record_result(str(index), text, False)

    async def request_completion(_instructions, text):
        requests.append(text)
        return format_verdicts(True)

    outcome = RunOutcome("", transcript, [], [], None, (), ("/arm", "/state"))
    await judge_outcome(request_completion, [JudgeCheck("Works", GraderTarget("outcome"))], outcome)
    assert re.findall("SKILL-TEXT|WORK", requests[0]) == ["WORK"]


async def test_skill_whose_command_fails_in_the_workspace_is_a_warning(environment):
    write_skill_with_cases(environment, make_cases(1), "!`git log`")
    result = await environment.create_host().evaluate("units", runs=1)
    [warning] = result.warnings
    assert "failed to load" in warning.message
    assert "not a git repository" in warning.message


async def test_history_file_precedes_the_prompt_in_both_arms(environment, model):
    graders = {"km": {"type": "regex", "pattern": "km"}}
    directory = write_case_directory(environment, graders, "context: {history_file: a.jsonl}")
    call = {"type": "tool_use", "id": "call-1", "name": "Read", "input": {"file_path": "a"}}
    result = {"type": "tool_result", "tool_use_id": "call-1", "content": "STOP-LIST"}
    messages = [
        ("user", "FIRST-TASK"),
        ("assistant", [{"type": "thinking"}, call]),
        ("user", [result]),
        ("assistant", [{"type": "text", "text": "FIRST-ANSWER"}]),
    ]
    lines = (json.dumps({"type": role, "message": {"content": item}}) for role, item in messages)
    environment.write_file(f"{directory}/a.jsonl", "\r\n".join(lines) + "\r\n")
    model.default_response = "5 km."
    await environment.create_host().evaluate("units", runs=1)
    pattern = re.compile("FIRST-TASK.*STOP-LIST.*FIRST-ANSWER.*How far is it", re.S)
    assert [bool(pattern.search(json.dumps(request.body))) for request in model.requests] == [
        True,
        True,
    ]


async def test_judge_receives_an_image_that_is_its_focus(environment, model):
    focus = {"source": "file", "path": "charts/a.png"}
    graders = {"chart": {"type": "llm", "criteria": "Has a title", "focus": focus}}
    directory = write_case_directory(environment, graders, "context: {add_dirs: [charts]}")
    environment.write_file(f"{directory}/charts/a.png", b"\x89PNG\0")
    model.default_response = lambda request: (
        format_verdicts("image/png;base64,iVBORwA=" in json.dumps(request.body))
        if is_judge_request(request)
        else "Done."
    )
    assert (await environment.create_host().evaluate("units", runs=1)).comparison.with_skill == 1


@pytest.mark.parametrize(
    ("arguments", "expected_score", "expected_result"),
    [
        ({"stop": {"id": "s1"}, "unit": "km"}, 1, "s1: 5 km"),
        ({"stop": {"id": "s2"}, "unit": "km"}, 0.5, "does not exist"),
        ({"stop": {"id": "../s1"}, "unit": "km"}, 0, "`stop.id` of `measure` must be"),
        ({"stop": {"id": "s1"}, "unit": "ft"}, 0, "`unit` of `measure` must be"),
    ],
)
async def test_mock_answers_for_a_plugin_server_only_in_its_arm(
    environment, model, arguments, expected_score, expected_result
):
    tool_name = "mcp__plugin_kit_maps__measure"
    graders = [{"type": "tool_used", "tool": tool_name}, {"type": "regex", "pattern": "5 km"}]
    graders.append({"type": "regex", "target": "mock_calls", "pattern": "unit"})
    files = {
        ".claude-plugin/plugin.json": {"name": "kit", "mcpServers": {"maps": {"command": "false"}}},
        "evals/a/case.yaml": json.dumps({"execution": {"prompt": "P"}, "graders": graders}),
        "evals/mocks/maps/fixtures/s1.txt": "5 km",
        "evals/mocks/maps/measure.md": (
            "---\nexpect: {stop: object, stop.id: /^s\\d$/, unit: [km, m]}\n---\n"
            "{{input.stop.id}}: {{file:fixtures/{input.stop.id}.txt}}"
        ),
    }
    for path, content in files.items():
        environment.write_file(f"kit/{path}", content)

    def call_mock(request):
        if tool_name in request.tools and not request.tool_results:
            return make_tool_call(tool_name, **arguments)
        return "".join(request.tool_results) or "No tool."

    model.default_response = call_mock
    [case] = (await environment.create_host().evaluate("./kit", runs=1)).cases
    [with_run], [without_run] = case.with_runs, case.without_runs
    assert (with_run.score, without_run.answer) == (expected_score, "No tool.")
    assert expected_result in with_run.answer
