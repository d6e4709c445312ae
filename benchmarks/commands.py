"""Benchmarks of `list` and `render` against openskills, through the CLI and the Python API."""

from functools import partial

from benchmarks.harness import OPENSKILLS_REQUIREMENT
from skillsd import Host


def run_benchmark(context):
    for size in context.sizes:
        measure_commands(context, context.inputs.get_generated_tree(size), size)
    measure_commands(context, context.inputs.get_corpus_tree(), "corpus")


def measure_commands(context, tree, size):
    host = Host(tree)
    host.trust()
    names = [skill.name for skill in host.skills("user") if skill.scope == "project"]
    static_name = next(name for name in names if not host.preview(name).commands)
    rows = [
        ("`list`, first run", ["list"], context.clear_cache, 1),
        ("`list`, repeated", ["list"], None, 0.5),
        ("`list --json`, repeated", ["list", "--json"], None, 0.5),
        ("`render`", ["render", f"/{static_name} x"], None, 0.5),
    ]
    if size != "corpus":  # Public skills are only data, so their commands never run.
        dynamic_name = next(name for name in names if host.preview(name).commands)
        rows.append(("`render`, running `git status`", ["render", f"/{dynamic_name}"], None, 0.5))
    run_peer = context.make_peer_runner(OPENSKILLS_REQUIREMENT, "openskills", "list", cwd=tree)
    for label, arguments, setup, goal in rows:
        run_cli = context.make_cli_runner(*arguments, cwd=tree)
        value, peer_value = context.measure_medians(run_cli, run_peer, setup=setup)
        context.report_row(label, size, value, peer="openskills", peer_value=peer_value, goal=goal)
    for label, function in {
        "`explain`": context.make_cli_runner("explain", static_name, cwd=tree),
        "Python `skills()`, warm": host.skills,
        "Python `render`, warm": partial(host.render_blocking, static_name),
    }.items():
        context.report_median(label, size, function)
