"""`skillsd acp`: the latency of the first slash command list, and of a scripted model turn."""

import json
import os
import statistics
import subprocess
import time

from benchmarks.harness import get_elapsed_ms, time_call
from tests.support.model_server import ModelServer

TURN_COUNT = 5


def measure_session(argv, tree):
    """Return the command list latency and the median turn latency after warm-up, in ms."""
    start_time = time.perf_counter()
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        messages = map(json.loads, process.stdout)
        notifications = []

        def send_request(method, **params):
            request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
            process.stdin.write(json.dumps(request).encode() + b"\n")
            process.stdin.flush()
            while "method" in (message := next(messages)):
                notifications.append(message)
            return message["result"]

        send_request("initialize", protocolVersion=1)
        session_id = send_request("session/new", cwd=str(tree), mcpServers=[])["sessionId"]
        assert (notifications or [next(messages)])[0]["params"]["update"]["availableCommands"]
        startup_ms = get_elapsed_ms(start_time)

        def run_turn():
            prompt = [{"type": "text", "text": "/draft a note"}]
            result = send_request("session/prompt", sessionId=session_id, prompt=prompt)
            assert result["stopReason"] == "end_turn"

        run_turn()
        return startup_ms, statistics.median(time_call(run_turn) for _ in range(TURN_COUNT))


def run_benchmark(context):
    with ModelServer() as model:
        os.environ.update(model.environment)
        for size in context.sizes:
            argv, tree = [*context.skillsd_argv, "acp"], context.inputs.get_generated_tree(size)
            samples = [measure_session(argv, tree) for _ in context.iter_runs()]
            startup_ms, turn_ms = map(statistics.median, zip(*samples, strict=True))
            context.report_row("Spawn to slash commands", size, startup_ms)
            context.report_row("A `/name` turn", size, turn_ms)
