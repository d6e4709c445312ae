"""Benchmarks of `outdated`, `update` and `sync --check`, for 1 and 200 skills from git."""

from itertools import count as iter_integers

from tests.support.builders import Repository, make_skill_text

SKILL_COUNTS = (1, 200)
BODY = "".join(f"Step {index}: read the input, and describe it.\n\n" for index in range(80))


def run_benchmark(context):
    for count in SKILL_COUNTS:
        measure_updates(context, count)


def measure_updates(context, count):
    revisions = iter_integers()

    def make_files():
        body = f"{BODY}Revision {next(revisions)}."
        names = (f"skill-{index}" for index in range(count))
        return {f"skills/{name}/SKILL.md": make_skill_text(name, body) for name in names}

    origin = Repository(context.scratch_directory / f"origin-{count}", make_files())
    (project := context.scratch_directory / f"project-{count}").mkdir()
    context.create_home()
    context.make_cli_runner("install", origin.source, "--all", cwd=project)()
    for label, arguments, setup in [
        ("`sync --check`", ["sync", "--check"], lambda: None),
        ("`outdated` with nothing new", ["outdated"], lambda: None),
        ("`update` with nothing new", ["update"], lambda: None),
        ("`update` of every skill", ["update"], lambda: origin.commit_files(make_files())),
    ]:
        run_command = context.make_cli_runner(*arguments, cwd=project)
        context.report_median(label, count, run_command, setup=setup)
