"""The numbered list from which a user on a terminal selects the skills to install."""

import re
import shutil
from collections import Counter
from collections.abc import Sequence

import click

from skillsd.cli import output
from skillsd.system.text import collapse_to_line
lazy from skillsd.api.source_skills import SourceSkill

_MAX_NAME_WIDTH = 40
_MIN_DESCRIPTION_WIDTH = 40


def pick_skills(skills: Sequence[SourceSkill]) -> list[SourceSkill]:
    """List `skills` with their descriptions, and prompt until the user has selected some."""
    name_counts = Counter(skill.name for skill in skills)
    names = [collapse_to_line(skill.name, 100) for skill in skills]
    name_width, number_width = min(max(map(len, names)), _MAX_NAME_WIDTH), len(str(len(skills)))
    terminal_width = shutil.get_terminal_size().columns
    for number, (name, skill) in enumerate(zip(names, skills, strict=True), 1):
        prefix = f"{number:>{number_width}}  {name:<{name_width}}  "
        width = max(terminal_width - len(prefix) - 1, _MIN_DESCRIPTION_WIDTH)
        output.print_to_stderr(prefix + collapse_to_line(skill.description, width))
        if name_counts[skill.name] > 1:
            output.print_to_stderr(" " * len(prefix) + collapse_to_line(skill.source))
    selected_skills: list[SourceSkill] = click.prompt(
        "Install which skills (numbers, ranges such as 1-3, names, or all)",
        value_proc=lambda answer: _parse_answer(answer, skills),
        err=True,
    )
    return selected_skills


def _parse_answer(answer: str, skills: Sequence[SourceSkill]) -> list[SourceSkill]:
    """Return the skills that `answer` selects, or raise `click.BadParameter` to ask again."""
    selected_skills: list[SourceSkill] = []
    for word in re.sub(r"\s*-\s*(?=\d)", "-", answer).replace(",", " ").split() or [answer]:
        matches = [skill for skill in skills if skill.name.casefold() == word.casefold()]
        if word.lower() in ("all", "*"):
            matches = list(skills)
        elif numbers := re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", word):
            first, last = int(numbers[1]), int(numbers[2] or numbers[1])
            matches = list(skills[first - 1 : last]) if first > 0 and last <= len(skills) else []
        if not matches:
            raise click.BadParameter(
                f"{word!r} is not a listed name, or a number or range from 1 to {len(skills)}."
            )
        selected_skills += matches
    return selected_skills
