"""The tokens that `skillsd setup` adds to each agent client's first request."""

import json
import os
import shutil
import tempfile
from pathlib import Path

from benchmarks.inputs import BenchmarkUnavailableError
from skillsd.system.text import estimate_tokens
from tests.support import clients
from tests.support.environment import TestEnvironment

SKILL_COUNT = 20
DESCRIPTION = "description: Prepares the weekly report of one team. Use when asked for that report."


def count_request_tokens(environment, client):
    run = clients.run_client(environment, client, "hello")
    assert run.requests, run.output
    return estimate_tokens(json.dumps(run.requests[0]))


def run_benchmark(context):
    if os.geteuid() != 0 or not shutil.which("opencode"):
        raise BenchmarkUnavailableError(
            "needs root, and the clients of .ci/install-clients on PATH"
        )
    for client in clients.CLIENTS:
        environment = TestEnvironment(Path(tempfile.mkdtemp(dir=context.scratch_directory)))
        os.environ.update(HOME=str(environment.home), SKILLSD_MANAGED_DIR=str(environment.managed))
        clients.write_client_configs(environment)
        directory = clients.get_native_directory(client)
        for index in range(SKILL_COUNT):
            clients.write_named_skill(
                environment, f"report-{index}", "Body", DESCRIPTION, under=directory
            )
        base_count = count_request_tokens(environment, client)
        clients.connect_client(environment, client)
        added_count = count_request_tokens(environment, client) - base_count
        context.report_row(f"Added in {client}", SKILL_COUNT, added_count, unit="tokens")
