"""Benchmarks of `hook` against `openskills list`, and of `match` against the swarms library."""

import gzip
import json
import re
import shutil
import subprocess
from functools import partial
from itertools import cycle, islice
from typing import NamedTuple

from benchmarks.harness import OPENSKILLS_REQUIREMENT, compute_p95, time_call
from benchmarks.inputs import create_skill_directory, require_shared_file
from skillsd import Host


class MatchCase(NamedTuple):
    skill_count: int
    goal: float
    #: The peer takes seconds for each task, so it gets only one task in this many.
    peer_stride: int


MATCH_CASES = (MatchCase(2243, 1 / 50, 10), MatchCase(80_000, 1 / 200, 60))

# Loads only the module that matches, which needs just two of the package's many dependencies.
PEER_SOURCE = """
import importlib.util, json, pathlib, runpy, sys, time
package = pathlib.Path(importlib.util.find_spec("swarms").origin).parent
loader = runpy.run_path(package / "structs/dynamic_skills_loader.py")["DynamicSkillsLoader"]([])
loader.skills_metadata, tasks = json.load(sys.stdin)
for task in tasks:
    start_time = time.perf_counter()
    loader.load_relevant_skills(task)
    print((time.perf_counter() - start_time) * 1000)
"""


def run_benchmark(context):
    for size in context.sizes:
        measure_hook(context, size)
    skill_lines = gzip.decompress(require_shared_file("trigger/skills.jsonl.gz").read_bytes())
    public_skills = list(map(json.loads, skill_lines.splitlines()))
    query_lines = require_shared_file("trigger/queries.jsonl").read_bytes()
    tasks = [json.loads(line)["query"] for line in query_lines.splitlines()]
    for case in MATCH_CASES:
        if case.skill_count <= 8 * max(context.sizes):
            skills = list(islice(cycle(public_skills), case.skill_count))
            measure_match(context, skills, tasks, case)


def measure_hook(context, size):
    tree = context.inputs.get_generated_tree(size)
    expected_name = Host(tree).skills("model")[size // 2].name
    event = json.dumps({"prompt": f"{expected_name.replace('-', ' ')} before the release"}).encode()
    run_hook = context.make_cli_runner("hook", cwd=tree, stdin=event)
    # The hook always exits with 0, so only its output shows that it worked.
    assert expected_name.encode() in run_hook().stdout
    run_peer = context.make_peer_runner(OPENSKILLS_REQUIREMENT, "openskills", "list", cwd=tree)
    value, peer_value = context.measure_medians(run_hook, run_peer)
    peer_fields = {"peer": "openskills", "peer_value": peer_value}
    goal = 0.5 if size >= 1000 else None
    context.report_row("`hook`, index built", size, value, **peer_fields, goal=goal)
    context.report_median("`hook`, no cache", size, run_hook, setup=context.clear_cache)

    edited_tree = shutil.copytree(tree, context.scratch_directory / "edited")
    skill_path = min(edited_tree.glob(".claude/skills/*/SKILL.md"))
    run_hook = context.make_cli_runner("hook", cwd=edited_tree, stdin=event)
    run_hook()

    def edit_skill():
        skill_path.write_text(skill_path.read_text() + "More.\n")

    context.report_median("`hook`, after one edit", size, run_hook, setup=edit_skill)
    shutil.rmtree(edited_tree)


def write_public_skills(skills, root):
    for index, skill in enumerate(skills):
        directory = create_skill_directory(root, skill["id"].split("/", 1)[1], index)
        description = json.dumps(skill["description"], ensure_ascii=False)
        text = f"---\ndescription: {description}\n---\n{skill['body']}\n"
        (directory / "SKILL.md").write_text(text, "utf-8")


def measure_peer_match(context, skills, tasks):
    """Return the p95 latency in ms of the swarms library, matching `tasks` against `skills`."""
    python = context.install_peer("swarms==16.0.3", "--no-deps", "pyyaml", "loguru") / "python"
    stdin = json.dumps([[{"description": skill["description"]} for skill in skills], tasks])
    output = subprocess.check_output([python, "-c", PEER_SOURCE], input=stdin, text=True)
    return compute_p95(list(map(float, output.split())))


def add_typos(task):
    """Return `task` with the third and fourth letters of each long word transposed."""
    return re.sub(r"\b(\w\w)(\w)(\w)(?=\w\w)", r"\1\3\2", task)


def measure_match(context, skills, tasks, case):
    size = case.skill_count
    host = Host(
        context.inputs.get_or_create(f"public-{size}", partial(write_public_skills, skills))
    )
    context.synchronize()
    context.report_row("`match`, no cache", size, time_call(host.match, tasks[0]))
    # The warm-up tasks differ from the timed ones.
    for task in tasks[::2]:
        host.match(task)
    context.synchronize()
    value = compute_p95([time_call(host.match, task) for task in tasks[1::2]])
    peer_value = None
    if context.includes_peers:
        peer_value = measure_peer_match(context, skills, tasks[1 :: case.peer_stride])
    peer_fields = {"peer": "swarms", "peer_value": peer_value, "goal": case.goal}
    context.report_row("`match`, warm, p95", size, value, **peer_fields)
    samples = [time_call(host.match, add_typos(task)) for task in tasks[::10]]
    context.report_row("`match`, typos, p95", size, compute_p95(samples))
    samples = [time_call(host.prompt, task) for task in tasks[::10]]
    context.report_row("`prompt`, warm, p95", size, compute_p95(samples))
