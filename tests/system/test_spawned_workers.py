"""The workers of `parallel_map` on platforms that cannot fork."""

import os
import shutil
from functools import partial

import pytest

from skillsd.catalog import catalog
from skillsd.lint import runner
from skillsd.system import parallel
from skillsd.system.directories import get_cache_directory
from tests.support.parallel_functions import tag_items

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def disable_fork(monkeypatch):
    monkeypatch.setattr(parallel, "CAN_FORK", False)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 2)


def test_workers_return_results_in_order():
    items, pids = zip(*parallel.parallel_map(tag_items, range(9), 1), strict=True)
    assert items == tuple(range(9))
    assert len(set(pids) - {os.getpid()}) == 2


@pytest.mark.parametrize(
    "function",
    [partial(tag_items, required_pid=os.getpid()), lambda items: tag_items(items)],
    ids=["worker-fails", "not-picklable"],
)
def test_caller_does_the_work_that_no_worker_can(function):
    assert parallel.parallel_map(function, range(9), 1) == tag_items(range(9))


def test_catalog_and_check_give_the_same_results_in_workers(environment, monkeypatch):
    for index in range(8):
        environment.write_skill(f"s{index}", frontmatter=f"unknown-key-{index}: 1")

    def run_check():
        shutil.rmtree(get_cache_directory(), ignore_errors=True)
        return environment.create_host().skills(), environment.create_host().check().diagnostics

    expected = run_check()
    events, map_chunks = [], parallel._map_in_spawned_workers
    monkeypatch.setattr(parallel, "log_debug", lambda event, **_: events.append(event))
    for module in (catalog, runner):
        monkeypatch.setattr(
            module,
            "parallel_map",
            lambda function, items, *_, **__: (
                events.append("map") or map_chunks(function, items, 1)
            ),
        )
    assert run_check() == expected
    assert len(expected[1]) >= 8
    assert events == ["map", "map"]
