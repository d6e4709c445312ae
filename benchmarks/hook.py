"""Benchmarks of `hook` against a bare Python start, and of the commands that the daemon answers."""

import itertools
import json
import os
import shutil
import subprocess
import sys

from benchmarks.harness import make_process_runner
from skillsd import Host
from tests.support.environment import wait_until

GOAL = 2.5
CLIENTS = ("claude-code", "codex")


def run_benchmark(context):
    if not context.includes_peers:
        return context.report_skip("`hook` compares with Python, not with another commit")
    for size in context.sizes:
        tree = context.create_home() / "project"
        shutil.copytree(context.inputs.get_generated_tree(size), tree)
        Host(tree).trust()
        context.make_cli_runner("setup", *CLIENTS, cwd=tree)()
        runners = build_hook_runners(context, tree)
        assert any(runners["`hook`"]() for _ in range(10)), "the hook suggests no skill"
        measure_runners(context, runners, tree, size, ", in-process", None)
        os.environ["SKILLSD_DAEMON"] = "on"
        try:
            wait_for_daemon(context, runners, tree)
            measure_runners(context, runners, tree, size, "", GOAL)
            for arguments in (["list"], ["match", "review this migration"], ["check"]):
                run_cli = context.make_cli_runner(*arguments, cwd=tree, exit_codes=(0, 1))
                context.report_median(f"`{arguments[0]}`, daemon running", size, run_cli)
            memory = get_daemon_status(context, tree)["memory_bytes"] / 1e6
            context.report_row("Daemon memory", size, memory, unit="MB")
        finally:
            context.make_cli_runner("daemon", "stop", cwd=tree)()
            os.environ["SKILLSD_DAEMON"] = "off"
    return None


def build_hook_runners(context, tree):
    """Return, by label, a function that sends a new event each time and returns the output."""
    host = Host(tree)
    skills = [skill for skill in host.skills("model") if skill.scope == "project"]
    static_name = next(
        skill.name
        for skill in skills
        if skill.user_invocable and not host.preview(skill.name).commands
    )
    paths = [tree / f"notes-{index}.txt" for index in range(10)]
    for path in paths:
        path.touch()
    event_indexes = itertools.count()

    def make_runner(event_name, *options, is_invocation=False):
        def run_hook():
            index = next(event_indexes)
            event = {"hook_event_name": event_name, "session_id": str(options), "cwd": str(tree)}
            if event_name == "UserPromptSubmit":
                prompt = skills[index * 37 % len(skills)].description
                prompt = f"${static_name} {index}" if is_invocation else prompt
                event |= {"prompt": prompt, "prompt_id": str(index)}
            else:
                tool_input = {"command": f"cat {paths[index % len(paths)].name} | wc -l"}
                event |= {"tool_name": "Bash", "tool_input": tool_input, "tool_use_id": str(index)}
            argv = [*context.skillsd_argv, "hook", *options]
            data = json.dumps(event).encode()
            result = subprocess.run(argv, cwd=tree, input=data, capture_output=True, check=True)
            # The hook always exits with 0, and reports a failure on stderr.
            assert not result.stderr, result.stderr
            return result.stdout

        return run_hook

    event_names = {
        "prompt": "UserPromptSubmit",
        "before a tool": "PreToolUse",
        "after a tool": "PostToolUse",
    }
    return {
        "`hook`": make_runner("UserPromptSubmit"),
        "`hook --client codex`, loading a skill": make_runner(
            "UserPromptSubmit", "--client", "codex", is_invocation=True
        ),
    } | {
        f"`hook --client {client}`, {label}": make_runner(event_name, "--client", client)
        for client in CLIENTS
        for label, event_name in event_names.items()
    }


def measure_runners(context, runners, tree, size, suffix, goal):
    run_python = make_process_runner(sys.executable, "-c", "pass", cwd=tree)
    for label, run_hook in runners.items():
        value, peer_value = context.measure_medians(run_hook, run_python)
        peer_fields = {"peer": "`python -c pass`", "peer_value": peer_value, "goal": goal}
        context.report_row(label + suffix, size, value, **peer_fields)


def get_daemon_status(context, tree):
    run_cli = context.make_cli_runner("daemon", "status", "--json", cwd=tree)
    return json.loads(run_cli().stdout)


def wait_for_daemon(context, runners, tree):
    """Start the daemon, and wait until it answers every kind of event."""

    def has_answered_all():
        previous_count = get_daemon_status(context, tree).get("answered_count", 0)
        for run_hook in runners.values():
            run_hook()
        answered_count = get_daemon_status(context, tree).get("answered_count", 0)
        return answered_count - previous_count == len(runners)

    wait_until(has_answered_all, 300)
