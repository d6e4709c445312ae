"""Benchmarks of a tenfold input, memory growth under file churn, and the 100,000-skill limit."""

import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from benchmarks.harness import get_elapsed_ms, time_call
from skillsd import Host
from tests.support.churn import REQUEST_COUNT, send_mixed_requests, start_churn
from tests.support.environment import TestEnvironment
from tests.support.raw_lsp_client import start_raw_lsp_client

#: The maximum cost of an input, as a multiple of the cost of one tenth of it.
MAX_SCALING_RATIO = 12
SKILL_LIMIT = 100_000
SECTION = (
    "## Step\n\nRun `make` on $0, as [the notes](#step) say.\n\n```sh\nmake $ARGUMENTS\n```\n\n"
)


def run_benchmark(context):
    measure_input_scaling(context)
    measure_document_scaling(context)
    measure_churn_memory(context)
    if 10_000 in context.sizes:
        measure_skill_limit(context)


def create_environment(directory):
    directory.mkdir()
    return TestEnvironment(directory)


def report_scaling(context, label, size, small_value, large_value, unit="ms"):
    peer_fields = {"peer": "a tenth of it", "peer_value": small_value, "goal": MAX_SCALING_RATIO}
    context.report_row(label, size, large_value, **peer_fields, unit=unit)


def read_memory_mb(process, field):
    """Return `field`, such as `VmRSS`, from the status of `process` in /proc."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) / 1024


@contextmanager
def start_language_server(context, tree):
    with start_raw_lsp_client(tree, [*context.skillsd_argv, "lsp"]) as client:
        client.initialize(tree)
        yield client


def measure_input_scaling(context):
    environment = create_environment(context.scratch_directory / "scaling")
    for name, byte_count in (("small", 100_000), ("large", 1_000_000)):
        environment.write_skill(name, SECTION * (byte_count // len(SECTION)))
    environment.write_skill("echo", '$ARGUMENTS !`printf %s "$ARGUMENTS" | wc -c`')
    host = Host(environment.repo)
    host.trust()

    def make_render_runner(invocation):
        return partial(host.render_blocking, invocation)

    def make_check_runner(name):
        path = f".claude/skills/{name}/SKILL.md"
        return context.make_cli_runner("check", path, cwd=environment.repo)

    echo_invocations = ["/echo " + "'a b' " * count for count in (4000, 40_000)]
    for label, size, functions in (
        ("Render, by file size", "1 MB", map(make_render_runner, ("/small a", "/large a"))),
        ("`check`, by file size", "1 MB", map(make_check_runner, ("small", "large"))),
        ("Render, by arguments", 40_000, map(make_render_runner, echo_invocations)),
    ):
        report_scaling(context, label, size, *context.measure_medians(*functions))


def measure_activation(context, tree, document_count):
    """Return the milliseconds to activate skills for all open documents, and peak memory in MB."""
    with start_language_server(context, tree) as client:
        start_time, notified_uris = time.perf_counter(), set()
        for index in range(document_count):
            uri = (tree / f"src/api/m{index}/a.py").as_uri()
            document = {"uri": uri, "version": 1, "languageId": "python", "text": "x = 1\n" * 200}
            client.send_notification("textDocument/didOpen", {"textDocument": document})
        while len(notified_uris) < document_count:
            if (message := client.read_message()).get("method") == "skillsd/activeSkills":
                notified_uris.add(message["params"]["uri"])
        return get_elapsed_ms(start_time), read_memory_mb(client.process, "VmHWM")


def measure_document_scaling(context):
    tree = context.inputs.get_generated_tree(1000)
    small_ms, small_mb = measure_activation(context, tree, 100)
    context.synchronize()
    large_ms, large_mb = measure_activation(context, tree, 1000)
    report_scaling(context, "Activation, by open documents", 1000, small_ms, large_ms)
    report_scaling(context, "Server memory, by open documents", 1000, small_mb, large_mb, "MB")


def measure_churn_memory(context):
    environment = create_environment(context.scratch_directory / "churn")
    stop_churn = start_churn(environment)
    try:
        with start_language_server(context, environment.repo) as client:
            send_mixed_requests(environment, client, REQUEST_COUNT // 5)
            initial_mb = read_memory_mb(client.process, "VmRSS")
            send_mixed_requests(environment, client, REQUEST_COUNT)
            final_mb = read_memory_mb(client.process, "VmRSS")
    finally:
        stop_churn()
    label = "Server memory after mixed requests under churn"
    peer_fields = {"peer": "before them", "peer_value": initial_mb, "goal": 1.05}
    context.report_row(label, REQUEST_COUNT, final_mb, **peer_fields, unit="MB")


def create_limit_tree(directory):
    """Write `SKILL_LIMIT` short skills, because generated ones would occupy 1 GB."""
    environment = create_environment(directory)
    environment.write_layer("project", {})
    for index in range(SKILL_LIMIT):
        environment.write_skill(f"s{index}", f"Do step {index} with $0.")


def measure_skill_limit(context):
    """Time each operation once with `SKILL_LIMIT` skills, and check that one more is refused."""
    tree = context.inputs.get_or_create("limit", create_limit_tree) / "repo"
    invocation = f"/s{SKILL_LIMIT - 1}"
    context.synchronize()
    for label, arguments in {
        "`list`, first run": ["list"],
        "`list`, repeated": ["list"],
        "`render`": ["render", f"{invocation} x"],
        "`match`, first run": ["match", "step 777"],
        "`match`, repeated": ["match", "step 777"],
    }.items():
        elapsed_ms = time_call(context.make_cli_runner(*arguments, cwd=tree))
        context.report_row(label, SKILL_LIMIT, elapsed_ms)
    start_time = time.perf_counter()
    with start_language_server(context, tree) as client:
        document = {"uri": "untitled:a", "version": 1, "languageId": "markdown", "text": invocation}
        client.send_notification("textDocument/didOpen", {"textDocument": document})
        params = {"textDocument": document, "position": {"line": 0, "character": len(invocation)}}
        assert client.call_method("textDocument/completion", params)["result"]["items"]
        completion_ms = get_elapsed_ms(start_time)
        while client.read_message().get("method") != "skillsd/activeSkills":
            pass
        peak_mb = read_memory_mb(client.process, "VmHWM")
    context.report_row("Spawn to first completion", SKILL_LIMIT, completion_ms)
    context.report_row("Server memory", SKILL_LIMIT, peak_mb, unit="MB")
    (extra_directory := tree / ".claude/skills/over-limit").mkdir()
    (extra_directory / "SKILL.md").write_text("Body\n")
    result = context.make_cli_runner("list", cwd=tree, exit_codes=(0, 1))()
    (extra_directory / "SKILL.md").unlink()
    extra_directory.rmdir()
    assert f"{SKILL_LIMIT:,}".encode() in result.stderr, result.stderr
