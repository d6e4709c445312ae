"""Tests that the resident process's answers and effects equal the in-process ones."""

import itertools
import json
import os
import random
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from functools import partial
lazy import termios

import pytest

from skillsd.clients.hook import HookOptions, answer_hook
from skillsd.daemon.lifecycle import stop_daemon
from skillsd.integration.call_log import was_call_running
from skillsd.integration.state import make_state_key, read_state
from skillsd.runtime.usage import read_totals
from tests.support.environment import SKILLSD

pytestmark = pytest.mark.slow

CODEX = ("--client", "codex")
IN_PROCESS = {"SKILLSD_DAEMON": "off"}
TOPICS = {
    "deploy": "Deploy a service to production",
    "invoice": "Extract totals from PDF invoices",
    "migrate": "Write a PostgreSQL schema migration",
    "changelog": "Summarize commits as release notes",
}
DIRECTORIES = (".claude/skills", ".agents/skills", "~/.claude/skills", "web/.claude/skills")
FILES = ("main.py", "web/app.ts", *(f".claude/skills/{name}/SKILL.md" for name in TOPICS))


def apply_random_edit(environment, rng):
    """Change a skill, a settings file or the project's trust."""
    name, directory = rng.choice(list(TOPICS)), rng.choice(DIRECTORIES[:1] * 3 + DIRECTORIES)
    match rng.choice(["write"] * 4 + ["delete", "policy", "settings", "config", "trust"]):
        case "write":
            extra_line = rng.choice(
                ["", "", "paths: '*.py'", "disable-model-invocation: true", "allowed-tools: Bash"]
            )
            body = f"Step {rng.randrange(10)} for $0" + rng.choice(["", "", " !`echo ran`"])
            frontmatter = f"description: {rng.choice(list(TOPICS.values()))}\n{extra_line}"
            environment.write_skill(name, body, frontmatter, under=directory)
        case "delete":
            shutil.rmtree(environment.write_skill(name, under=directory).parent)
        case "policy":
            text = f"policy:\n  allow_implicit_invocation: {rng.choice(['true', 'false'])}\n"
            environment.write_file(f"{directory}/{name}/agents/openai.yaml", text)
        case "settings":
            state = rng.choice(["on", "off", "name-only", "user-invocable-only"])
            values = rng.choice(
                [
                    {},
                    {"skillOverrides": {name: state}},
                    {"permissions": {"deny": [f"Skill({name})"]}},
                ]
            )
            environment.write_layer(rng.choice(["user", "project", "local", "managed"]), values)
        case "config":
            environment.write_config(f"[match]\nthreshold = {rng.choice([0.1, 0.5, 0.99])}\n")
        case "trust":
            environment.create_host(trusted=rng.random() < 0.6)


def choose_event(rng):
    """Return a client's name, an event's name and its fields."""
    name = rng.choice(list(TOPICS))
    client = rng.choice(["codex", "codex", "claude-code"])
    tool_fields = {"tool_name": "Bash", "tool_input": {"command": f"cat {rng.choice(FILES)}"}}
    return rng.choice(
        [
            ("", "UserPromptSubmit", {"prompt": TOPICS[name]}),
            (client, "UserPromptSubmit", {"prompt": TOPICS[name]}),
            (client, "UserPromptSubmit", {"prompt": f"/{name} now"}),
            (client, "SessionStart", {"source": "compact"}),
            (client, rng.choice(["PreToolUse", "PermissionRequest"]), tool_fields),
            (client, "PostToolUse", tool_fields),
        ]
    )


def read_comparable_state(session_id):
    values = vars(read_state(make_state_key(session_id)))
    text = json.dumps(values | {"start_time": 0, "event_times": list(values["event_times"])})
    return text.replace(session_id, "session")  # a grant stores the session's variables


def count_uses(environment):
    return sum(total.uses for total in read_totals(str(environment.repo)).values())


def run_command(environment, *arguments, **options):
    result = environment.run_cli(*arguments, **options)
    return result.returncode, result.stdout, result.stderr


def compare_event(environment, daemon, rng, step_index, *, should_kill):
    """Send one random event to a session of hook processes, and to one in this process."""
    client, event_name, fields = choose_event(rng)
    build_event = partial(daemon.build_event, event_name, turn_id=str(step_index), **fields)
    pid, kill_delay_seconds = daemon.get_status()["pid"], rng.uniform(0, 0.05)
    initial_use_count = count_uses(environment)
    options = ("--client", client) if client else ()
    process = daemon.spawn_hook(build_event(session_id=f"actual-{client}"), *options)
    if should_kill:
        time.sleep(kill_delay_seconds)
        os.kill(pid, signal.SIGKILL)
    output = process.communicate(timeout=120)[0]
    added_use_count = count_uses(environment) - initial_use_count

    event = build_event(session_id=f"expected-{client}").encode()
    assert json.loads(output or "null") == answer_hook(event, HookOptions(client)), step_index
    assert read_comparable_state(f"actual-{client}") == read_comparable_state(f"expected-{client}")
    assert count_uses(environment) == initial_use_count + 2 * added_use_count
    return bool(output)


@pytest.mark.parametrize("seed", range(int(os.environ.get("SKILLSD_TEST_SEED_COUNT", 1))))
def test_random_edits_and_kills_never_change_an_answer(environment, daemon, seed):
    rng = random.Random(seed)
    for path in FILES[:2]:
        environment.write_file(path)
    for name, description in TOPICS.items():
        environment.write_skill(name, "Use $0", f"description: {description}")
    answered_count = reply_count = 0
    for round_index in range(6):
        daemon.start_process()
        for step_index in range(round_index * 15, round_index * 15 + 14):
            for _ in range(rng.randrange(3)):
                apply_random_edit(environment, rng)
            reply_count += compare_event(environment, daemon, rng, step_index, should_kill=False)
        arguments = [["list", "--json"], ["match", TOPICS["deploy"]], ["check"]][round_index % 3]
        run_query = partial(run_command, environment, *arguments)
        assert run_query() == run_query(env=IN_PROCESS)
        answered_count += daemon.get_status()["answered_count"]
        compare_event(environment, daemon, rng, step_index + 1, should_kill=True)
    assert answered_count > 45
    assert reply_count > 15


def test_hung_daemon_applies_nothing_after_the_fallback(environment, daemon):
    pid = daemon.start_process()
    os.kill(pid, signal.SIGSTOP)
    assert "Deploy now" in daemon.send_prompt("$deploy now", *CODEX, turn_id="1")
    state = vars(read_state(make_state_key("session")))
    os.kill(pid, signal.SIGCONT)
    assert daemon.get_status()["pid"] == pid
    assert vars(read_state(make_state_key("session"))) == state
    assert count_uses(environment) == 1


def test_caller_logs_the_tool_call_that_the_daemon_answers(environment, daemon):
    daemon.start_process()
    event = daemon.build_event("PreToolUse", tool_name="Bash", tool_input={"command": "make"})
    daemon.call_until_counted(lambda: daemon.spawn_hook(event, *CODEX).communicate(timeout=120))
    assert was_call_running(str(environment.repo), time.time())


def test_concurrent_events_of_one_session_are_each_applied_once(environment, daemon):
    daemon.start_process()
    events = [
        daemon.build_event("UserPromptSubmit", prompt=f"$deploy {index}", turn_id=str(index))
        for index in range(4)
    ]
    processes = [daemon.spawn_hook(event, *CODEX) for event in events * 2]
    output = "".join(process.communicate(timeout=120)[0] for process in processes)
    assert [output.count(f"Deploy {index}") for index in range(4)] == [1] * 4
    assert len(read_state(make_state_key("session")).event_times) == count_uses(environment) == 4


@pytest.mark.parametrize("kind", ["command", "hook"])
def test_commands_and_guard_hooks_run_once_in_the_calling_process(environment, daemon, kind):
    script = environment.write_file("record.sh", 'echo "$CALLER" >> callers')
    if kind == "command":
        environment.write_skill("deploy", "!`sh record.sh`", "allowed-tools: Bash(sh record.sh)")
    else:
        handler = {"type": "command", "command": f"sh {script}"}
        environment.write_settings(hooks={"UserPromptExpansion": [{"hooks": [handler]}]})
    daemon.start_process()
    callers, indexes = [], itertools.count()

    def invoke_skill():
        callers.append(caller := f"caller-{next(indexes)}")
        daemon.send_prompt("$deploy", *CODEX, turn_id=caller, env={"CALLER": caller})

    daemon.call_until_counted(invoke_skill, "declined_count")
    assert (environment.repo / "callers").read_text().split() == callers
    assert count_uses(environment) == len(callers)


def test_each_caller_gets_the_answer_for_its_own_variables_and_directory(environment, daemon):
    environment.write_skill("relocated", under=environment.root / "claude" / "skills")
    environment.write_skill("nested", under="web/.claude/skills")
    daemon.start_process()
    relocation = {"CLAUDE_CONFIG_DIR": str(environment.root / "claude")}
    for options, expected_names in [
        ({}, set()),
        ({"env": relocation}, {"relocated"}),
        ({"cwd": "web"}, {"nested"}),
        ({"env": {"UNRELATED": "value"}}, set()),
    ]:
        skills = daemon.call_until_counted(partial(environment.run_json, "list", **options))
        assert {skill["name"] for skill in skills} & {"relocated", "nested"} == expected_names
    assert len(daemon.get_status()["workspaces"]) == 3


def test_edit_of_the_global_ignore_file_is_seen(environment, daemon):
    environment.write_skill("nested", under="web/.claude/skills")
    daemon.start_process()
    list_skills = partial(environment.run_json, "list", "--file", "web/app.ts")
    assert len(daemon.call_until_counted(list_skills)) == 2
    environment.write_file("~/.config/git/ignore", "web/\n")
    assert len(daemon.call_until_counted(list_skills)) == 1


def test_generated_entries_are_refreshed_by_the_caller(environment, daemon):
    assert environment.run_cli("setup", "claude-code").returncode == 0
    daemon.start_process()
    for name in ("first", "second"):
        environment.write_skill(name, under=".agents/skills")
        daemon.send_prompt("hello", "--client", "claude-code", prompt_id=name)
        assert (environment.home / ".claude" / "commands" / f"{name}.md").exists()


def run_in_terminal(environment, arguments, env):
    """Return what `skillsd ARGUMENTS` writes to a terminal of 50 columns."""
    controller, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 50))
    variables = {name: value for name, value in os.environ.items() if name != "COLUMNS"}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    variables |= {"TERM": "xterm"} | env
    subprocess.run([*SKILLSD, *arguments], cwd=environment.repo, env=variables, **streams)
    os.close(terminal)
    output = b""
    with suppress(OSError), open(controller, "rb", buffering=0) as stream:
        while chunk := stream.read(4096):
            output += chunk
    return output


def test_queries_have_the_same_output_and_exit_code(environment, daemon):
    environment.write_file(".claude/skills/broken/SKILL.md", "---\ndescription: [é\n")
    daemon.start_process()
    for arguments, exit_code in [(["check"], 1), (["list"], 0), (["match", "--json"], 2)]:
        run_query = partial(run_command, environment, *arguments)
        result = daemon.call_until_counted(run_query)
        assert result == run_query(env=IN_PROCESS)
        assert result[0] == exit_code
    for arguments in (["list"], ["check"]):
        output = daemon.call_until_counted(partial(run_in_terminal, environment, arguments, {}))
        assert b"\x1b[" in output
        assert output == run_in_terminal(environment, arguments, IN_PROCESS)
    assert run_command(environment, "match", "--batch", stdin='"deploy"')[1].count("deploy")
    stop_daemon()
    environment.run_cli("list")
    assert daemon.get_status()["state"] == "stopped"
