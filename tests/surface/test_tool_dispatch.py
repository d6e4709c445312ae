"""Tests that each tool's handler accepts every parameter in the tool's published schema."""

from skillsd import ToolResult
from tests.support.model_server import make_tool_call
from tests.support.web_server import web_server as web_server

ARGUMENTS_BY_TOOL = {
    "Write": {"file_path": "new.txt", "content": "old"},
    "Read": {"file_path": "new.txt", "offset": 1, "limit": 1},
    "Edit": {"file_path": "new.txt", "old_string": "old", "new_string": "new", "replace_all": True},
    "Glob": {"pattern": "*.txt", "path": "."},
    "Grep": {"pattern": "new", "path": ".", "glob": "*.txt", "output_mode": "content"}
    | {"head_limit": 1, "-C": 1, "-i": True, "-n": True},
    "Bash": {"command": "echo ready", "timeout": 60_000, "description": "Print a word"},
    "search_skills": {"query": "deploy", "files": ["app.ts"]},
    "load_skill": {"name": "deploy", "arguments": "staging", "files": ["app.ts"]},
    "read_skill_file": {"name": "deploy", "path": "main.sh", "offset": 1},
    "run_skill_script": {"name": "deploy", "script": "main.sh", "args": ["staging"]},
    "create_skill": {"name": "created", "description": "Example", "instructions": "Body"}
    | {"files": {"notes.md": "Notes"}},
    "install_skill": {"source": "./source/example"},
    "remove_skill": {"name": "created"},
    "Skill": {"skill": "deploy", "args": "staging"},
    "TodoWrite": {"todos": [{"content": "Deploy", "status": "pending"}]},
    "Agent": {"prompt": "Work", "description": "Work", "subagent_type": "Plan", "model": "inherit"}
    | {"run_in_background": False},
}
ARGUMENTS_BY_TOOL["Task"] = ARGUMENTS_BY_TOOL["Agent"]
NAME_BY_ALIAS = {"Skill": "load_skill", "Task": "Agent"}


async def approve_once(_question):
    return "once"


async def test_agent_tools_accept_every_published_parameter(project, model, web_server):
    project.write_config('library.model_tools = ["create_skill", "install_skill", "remove_skill"]')
    project.write_skill("example", under="source")
    calls = ARGUMENTS_BY_TOOL | {"WebFetch": {"url": web_server.url, "prompt": "Summarize"}}
    for name, values in calls.items():
        subagent_answers = ["Answer"] if name in ("Agent", "Task") else []
        model.enqueue_responses(make_tool_call(name, **values), *subagent_answers)
    events = []
    await project.create_host().run("Start", approver=approve_once, on_event=events.append)

    tools = [tool["function"] for tool in model.requests[0].body["tools"]]
    published = {tool["name"]: set(tool["parameters"]["properties"]) for tool in tools}
    assert published == {name: set(values) for name, values in calls.items()}
    results = [event for event in events if isinstance(event, ToolResult)]
    assert [result.name for result in results] == [NAME_BY_ALIAS.get(name, name) for name in calls]
    assert [result for result in results if result.failed] == []
