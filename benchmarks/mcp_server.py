"""Benchmarks of `skillsd mcp` against FastMCP's skills provider, with one JSON-RPC client.

The first listing is the first reply that shows a model the skills: `tools/list` for skillsd and
`resources/list` for FastMCP. Its time starts at the spawn, and includes the handshake.
"""

import json
import os
import statistics
import subprocess
import time
from contextlib import contextmanager
from itertools import cycle, islice
from typing import NamedTuple

from benchmarks.harness import compute_p95, get_elapsed_ms, time_call

PEER_REQUIREMENT = "fastmcp==4.2.12"
PEER_SOURCE = """
from fastmcp import FastMCP
from fastmcp.server.providers.skills import SkillsDirectoryProvider
server = FastMCP("skills")
server.add_provider(SkillsDirectoryProvider(".claude/skills"))
server.run(show_banner=False)
"""
LISTING_TIME_GOALS = {100: 1 / 1.2, 1000: 1 / 2, 10_000: 1 / 20}
MAX_LISTING_KB = 16
CALL_COUNT = 100


class ListingSample(NamedTuple):
    elapsed_ms: float
    size_kb: float
    items: list[dict]


class JsonRpcClient:
    def __init__(self, process):
        self.received_bytes = 0
        self._process, self._request_id = process, 0

    def send_message(self, **message):
        self._process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self._process.stdin.flush()

    def send_request(self, method, **params):
        """Send a request, and return its result."""
        self._request_id += 1
        self.send_message(id=self._request_id, method=method, params=params)
        for line in self._process.stdout:
            if (reply := json.loads(line)).get("id") == self._request_id:
                assert "result" in reply and not reply["result"].get("isError"), reply
                self.received_bytes += len(line)
                return reply["result"]
        raise AssertionError(f"the server exited before it replied to {method}")

    def fetch_all_pages(self, method):
        items, params = [], {}
        while True:
            result = self.send_request(method, **params)
            items += result[method.partition("/")[0]]
            if not result.get("nextCursor"):
                return items
            params = {"cursor": result["nextCursor"]}


@contextmanager
def start_server(argv, tree):
    """Start the MCP server `argv` in `tree`, and yield a client that has been initialized."""
    variables = os.environ | {"FASTMCP_CHECK_FOR_UPDATES": "off"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(argv, cwd=tree, env=variables, **pipes) as process:
        try:
            client = JsonRpcClient(process)
            client_info = {"name": "benchmark", "version": "1"}
            client.send_request(
                "initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=client_info
            )
            client.send_message(method="notifications/initialized")
            client.received_bytes = 0
            yield client
        finally:
            process.kill()


def sample_first_listing(argv, tree, method):
    start_time = time.perf_counter()
    with start_server(argv, tree) as client:
        items = client.fetch_all_pages(method)
        return ListingSample(get_elapsed_ms(start_time), client.received_bytes / 1000, items)


def run_benchmark(context):
    argv = [*context.skillsd_argv, "mcp"]
    for size in context.sizes:
        tree = context.inputs.get_generated_tree(size)
        measure_first_listing(context, argv, tree, size)
        with start_server(argv, tree) as client:
            measure_requests(context, client, size)


def measure_first_listing(context, argv, tree, size):
    cold_samples, warm_samples, peer_samples = [], [], []
    for _ in context.iter_runs():
        context.clear_cache()
        cold_samples.append(sample_first_listing(argv, tree, "tools/list"))
        warm_samples.append(sample_first_listing(argv, tree, "tools/list"))
        if context.includes_peers:
            peer_argv = [context.install_peer(PEER_REQUIREMENT) / "python", "-c", PEER_SOURCE]
            peer_samples.append(sample_first_listing(peer_argv, tree, "resources/list"))
    assert "<available_skills>" in json.dumps(warm_samples[0].items)
    peer_time_fields, peer_size_fields = {}, {}
    if peer_samples:
        assert len(peer_samples[0].items) >= size
        peer_ms, peer_kb = compute_median_ms(peer_samples), peer_samples[0].size_kb
        time_goal = LISTING_TIME_GOALS.get(size)
        peer_time_fields = {"peer": "FastMCP", "peer_value": peer_ms, "goal": time_goal}
        size_goal = MAX_LISTING_KB / peer_kb
        peer_size_fields = {"peer": "FastMCP", "peer_value": peer_kb, "goal": size_goal}
    for label, samples in (
        ("Spawn to first listing", warm_samples),
        ("Spawn to first listing, no cache", cold_samples),
    ):
        context.report_row(label, size, compute_median_ms(samples), **peer_time_fields)
    size_kb = warm_samples[0].size_kb
    context.report_row("First listing, size", size, size_kb, **peer_size_fields, unit="KB")


def compute_median_ms(samples):
    return statistics.median(sample.elapsed_ms for sample in samples)


def measure_requests(context, client, size):
    client.fetch_all_pages("tools/list")
    for method in ("prompts/list", "resources/list", "skills/list"):
        elapsed_ms = time_call(client.fetch_all_pages, method)
        context.report_row(f"`{method}`, every page, first run", size, elapsed_ms)
    skills = client.send_request("skills/list")["skills"]
    names = [skill["frontmatter"]["name"] for skill in islice(cycle(skills), CALL_COUNT)]
    for tool, argument_sets in {
        "search_skills": [{"query": name.replace("-", " ")} for name in names],
        "load_skill": [{"name": name} for name in names],
        "read_skill_file": [{"name": name, "path": "SKILL.md"} for name in names],
    }.items():
        samples = [
            time_call(client.send_request, "tools/call", name=tool, arguments=arguments)
            for arguments in argument_sets
        ]
        context.report_row(f"`{tool}`, p95", size, compute_p95(samples))
