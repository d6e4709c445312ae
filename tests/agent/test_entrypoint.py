"""Tests that an agent run with an entrypoint pins skill versions and restricts tools."""

from contextlib import closing

from skillsd.bundle.names import SkillReference
from skillsd.registry.database import Database
from skillsd.registry.store import RegistryStore
from tests.support.agent_helpers import FakeApprover, run_task
from tests.support.builders import make_release_files
from tests.support.model_server import make_tool_call

CONFIG = '[entrypoints.main]\nskills = ["notes"]\ntools = ["read_skill", "read_skill_file"]\n'


async def test_entrypoint_run_and_replay_use_only_pinned_skills(environment, model, monkeypatch):
    database_path = str(environment.root / "registry.sqlite")
    monkeypatch.setenv("SKILLSD_REGISTRY", database_path)
    environment.write_file("skillsd.toml", CONFIG)
    environment.write_skill("notes", "The LOCAL copy.")
    environment.write_skill("other")
    read_call = make_tool_call("read_skill_file", name="notes", path="SKILL.md")
    approver = FakeApprover()
    with closing(Database(database_path)) as database:
        store = RegistryStore(database, "team")
        store.push_bundle(make_release_files("1.0"))
        model.enqueue_responses(read_call)
        first_result = await run_task(environment, approver=approver, entrypoint="main")
        store.push_bundle(make_release_files("2.0"))
        model.enqueue_responses(read_call)
        replay_result = environment.run_json("run", "Go on", "--replay", first_result.run_id)
        store.delete_releases(
            SkillReference("notes", "1.0")
        )  # This raises if a run still pins the version.
    for fragment in (first_result.run_id, "main", "notes@1.0"):
        assert fragment in approver.notices
    assert replay_result["run"] not in (None, first_result.run_id)
    assert model.requests[0].tools == ["load_skill", "read_skill_file"]
    assert "- other" not in model.requests[0].system
    for request in model.requests[1], model.requests[3]:
        assert "1.0" in request.tool_results[0]
        assert "LOCAL" not in request.text
