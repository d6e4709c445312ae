"""Tests of invocation and compaction in each client's TUI, under tmux."""

import json

import pytest

from tests.support.clients import (
    CLIENTS,
    connect_client,
    count_runs,
    format_invocation,
    get_foreign_directory,
    get_native_directory,
    open_tui,
    submit_prompt,
    wait_for_input,
    write_counted_skill,
)

pytestmark = pytest.mark.clients

COMPACTION_COMMANDS = {"gemini": "/compress"}


@pytest.mark.parametrize("client", CLIENTS)
def test_typed_commands_are_rendered_once_and_restored_after_compaction(environment, client):
    foreign, user_only = get_foreign_directory(client), "disable-model-invocation: true"
    # This exceeds the length at which each client cuts a hook's context by default.
    body = "Ship [$0] to [$1].\n" + "A line of a long skill.\n" * 500 + "LAST-LINE"
    write_counted_skill(environment, "ship", body, user_only, under=foreign)
    connect_client(environment, client)
    write_counted_skill(environment, "own", "Own [$ARGUMENTS]", under=get_native_directory(client))
    late_directory = "~/.agents/skills" if client == "claude-code" else "~/.claude/skills"
    write_counted_skill(environment, "late", "Late [$ARGUMENTS]", under=late_directory)
    with open_tui(environment, client, ["Reply one.", "Reply two.", "Reply three."]) as terminal:
        wait_for_input(terminal, client)
        text = submit_prompt(terminal, format_invocation(client, 'ship v2 "eu west"'))
        assert "Ship [v2] to [eu west]." in text
        assert "LAST-LINE" in text
        assert "Result: OUTPUT-ship" in text
        terminal.wait_for_text("Reply one.")

        text = submit_prompt(terminal, format_invocation(client, "own first second"))
        assert "Own [first second]\nResult: OUTPUT-own" in text
        terminal.wait_for_text("Reply two.")

        text = submit_prompt(terminal, format_invocation(client, "late third fourth"))
        assert "Late [third fourth]\nResult: OUTPUT-late" in text
        terminal.wait_for_text("Reply three.")

        command = COMPACTION_COMMANDS.get(client, "/compact")
        terminal.type_text(command)
        terminal.wait_for_text(command)  # an earlier Enter selects another command in the menu
        terminal.wait_for(lambda: terminal.press_key("Enter") or is_compacted(terminal))
        if client == "opencode":  # it shows the compaction before that has ended
            terminal.wait_for(lambda: is_compaction_recorded(environment))
        submit_prompt(terminal, "carry on with the work")
        text = terminal.wait_for(
            lambda: next((text for text in terminal.run.texts if "with the work" in text), None)
        )
        history = text.partition("loaded earlier in this conversation")[2]
        assert "Late [third fourth]\nResult: OUTPUT-late" in history
    assert [count_runs(environment, name) for name in ("ship", "own", "late")] == [1, 1, 1]


def is_compacted(terminal):
    screen = terminal.read_screen().lower()
    return any(
        text in screen
        for text in ("compacted", "compressed from", "compaction ·", "compaction completed")
    )


def is_compaction_recorded(environment):
    paths = environment.home.glob(".local/*/skillsd/client-sessions/*.json")
    return any(json.loads(path.read_text())["is_compacted"] for path in paths)
