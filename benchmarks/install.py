"""Benchmarks of `install`, `sync` and the security scan, for 1 and 200 public skills.

The peer is Vercel's `skills` command, run for one client and without network requests.
"""

import os
import random
import re
import shutil
import subprocess
from functools import partial

lazy from skillsd.bundle.audit import audit_bundle
lazy from skillsd.install.sources.file_selection import WorkingCopyReader

SKILL_COUNTS = (1, 200)
SKILLS_REQUIREMENT = "skills@1.12"


def run_benchmark(context):
    # Either variable also turns off the peer's requests to its audit service.
    os.environ.update(DISABLE_TELEMETRY="1", DO_NOT_TRACK="1")
    corpus = context.inputs.get_corpus()
    # The peer skips a skill without these fields.
    paths_by_name = {
        path.parent.name: path
        for path in sorted(corpus.rglob("SKILL.md"))
        if re.match(
            rb"---\nname: %s\ndescription: " % re.escape(os.fsencode(path.parent.name)),
            path.read_bytes(),
        )
    }
    names = random.Random(0).sample(sorted(paths_by_name), max(SKILL_COUNTS))
    for count in SKILL_COUNTS:
        origin = context.scratch_directory / f"origin-{count}.git"
        create_origin(origin, [paths_by_name[name] for name in names[:count]])
        measure_install(context, origin, count)
        if context.can_measure_internal("parse and scan in isolation"):
            measure_scan(context, origin, count)


def create_origin(origin, skill_paths):
    """Create a git repository at `origin` with a copy of each SKILL.md in `skill_paths`."""
    for path in skill_paths:
        (directory := origin / "skills" / path.parent.name).mkdir(parents=True)
        shutil.copyfile(path, directory / path.name)
    for command in ("init --initial-branch=main", "add --all", "commit --message=Add"):
        subprocess.run(["git", *command.split()], cwd=origin, check=True, capture_output=True)


def measure_install(context, origin, count):
    project, peer_project = (context.scratch_directory / name for name in ("project", "peer"))
    # The peer cannot restore from a file URL, so git rewrites an HTTPS URL to the same one.
    peer_url = f"https://127.0.0.1/skills/{origin.name}"
    git_config = f'[url "file://{origin}"]\ninsteadOf = {peer_url}\n'

    def reset_projects(*, keep_lock_files=False):
        (context.create_home() / ".gitconfig").write_text(git_config)
        for directory in (project, peer_project):
            for name in (".claude", ".agents") if keep_lock_files else (".",):
                shutil.rmtree(directory / name, ignore_errors=True)
            (directory / ".git").mkdir(parents=True, exist_ok=True)

    def make_peer_runner(*arguments):
        return context.make_peer_runner(
            SKILLS_REQUIREMENT, "skills", *arguments, "--agent", "claude-code", cwd=peer_project
        )

    def report_comparison(label, run_skillsd, run_peer, setup):
        value, peer_value = context.measure_medians(run_skillsd, run_peer, setup=setup)
        context.report_row(label, count, value, peer="skills", peer_value=peer_value, goal=0.5)

    def check_installed_skills(run_command, directory):
        run_command()
        assert len(list(directory.glob(".claude/skills/*/SKILL.md"))) == count, directory

    run_install = context.make_cli_runner("install", f"git+file://{origin}", "--all", cwd=project)
    run_sync = context.make_cli_runner("sync", cwd=project)
    run_peer_add = make_peer_runner("add", peer_url, "--skill", "*", "--yes")
    run_peer_restore = make_peer_runner("install")
    for label, run_skillsd, run_peer, keep_lock_files in (
        ("`install` from git", run_install, run_peer_add, False),
        ("`sync` in a fresh clone", run_sync, run_peer_restore, True),
    ):
        setup = partial(reset_projects, keep_lock_files=keep_lock_files)
        report_comparison(label, run_skillsd, run_peer, setup)
        setup()
        check_installed_skills(run_skillsd, project)
        if run_peer:
            check_installed_skills(run_peer, peer_project)
    report_comparison("`sync` with nothing to do", run_sync, run_peer_restore, None)


def measure_scan(context, origin, count):
    collector = WorkingCopyReader()
    bundles = [collector.collect_files(str(path)).bundle for path in (origin / "skills").iterdir()]
    context.report_median("Parse and scan, warm", count, lambda: list(map(audit_bundle, bundles)))
