"""The time from spawning `skillsd run` to its first model request, beside two agent clients."""

import os
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.harness import get_elapsed_ms
from benchmarks.inputs import BenchmarkUnavailableError
from tests.support import clients
from tests.support.environment import TestEnvironment, wait_until


def time_first_request(environment, command):
    """Return the milliseconds until `command` sends a request, including the model's start-up."""
    variables = {"OPENAI_BASE_URL": f"{clients.MODEL_URL}/v1"}
    run = clients.ScriptedRun(environment, command, (), variables)
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    start_time = time.perf_counter()
    with subprocess.Popen(run.command, cwd=environment.repo, env=run.variables, **streams):
        wait_until(lambda: run.requests)
        return get_elapsed_ms(start_time)


def run_benchmark(context):
    if not context.includes_peers or os.geteuid() != 0 or not shutil.which("codex"):
        raise BenchmarkUnavailableError("needs peers, root and the clients of .ci/install-clients")
    environment = TestEnvironment(Path(tempfile.mkdtemp(dir=context.scratch_directory)))
    os.environ.update(HOME=str(environment.home), SKILLSD_MANAGED_DIR=str(environment.managed))
    clients.write_client_configs(environment)
    commands = {
        "skillsd": [*context.skillsd_argv, "run", "--model", "openai-chat:mock", "hello"],
        "`claude -p`": ["claude", "-p", "hello"],
        "`codex exec`": ["codex", "exec", "hello"],
    }
    samples = [
        [time_first_request(environment, command) for command in commands.values()]
        for _ in context.iter_runs()
    ]
    value, *peer_values = map(statistics.median, zip(*samples, strict=True))
    for peer, peer_value in zip(list(commands)[1:], peer_values, strict=True):
        context.report_row(
            "`run`, spawn to first request", "", value, peer=peer, peer_value=peer_value, goal=1
        )
