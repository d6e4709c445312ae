"""The `install`, `remove` and `push` commands."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from typing import Any

import click

from skillsd.api.host import Host
from skillsd.cli import output
from skillsd.cli.fetching import (
    FetchProgressPrinter,
    add_fetch_options,
    dangerous_option,
    dry_run_option,
    force_option,
    global_option,
    print_reports,
    run_fetch_command,
)
from skillsd.cli.options import json_option, registry_option
from skillsd.system.text import collapse_to_line, escape_control_characters
lazy from skillsd.api.source_skills import SourceSkill
lazy from skillsd.cli.skill_picker import pick_skills


@click.command("install")
@click.argument("source")
@click.option("--all", "all_skills", is_flag=True, help="Install every skill in SOURCE.")
@click.option(
    "--skill", "-s", "skills", metavar="NAME", multiple=True, help="Install this skill. Repeatable."
)
@click.option("--list", "list_only", is_flag=True, help="List the skills in SOURCE, and exit.")
@click.option("--no-siblings", is_flag=True, help="Omit other skills that these link to.")
@click.option("--text-only", is_flag=True, help="Omit scripts and binaries.")
@click.option("--name", help="The name of the installed directory.")
@click.option("--digest", help="Refuse content with any other digest.")
@add_fetch_options
def install_skills(source: str, list_only: bool, no_siblings: bool, **options: Any) -> None:
    """Scan a skill, install it, and record it in skillsd.lock.

    \b
    SOURCE is one of:
      owner/repo[/subpath][@skill or @ref]        (on GitHub)
      the URL of a repository's page, or any URL that git clone accepts
      git+https://host/repo.git[@ref][#subpath]   (also git+ssh, git+file)
      the URL of a SKILL.md, of an archive, or of a site with an index of skills
      ./directory, or a .skill, .zip or tar archive
      name[@version]                              (from the registry)

    On a terminal, you select from a source that has several skills.
    """
    if options["all_skills"] and (options["name"] or options["digest"] or options["skills"]):
        raise click.UsageError(
            "--name, --digest and --skill select part of a source. Omit them, or omit --all."
        )
    progress = FetchProgressPrinter()
    if list_only:
        with closing(progress):
            source_skills = Host().list_source_skills(
                source, registry=options["registry"], on_progress=progress
            )
        _print_source_skills(source_skills, options["as_json"])
        return
    skipped_skills: list[dict[str, Any]] = []

    def select_skills(skills: list[SourceSkill]) -> list[SourceSkill]:
        progress.close()
        return pick_skills(skills)

    def report_skipped(skill: SourceSkill) -> None:
        skipped_skills.append(skill.to_json())
        if not options["as_json"]:
            progress.close()
            output.print_text(_format_line(f"Skipped {skill.source}: {skill.skip_reason}"))

    install = partial(
        Host().install,
        source,
        with_siblings=not no_siblings,
        select=select_skills if output.is_interactive() and not options["as_json"] else None,
        on_skip=report_skipped,
    )
    run_fetch_command(install, progress, skipped_skills=skipped_skills, **options)


def _print_source_skills(skills: Sequence[SourceSkill], as_json: bool) -> None:
    if as_json:
        output.print_json([skill.to_json() for skill in skills])
        return
    rows = [
        (skill.name, f"(skipped: {skill.skip_reason})" if skill.skip_reason else skill.description)
        for skill in skills
    ]
    output.print_table(("Name", "Description"), rows)


def _format_line(text: str) -> str:
    return escape_control_characters(collapse_to_line(text))


@click.command("remove")
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@global_option
@click.option("--agent", is_flag=True, help="Remove a skill that a model added.")
@force_option
@json_option
def remove_skills(
    names: tuple[str, ...], personal: bool, agent: bool, force: bool, as_json: bool
) -> None:
    """Remove skills that skillsd installed."""
    if personal and agent:
        raise click.UsageError("--global and --agent are mutually exclusive. Omit one of them.")
    reports = Host().remove(
        *names, scope="personal" if personal else "agent" if agent else "project", force=force
    )
    print_reports(reports, as_json)


@click.command("push")
@click.argument("path", default=".", type=click.Path())
@dangerous_option
@dry_run_option
@registry_option
@json_option
def push_skill(
    path: str, allow_dangerous: bool, dry_run: bool, registry: str, as_json: bool
) -> None:
    """Publish the skill at PATH under the name and version in its SKILL.md."""
    report = Host().push(
        path,
        allow_dangerous=allow_dangerous,
        dry_run=dry_run,
        registry=registry,
        on_notice=output.print_to_stderr,
        on_warning=output.print_warning,
    )
    release = f"{report.name}@{report.version}"
    destination = report.registry_url or "the local registry"
    if as_json:
        output.print_json(report.to_json())
    elif dry_run:
        output.print_text(
            "\n  ".join([f"Would publish {release} to {destination}:", *report.files])
        )
    else:
        prefix = "Published" if report.created else "Already published:"
        output.print_text(f"{prefix} {release} in {destination} ({report.digest})")
