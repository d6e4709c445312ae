"""The language server's start-up, request latency and memory, against an empty pygls server."""

import statistics
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from benchmarks import lsp_timer
from benchmarks.harness import compute_p95, time_call

EMPTY_SERVER_ARGV = [sys.executable, str(Path(__file__).with_name("empty_lsp_server.py"))]
#: The published figures of skill-language-server 0.8.
PEER_MEMORY_MB = {100: 116, 1000: 138, 10_000: 297}
COMPLETION_COUNT = 100
REQUEST_COUNT = 40


def run_benchmark(context):
    trees = {size: context.inputs.get_generated_tree(size) for size in context.sizes}
    monorepo = context.inputs.get_generated_tree(100, "--nested", "100", "--other-files", "50000")
    for size, tree in (trees | {"100, and 50,000 other files": monorepo}).items():
        measure_completion(context, tree, size)
    for size in (*trees, "corpus"):  # the corpus is last, because it may be absent
        tree = trees.get(size) or context.inputs.get_corpus_tree()
        measure_requests(context, tree, size)
        measure_change_notification(context, tree, size)


def measure_empty_server(tree):
    """Return the baseline pygls server's measurements, keyed by the matching skillsd metric."""
    with lsp_timer.Client(EMPTY_SERVER_ARGV, tree) as client:
        client.initialize()
        initialize_ms = client.get_ms_since(client.spawn_time)
        client.open_document("untitled:a", "/")
        client.complete("untitled:a", 0, 1)
        samples = []
        for _ in range(COMPLETION_COUNT):
            start_time = time.perf_counter()
            client.complete("untitled:a", 0, 1)
            # As in skillsd's figure, this ends at the reply's last byte, before JSON decoding.
            samples.append(client.get_ms_since(start_time))
        return {"first_list_ms": initialize_ms, "completion_p95_ms": compute_p95(samples)}


def measure_completion(context, tree, size):
    argv = [*context.skillsd_argv, "lsp"]
    options = SimpleNamespace(
        tree=tree, command=argv, timeout=120, requests=COMPLETION_COUNT, edits=20
    )
    results, peer_results = [], []
    for _ in context.iter_runs():
        context.clear_cache()
        results.append(lsp_timer.run_once(options))
        if context.includes_peers:
            peer_results.append(measure_empty_server(tree))
    for label, key, goal in (
        ("Spawn to first completion, no cache", "first_list_ms", 1.5 if size == 10_000 else 1),
        ("Completion, p95", "completion_p95_ms", 2),
    ):
        value, peer_value = (
            statistics.median(sample[key] for sample in samples) if samples else None
            for samples in (results, peer_results)
        )
        peer_fields = {"peer": "empty server", "peer_value": peer_value, "goal": goal}
        context.report_row(label, size, value, **peer_fields)
    if size in PEER_MEMORY_MB:
        context.report_row(
            "Server memory",
            size,
            max(measure_idle_memory(context, tree), *(result["rss_mb"] for result in results)),
            peer="skill-language-server (published)",
            peer_value=PEER_MEMORY_MB[size],
            goal=0.5,
            unit="MB",
        )


@contextmanager
def start_server(context, tree, uri, text):
    """Yield a client whose server has opened the document `uri` and reported its active skills."""
    with lsp_timer.Client([*context.skillsd_argv, "lsp"], tree) as client:
        client.initialize()
        client.open_document(uri, text)
        client.wait_for(lambda message: message.get("method") == "skillsd/activeSkills")
        yield client


def measure_idle_memory(context, tree):
    """Return the peak memory in MB with a skill open, after background work has finished."""
    path = next((tree / ".claude/skills").iterdir()) / "SKILL.md"
    with start_server(context, tree, path.as_uri(), path.read_text()) as client:
        time.sleep(1)
        return client.read_peak_rss_mb()


def make_command_request(name, **argument):
    return "workspace/executeCommand", {"command": f"skillsd.{name}", "arguments": [argument]}


def measure_requests(context, tree, size):
    skill_name = min((tree / ".claude/skills").iterdir()).name
    uri, invocation = (tree / "prompt.md").as_uri(), f"/{skill_name} one"
    document, position = {"textDocument": {"uri": uri}}, {"line": 0, "character": 2}
    selection = {"range": {"start": position, "end": position}, "context": {"diagnostics": []}}
    with start_server(context, tree, uri, invocation) as client:
        for label, request in {
            "Hover": ("textDocument/hover", document | {"position": position}),
            "Code actions": ("textDocument/codeAction", document | selection),
            "`skillsd.preview`": make_command_request("preview", invocation=invocation),
            "`skillsd.match`": make_command_request("match", task="audit the billing database"),
        }.items():
            client.request(*request)
            p95_values = [
                compute_p95([time_call(client.request, *request) for _ in range(REQUEST_COUNT)])
                for _ in context.iter_runs()
            ]
            context.report_row(f"{label}, p95", size, statistics.median(p95_values))


def measure_change_notification(context, tree, size):
    # The other side of a comparison must stop its server before this one modifies the shared tree.
    context.synchronize()
    path = tree / ".claude/skills/added-by-the-benchmark/SKILL.md"
    with start_server(context, tree, (tree / "prompt.md").as_uri(), "") as client:
        client.request(*make_command_request("match", task="build the index"))
        path.parent.mkdir()
        start_time = time.perf_counter()
        path.write_text("Added")
        client.wait_for(lambda message: message.get("method") == "skillsd/didChangeSkills")
        elapsed_ms = client.get_ms_since(start_time)
    path.unlink()
    path.parent.rmdir()
    context.report_row("A new skill is announced", size, elapsed_ms)
