"""Tests of the system prompt, the instruction files, and the updates in later user turns."""

import re
import shutil

from tests.support.agent_helpers import FakeApprover, create_agent_session, run_task
from tests.support.model_server import make_tool_call


async def test_system_prompt_is_constant_and_changes_go_into_user_turn(environment, model):
    environment.write_settings()
    for index in range(80):
        description = f"description: Handles topic{index} {'and related work ' * 18}"
        environment.write_skill(f"skill-{index}", frontmatter=description)
    environment.write_file("CLAUDE.md", "Use tabs.")
    async with create_agent_session(environment) as session:
        await session.send_message("Help with topic3")
        environment.write_skill("zebra", frontmatter="description: Counts zebra stripes")
        environment.write_file("CLAUDE.md", "Use spaces.")
        shutil.rmtree(environment.repo / ".claude/skills/skill-3")
        await session.send_message("Count the zebra stripes")
        await session.send_message("Help with topic79")
    assert len({request.system for request in model.requests}) == 1
    assert model.requests[0].body["tools"] == model.requests[2].body["tools"]
    user_text = "\n".join(model.requests[2].user_texts)
    for fragment in ("- zebra: Counts", "Use spaces.", "no longer available:\n- skill-3"):
        assert user_text.count(fragment) == 1, fragment


async def test_instruction_files_load_with_imports_and_nested_files(environment, model):
    files = {
        "~/.claude/CLAUDE.md": "Personal rule @~/notes.md",
        "~/notes.md": "Personal import",
        "CLAUDE.md": "\ufeffRoot rule\r\n<!-- A comment -->\r\nSee @docs/a\\ b.md. `@code.md`",
        "docs/a b.md": "Imported rule @../CLAUDE.md",
        "code.md": "In a code span",
        "AGENTS.md": "Shadowed rule",
        "CLAUDE.local.md": "Local rule",
        "api/CLAUDE.md": "Nested rule",
        "api/src/main.py": "pass",
    }
    for path, text in files.items():
        environment.write_file(path, text)
    model.enqueue_responses(*[make_tool_call("Read", file_path="api/src/main.py")] * 2)
    await run_task(environment)
    system = model.requests[0].system
    expected_texts = [
        "Personal rule",
        "Personal import",
        "Root rule",
        "Imported rule",
        "Local rule",
    ]
    assert sorted(expected_texts, key=system.index) == expected_texts
    for text in ("A comment", "In a code span", "Shadowed rule", "Nested rule", "\r"):
        assert text not in system
    assert ["Nested rule" in result for result in model.tool_results] == [True, False]


async def test_agents_md_loads_without_claude_md(environment, model):
    environment.write_settings(claudeMdExcludes=["**/legacy/AGENTS.md"])
    for directory in (".", "api", "legacy"):
        environment.write_file(f"{directory}/AGENTS.md", f"Rule of {directory}")
    await run_task(environment, files=["api/a.py", "legacy/a.py"])
    system = model.requests[0].system
    assert "Rule of ." in system and "Rule of api" in system and "Rule of legacy" not in system


async def test_restricted_or_undecodable_import_is_reported_and_omitted(environment, model):
    environment.write_settings(permissions={"deny": ["Read(denied.md)"], "allow": ["Read"]})
    environment.write_file("CLAUDE.md", "@~/outside.md @denied.md @.env @wide.md")
    for path in ("~/outside.md", "denied.md", ".env"):
        environment.write_file(path, "PRIVATE_KEY=value")
    environment.write_file("wide.md", "PRIVATE".encode("utf-16"))
    approver = FakeApprover()
    await run_task(environment, approver=approver, trusted=False)
    assert "PRIVATE" not in model.requests[0].text
    assert approver.notices.count("is not loaded as instructions") == 4


async def test_linked_instruction_file_exposes_no_ignored_or_outside_file(
    environment, model, tmp_path
):
    environment.write_file(".gitignore", "local.json")
    (environment.repo / "CLAUDE.md").symlink_to(environment.write_file("local.json", "PRIVATE-1"))
    (environment.root / "CLAUDE.md").symlink_to(
        environment.write_file(tmp_path / "a.md", "PRIVATE-2")
    )
    environment.write_file(environment.root / "CLAUDE.local.md", "Parent rule")
    approver = FakeApprover()
    await run_task(environment, approver=approver, trusted=False)
    system = model.requests[0].system
    assert re.findall(r"PRIVATE-\d|Parent rule", system) == ["Parent rule"]
    assert approver.notices.count("is not loaded as instructions") == 2
