"""The lessons that load with a skill, and the `lessons.json` file that stores them.

Lessons are appended after a body is rendered and are never parsed, so a lesson cannot act as a
command, placeholder, attachment or grant.
"""

import os
from collections import Counter
from typing import Any, Literal, NamedTuple

from skillsd.catalog.skill import LEARNED_DIRECTORY_NAME, Skill
from skillsd.errors import Problem
from skillsd.system import directories
from skillsd.system.json_store import find_newer_format, read_object
from skillsd.system.text import collapse_to_line, escape_control_characters
lazy from skillsd.catalog.snapshot import Snapshot
lazy from skillsd.lessons.schema import StoredLesson, convert_lesson_file

FORMAT_VERSION = 1
LESSON_FILE_NAME = "lessons.json"
TEXT_LIMIT = 500

LessonKind = Literal["learned", "companion"]
_HEADING = "Lessons from earlier work, to follow unless the user says otherwise:"


class Lesson(NamedTuple):
    id: str
    text: str
    helpful_count: int = 0
    harmful_count: int = 0
    #: `harmful`, `full` or `user`. Empty while the lesson is active.
    retirement_reason: str = ""
    #: In ISO 8601.
    creation_date: str = ""

    @property
    def score(self) -> int:
        return self.helpful_count - self.harmful_count


class LessonFile(NamedTuple):
    """The lessons of one learned skill, or the companion lessons of any other skill."""

    path: str
    kind: LessonKind
    #: The name of the skill with which the lessons load.
    skill: str
    #: Oldest first, retired ones included.
    lessons: tuple[Lesson, ...] = ()
    description: str = ""

    @property
    def active_lessons(self) -> list[Lesson]:
        return [lesson for lesson in self.lessons if not lesson.retirement_reason]


def get_lessons_directory(kind: LessonKind, project_root: str | None) -> str:
    """Return the directory for `kind` lessons of `project_root` or, if None, of every project."""
    skills_directory = directories.get_agent_skills_directory(project_root)
    if kind == "learned":
        return os.path.join(skills_directory, LEARNED_DIRECTORY_NAME)
    # Outside every skill location, so a companion is never listed and cannot reveal a hidden skill.
    return os.path.join(os.path.dirname(skills_directory), "companions")


def get_lesson_file_path(kind: LessonKind, skill: str, project_root: str | None) -> str:
    escaped_name = skill.replace("%", "%25").replace(":", "%3A")
    directory_name = skill if kind == "learned" else directories.make_path_key(escaped_name)
    return os.path.join(get_lessons_directory(kind, project_root), directory_name, LESSON_FILE_NAME)


def get_lesson_kind(skill: Skill) -> LessonKind:
    """Return the kind of lesson file that stores lessons about `skill`."""
    return "learned" if skill.is_learned else "companion"


def format_skill_lessons(snapshot: Snapshot, skill: Skill, notes: list[str]) -> str:
    """Return the lessons to append to the rendered body of `skill`.

    An invalid lesson file adds a message to `notes` instead.
    """
    search_paths = snapshot.catalog.search_paths
    kind, texts = get_lesson_kind(skill), list[str]()
    for root in dict.fromkeys((None, search_paths.main_checkout, snapshot.project.root)):
        path = get_lesson_file_path(kind, skill.name, root)
        if not os.path.exists(path):
            continue
        lesson_file = read_lesson_file(path, kind)
        if isinstance(lesson_file, Problem):
            notes.append(f"The lessons of `{skill.name}` failed to load. {lesson_file}")
        else:
            texts += (lesson.text for lesson in lesson_file.active_lessons)
    return (
        "\n".join(["", _HEADING, *map(format_list_item, dict.fromkeys(texts)), ""]) if texts else ""
    )


def format_list_item(text: str) -> str:
    return f"- {escape_control_characters(collapse_to_line(text))}"


def read_lesson_file(path: str, kind: LessonKind) -> LessonFile | Problem:
    """Return the lesson file at `path`, or a `Problem` if it is unreadable, invalid or newer."""
    stored = read_object(path)
    if isinstance(stored, Problem):
        return stored
    if problem := find_newer_format(path, stored, FORMAT_VERSION):
        return problem
    try:
        return _parse_lesson_file(path, kind, stored)
    except ValueError as error:
        return Problem(path, f"{error} Fix the file, or delete its directory.")


def _parse_lesson_file(path: str, kind: LessonKind, stored: dict[str, Any]) -> LessonFile:
    if stored.get("version") != FORMAT_VERSION:
        raise ValueError(f"`version` must be {FORMAT_VERSION}; got {stored.get('version')!r:.40}.")
    stored_file = convert_lesson_file(stored | {"version": FORMAT_VERSION})
    lessons = tuple(map(_convert_lesson, stored_file.lessons))
    if len({lesson.id for lesson in lessons}) < len(lessons):
        [(lesson_id, count)] = Counter(lesson.id for lesson in lessons).most_common(1)
        raise ValueError(f"Each lesson `id` must be unique; got `{lesson_id[:40]}` {count} times.")
    skill = os.path.basename(os.path.dirname(path)) if kind == "learned" else stored_file.skill
    return LessonFile(path, kind, skill, lessons, stored_file.description)


def _convert_lesson(stored: StoredLesson) -> Lesson:
    if (length := len(stored.text)) > TEXT_LIMIT:
        message = f"has {length} characters; the limit is {TEXT_LIMIT}."
        raise ValueError(f"The `text` of lesson `{stored.id[:40]}` {message}")
    reason = "user" if stored.retired is True else stored.retired or ""
    return Lesson(stored.id, stored.text, stored.helpful, stored.harmful, reason, stored.learned)
