"""The `lessons` commands."""

from collections.abc import Callable

import click

from skillsd.api.host import Host
from skillsd.cli import output
from skillsd.cli.options import json_option
lazy from skillsd.api.types import LessonInfo


def _print_lessons(lessons: list[LessonInfo], as_json: bool) -> None:
    if as_json:
        output.print_json([lesson.to_json() for lesson in lessons])
        return
    for lesson in lessons:
        attributes = [
            f"{'with /' if lesson.kind == 'companion' else ''}{lesson.skill}",
            lesson.scope,
        ]
        attributes += [f"{lesson.helpful} helpful", f"{lesson.harmful} harmful"]
        attributes += [f"retired ({lesson.retired_because})"] if lesson.retired else []
        output.print_fields([(lesson.id, [", ".join(attributes), " ".join(lesson.text.split())])])


@click.group("lessons")
def manage_lessons() -> None:
    """List and manage the lessons that the agent has learned."""


@manage_lessons.command("list")
@click.argument("targets", metavar="[ID|SKILL]...", nargs=-1)
@json_option
def list_lessons(targets: tuple[str, ...], as_json: bool) -> int:
    """List this project's lessons and the promoted lessons, including those that are retired."""
    lessons = Host().lessons()
    matching_lessons, problems = lessons.all(*targets), lessons.problems()
    _print_lessons(matching_lessons, as_json)
    for problem in problems:
        output.print_to_stderr(f"error: {problem}")
    if not (matching_lessons or problems or as_json):
        output.print_to_stderr(
            "No lessons are stored. `skillsd run` and `skillsd acp` learn in trusted projects."
        )
    return 1 if problems else 0


def _add_change_command(
    name: str, apply_change: Callable[[Host, tuple[str, ...]], list[LessonInfo]], summary: str
) -> None:
    """Add the subcommand `name`, which prints the lessons that `apply_change` returns."""

    @manage_lessons.command(name, help=f"{summary} A skill name selects all of its lessons.")
    @click.argument("targets", metavar="ID|SKILL...", nargs=-1, required=True)
    @json_option
    def update_lessons(targets: tuple[str, ...], as_json: bool) -> None:
        _print_lessons(apply_change(Host(), targets), as_json)


_add_change_command(
    "retire",
    lambda host, targets: host.lessons().retire(*targets),
    "Stop using lessons, and prevent them from being learned again.",
)
_add_change_command(
    "restore", lambda host, targets: host.lessons().restore(*targets), "Use retired lessons again."
)
_add_change_command(
    "promote",
    lambda host, targets: host.lessons().promote(*targets),
    "Use this project's lessons in every project.",
)
_add_change_command(
    "delete", lambda host, targets: host.lessons().delete(*targets), "Delete lessons permanently."
)
