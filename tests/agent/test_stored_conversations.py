"""Tests of storing and continuing conversations."""

import json
import os
import stat
import time
from pathlib import Path
from uuid import uuid4

import pytest

from skillsd.agent import conversation_store
from skillsd.agent.conversation_store import ConversationStore, StoredConversation
from skillsd.agent.prompt_context import PromptState
from skillsd.system.directories import get_data_directory
from tests.support.agent_helpers import expect_error, run_task
from tests.support.example_plugin import build_hook_groups
from tests.support.model_server import Fault, make_tool_call


def list_stored_files():
    return list(Path(get_data_directory()).glob("conversations/*/*"))


async def test_continued_conversation_keeps_history_prompt_and_guards(environment, each_model):
    guard = json.dumps({"PreToolUse": build_hook_groups("echo Guarded >&2; exit 2", "Bash")})
    environment.write_skill("careful", "Skill text", f"hooks: {guard}\nallowed-tools: Write")
    environment.write_settings(hooks={"SessionStart": build_hook_groups("echo Again", "resume")})
    each_model.enqueue_responses(make_tool_call("Glob", pattern="*"), "First answer")
    first_result = await run_task(environment, "/careful", store=True)
    each_model.enqueue_responses(
        make_tool_call("Bash", command="ls"), make_tool_call("Write", file_path="a", content="")
    )
    second_result = await run_task(environment, "Follow up", resume=True)
    assert second_result.session_id == first_result.session_id
    assert len({request.system for request in each_model.requests}) == 1
    for text in ("Skill text", "First answer", "Again", "Follow up"):
        assert each_model.requests[-1].text.count(text) == 1, text
    assert "Guarded" in each_model.tool_results[1] and "not permitted" in each_model.tool_results[2]
    [path] = list_stored_files()
    assert [stat.S_IMODE(entry.stat().st_mode) for entry in (path, path.parent)] == [0o600, 0o700]


async def test_failed_turn_is_stored_and_library_run_is_not(environment, model):
    await run_task(environment)
    with expect_error("not-found", "No conversation"):
        await run_task(environment, resume=True)
    model.enqueue_responses(Fault(400))
    with expect_error("model-failed"):
        await run_task(environment, "First task", store=True)
    await run_task(environment, "Retry", resume=True)
    assert "First task" in model.requests[-1].text


async def test_unknown_damaged_or_newer_conversation_is_rejected(environment, model):
    session_id = (await run_task(environment, store=True)).session_id
    [path] = list_stored_files()
    fields = json.loads(path.read_text())
    with expect_error("not-found"):
        await run_task(environment, resume=f"../{path.parent.name}/{session_id}")
    for text, code in (
        (json.dumps(fields | {"version": 2}), "newer-format"),
        (json.dumps(fields | {"messages": [1]}), "unreadable"),
        ("{", "unreadable"),
    ):
        path.write_text(text)
        with expect_error(code):
            await run_task(environment, resume=session_id)
        assert path.read_text() == text


async def test_version_1_file_is_continued(environment, model):
    session_id = (await run_task(environment, store=True)).session_id
    request = {"kind": "request", "parts": [{"part_kind": "user-prompt", "content": "Old task"}]}
    response = {"kind": "response", "parts": [{"part_kind": "text", "content": "Old answer"}]}
    fields = {
        "version": 1,
        "session_id": session_id,
        "prompt": {
            "system_prompt": "Old prompt",
            "system_prompt_checksums": {},
            "sent_checksums": {},
        },
        "messages": [request, response],
        "log": [{"role": "user", "text": "Old task"}, {"role": "assistant", "text": "Old answer"}],
        "touched_files": [str(environment.repo / "a.txt")],
        "skills": [{"name": "removed", "real_path": "/absent/SKILL.md", "text": "Body"}],
    }
    environment.write_file(list_stored_files()[0], fields)
    await run_task(environment, resume=session_id)
    assert model.requests[-1].system == "Old prompt" and "Old answer" in model.requests[-1].text


def test_concurrent_continuations_keep_both_turns(environment):
    stores = [ConversationStore(str(environment.repo)) for _ in range(2)]
    stored = StoredConversation(1, str(uuid4()), PromptState(), [], [], [], [])
    session_id = stores[0].save_conversation(stored)
    other_copy = stores[1].load_conversation(session_id)
    stored.touched_files.append("a.txt")
    assert stores[0].save_conversation(stored) == session_id
    assert stores[1].save_conversation(other_copy) != session_id
    assert stores[1].load_conversation(session_id).touched_files == ["a.txt"]


@pytest.mark.slow
def test_run_command_continues_latest_conversation(environment, model):
    first_result = environment.run_json("run", "First task")
    assert environment.run_json("run", "--continue", "More")["session"] == first_result["session"]
    assert model.requests[-1].user_texts == ["First task", "More"]


def test_oldest_conversations_are_deleted_beyond_the_age_or_total_size_limit(
    environment, monkeypatch
):
    monkeypatch.setattr(conversation_store, "TOTAL_SIZE_LIMIT", 2500, raising=False)

    def save_conversation(age_days, text):
        stored = StoredConversation(1, str(uuid4()), PromptState(text), [], [], [], [])
        session_id = ConversationStore(str(environment.repo)).save_conversation(stored)
        [path] = (path for path in list_stored_files() if path.stem == session_id)
        os.utime(path, (time.time() - age_days * 86_400,) * 2)
        return path

    expired_path = save_conversation(31, "")
    paths = [save_conversation(3, "x" * 1000)]
    assert not expired_path.exists()
    paths += [save_conversation(age_days, "x" * 1000) for age_days in (2, 1, 0)]
    assert set(list_stored_files()) == set(paths[1:])
