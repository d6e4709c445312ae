"""Tests that the per-project usage database counts invocations and stores no prompt text."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from skillsd.runtime import usage
from tests.support.agent_helpers import run_task
from tests.support.model_server import make_tool_call


async def test_usage_record_counts_invocations_without_prompt_text(environment, model):
    environment.write_skill("greet", "Greet $ARGUMENTS")
    root = str(environment.repo)
    assert usage.read_totals(root) == {}
    await run_task(environment, "/greet MARMALADE")
    model.enqueue_responses(make_tool_call("load_skill", name="greet", arguments="MARMALADE"))
    await run_task(environment, "MARMALADE")
    uses = usage.list_recent_uses(root, "greet")
    assert [(use.actor, use.reason) for use in uses] == [("model", "loaded"), ("user", "typed")]
    assert uses[0].tokens > 0
    assert usage.read_totals(root) == {"greet": (2, 1, 1, uses[0].at, 2 * uses[0].tokens)}
    assert b"MARMALADE" not in Path(usage.get_database_path(root)).read_bytes()


def test_usage_record_with_concurrent_writers_loses_no_rows(environment):
    environment.write_skill("a")
    root, rendered = str(environment.repo), environment.create_host().preview("/a")
    with ThreadPoolExecutor(4) as pool:
        for _ in range(20):
            pool.submit(usage.record_use, root, rendered, "user", "typed")
    assert usage.read_totals(root)["a"].uses == 20


@pytest.mark.parametrize("state", ["corrupt", "newer-version"])
def test_usage_record_that_is_unreadable_is_not_modified(environment, state):
    environment.write_skill("a")
    root = str(environment.repo)
    path = environment.write_file(usage.get_database_path(root))
    if state == "corrupt":
        path.write_text("x" * 200)
    else:
        with closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA user_version = 2")
    original_content = path.read_bytes()
    usage.record_use(root, environment.create_host().preview("/a"), "user", "typed")
    assert usage.read_totals(root) == {}
    assert path.read_bytes() == original_content
