"""Benchmarks of `check` against agnix, and of the latency from an edit to its diagnostics."""

import json
import statistics
import subprocess
import sys

from benchmarks import lsp_timer

AGNIX_REQUIREMENT = "agnix==0.59.3"
# The time of the disabled rule is quadratic in the number of skills.
AGNIX_CONFIG = 'max_files_to_validate = 1000000\n[rules]\ndisabled_rules = ["CC-SK-025"]\n'
FIRST_RUN_GOALS = {1000: 1, 10_000: 1 / 2}
REPEATED_RUN_GOALS = {1000: 1 / 2, 10_000: 1 / 8}
#: The published figures of skill-language-server, which is on no package registry.
PEER_DIAGNOSTICS_P95_MS = {100: 4.7, 1000: 9.6, 10_000: 36}


def measure_check(context, tree, size):
    config_path = context.scratch_directory / "agnix.toml"
    config_path.write_text(AGNIX_CONFIG)
    options = {"cwd": tree, "exit_codes": (0, 1)}
    run_peer = context.make_peer_runner(
        AGNIX_REQUIREMENT, "agnix", "--config", config_path, ".", **options
    )
    run_check = context.make_cli_runner("check", **options)
    for label, setup, goals in (
        ("`check`, first run", context.clear_cache, FIRST_RUN_GOALS),
        ("`check`, repeated", None, REPEATED_RUN_GOALS),
    ):
        value, peer_value = context.measure_medians(run_check, run_peer, setup=setup)
        goal = goals.get(size)
        context.report_row(label, size, value, peer="agnix", peer_value=peer_value, goal=goal)


def measure_diagnostics(context, tree, size):
    command = [sys.executable, lsp_timer.__file__, tree, "--edits", "100"]
    command += ["--runs", "1", "--", *context.skillsd_argv, "lsp"]
    results = [json.loads(subprocess.check_output(command)) for _ in context.iter_runs()]
    context.report_row(
        "Edit to diagnostics, p95",
        size,
        statistics.median(result["median"]["diagnostics_p95_ms"] for result in results),
        peer="skill-language-server (published)",
        peer_value=PEER_DIAGNOSTICS_P95_MS.get(size),
        goal=1 / 2,
    )


def run_benchmark(context):
    for size in context.sizes:
        tree = context.inputs.get_generated_tree(size)
        measure_check(context, tree, size)
        measure_diagnostics(context, tree, size)
    measure_check(context, context.inputs.get_corpus_tree(), "corpus")
