"""The `import` command."""

from functools import partial
from typing import Any

import click

from skillsd.api.host import Host
from skillsd.cli.fetching import (
    FetchProgressPrinter,
    dangerous_option,
    dry_run_option,
    global_option,
    run_fetch_command,
)
from skillsd.cli.options import json_option


@click.command("import")
@click.argument("lock_file", required=False, type=click.Path())
@global_option
@dangerous_option
@dry_run_option
@json_option
def import_skills(lock_file: str | None, **options: Any) -> None:
    """Take over the skills that `skills`, `gh skill` or apm installed.

    They are recorded in skillsd.lock, and no skill file is changed. Without LOCK_FILE,
    skills-lock.json, apm.lock.yaml and the provenance in each SKILL.md are read.
    """
    run_fetch_command(partial(Host().import_skills, lock_file), FetchProgressPrinter(), **options)
