"""Benchmarks of `plugin install` and `sync` for a marketplace of 200 public skills."""

import itertools
import json
import random
import shutil

from tests.support.builders import Repository
from tests.support.plugin_builders import (
    MANIFEST_PATH,
    make_hooks,
    make_marketplace_files,
)

SKILL_COUNT = 200
SKILLS_PER_PLUGIN = 10


def run_benchmark(context):
    origin = create_marketplace(context)
    project = context.scratch_directory / "plugin-project"

    def reset_project(*, keep_lock_file=False):
        context.create_home()
        shutil.rmtree(project / ".claude" if keep_lock_file else project, ignore_errors=True)
        project.mkdir(exist_ok=True)

    options = ("--all", "--yes", "--allow-dangerous")
    run_install = context.make_cli_runner("plugin", "install", origin.source, *options, cwd=project)
    run_sync = context.make_cli_runner("sync", "--allow-dangerous", cwd=project)
    context.report_median(
        "`plugin install` from git", SKILL_COUNT, run_install, setup=reset_project
    )
    context.report_median(
        "`sync` of plugins in a fresh clone",
        SKILL_COUNT,
        run_sync,
        setup=lambda: reset_project(keep_lock_file=True),
    )
    assert len(list(project.rglob("SKILL.md"))) == SKILL_COUNT
    context.report_median("`sync` of plugins with nothing to do", SKILL_COUNT, run_sync)


def create_marketplace(context):
    """Create a repository of plugins that each have public skills, a hook and an MCP server."""
    corpus = context.inputs.get_corpus()
    paths_by_name = {path.parent.name: path for path in sorted(corpus.rglob("SKILL.md"))}
    skill_names = random.Random(0).sample(sorted(paths_by_name), SKILL_COUNT)
    files, plugin_names = {}, []
    for index, names in enumerate(itertools.batched(skill_names, SKILLS_PER_PLUGIN, strict=True)):
        plugin_names.append(plugin_name := f"plugin-{index}")
        manifest = {
            "name": plugin_name,
            "version": "1.0.0",
            "hooks": make_hooks("echo ready"),
            "mcpServers": {"notes": {"command": "notes-server"}},
        }
        files[f"plugins/{plugin_name}/{MANIFEST_PATH}"] = json.dumps(manifest)
        for name in names:
            files[f"plugins/{plugin_name}/skills/{name}/SKILL.md"] = paths_by_name[
                name
            ].read_bytes()
    files |= make_marketplace_files(*plugin_names)
    return Repository(context.scratch_directory / "marketplace", files)
