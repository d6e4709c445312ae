"""Benchmarks of the safety checks in `render`: hooks, git output filtering and file searches."""

import json
import shutil
import subprocess
from functools import partial

from skillsd import Host

COMMANDS = {
    "status": "git status --short",
    "diff": "git diff",
    "piped-diff": "git diff | tail -n 50",
    "search": "grep -rn Revised .",
}
HOOKS = {"PreSkillShellCommand": [{"hooks": [{"type": "command", "command": "cat >/dev/null"}]}]}


def create_modified_tree(source_tree, destination):
    """Copy `source_tree` to `destination`, then stage 20 files and modify them."""
    shutil.copytree(source_tree, destination)
    paths = sorted(destination.rglob("SKILL.md"))[:20]
    subprocess.run(["git", "add", *paths], cwd=destination, check=True)
    for path in paths:
        path.write_text(f"{path.read_text()}\nRevised.\n")


def run_benchmark(context):
    for size in context.sizes:
        create_tree = partial(create_modified_tree, context.inputs.get_generated_tree(size))
        tree = context.inputs.get_or_create(f"modified-{size}", create_tree)
        claude_directory = context.create_home() / ".claude"
        for name, command in COMMANDS.items():
            (claude_directory / "skills" / name).mkdir(parents=True)
            (claude_directory / "skills" / name / "SKILL.md").write_text(f"!`{command}`\n")
        Host(tree).trust()
        for name, command in COMMANDS.items():
            run_render = context.make_cli_runner("render", f"/{name}", cwd=tree)
            escaped_command = command.replace("|", r"\|")
            context.report_median(f"`render`, running `{escaped_command}`", size, run_render)
        (claude_directory / "settings.json").write_text(json.dumps({"hooks": HOOKS}))
        run_render = context.make_cli_runner("render", "/status", cwd=tree)
        context.report_median("`render`, running `git status` and a guard", size, run_render)
