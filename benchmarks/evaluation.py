"""The time that `skillsd eval` itself takes for each run, with a model that answers immediately.

Each size is a number of cases. The whole process is timed, including start-up and the report.
Each case runs once in each arm, and the scripted model shares the machine.
"""

import json
import os
import resource
import time

from benchmarks.harness import get_elapsed_ms
from benchmarks.inputs import BenchmarkUnavailableError
from tests.support.evaluation_helpers import make_cases
from tests.support.model_server import ModelServer

MAX_CASE_COUNT = 1000


def run_benchmark(context):
    if context.make_cli_runner("eval", "--help", cwd=context.home, exit_codes=(0, 2))().returncode:
        raise BenchmarkUnavailableError("this version has no `eval` command")
    directory = context.home / ".claude/skills/units"
    (directory / "evals").mkdir(parents=True)
    (directory / "SKILL.md").write_text("---\ndescription: Formats distances\n---\nUse km.\n")
    with ModelServer() as model:
        os.environ.update(model.environment)
        for case_count in sorted({min(size, MAX_CASE_COUNT) for size in context.sizes}):
            (directory / "evals/evals.json").write_text(json.dumps(make_cases(case_count)))
            measure_evaluation(context, case_count)


def get_child_cpu_ms():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (usage.ru_utime + usage.ru_stime) * 1000


def measure_evaluation(context, case_count):
    arguments = ("eval", "units", "--runs", "1", "--json")
    list_cases = context.make_cli_runner(*arguments, "--dry-run", cwd=context.home)
    context.report_median("`eval --dry-run`, whole process", case_count, list_cases)
    run_count, start_time, start_cpu_ms = 2 * case_count, time.perf_counter(), get_child_cpu_ms()
    process = context.make_cli_runner(*arguments, "--fresh", cwd=context.home)()
    elapsed_ms, cpu_ms = get_elapsed_ms(start_time), get_child_cpu_ms() - start_cpu_ms
    assert json.loads(process.stdout)["with_arm"]["scored_runs"] == case_count
    context.report_row("`eval`, time per run", case_count, elapsed_ms / run_count)
    context.report_row("`eval`, skillsd's CPU time per run", case_count, cpu_ms / run_count)
