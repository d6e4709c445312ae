"""Reads the lesson files that apply to one project, and changes them under one lock."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Literal, NamedTuple, get_args
lazy import shutil

from skillsd.errors import ErrorCode, Problem, SkillsdError
from skillsd.format.names import SKILL_FILE_NAME
from skillsd.lessons.model import (
    FORMAT_VERSION,
    LESSON_FILE_NAME,
    Lesson,
    LessonFile,
    LessonKind,
    get_lesson_file_path,
    get_lessons_directory,
    read_lesson_file,
)
from skillsd.lessons.retention import LESSON_FILE_LIMIT, upsert_lesson
from skillsd.system.files import FileDependencies, write_file_atomically
from skillsd.system.json_store import write_json
from skillsd.system.locks import acquire_lock, get_lock_path
from skillsd.system.log import log_debug
from skillsd.system.repositories import find_owning_checkout
lazy from skillsd.lessons.schema import StoredLesson

LessonScope = Literal["project", "everywhere"]

_SKILL_BODY = (
    "This skill was learned from earlier work. If no lessons follow, read those in "
    f"{LESSON_FILE_NAME}, in this folder, that are not retired."
)


class LessonInfo(NamedTuple):
    """One lesson, as `skillsd lessons list` shows it."""

    id: str
    #: The learned skill that contains it or, for a companion, the skill that it loads with.
    skill: str
    kind: LessonKind
    scope: LessonScope
    text: str
    helpful: int
    harmful: int
    retired: bool
    #: `harmful`, `full` or `user`.
    retired_because: str | None
    learned: str
    path: str

    def to_json(self) -> dict[str, Any]:
        """Return the fields as a JSON object."""
        return self._asdict()


class LessonStore:
    """A store of the project-scoped and global lesson files.

    Changes stay in memory, unless the store comes from `edit_lesson_store`.
    """

    def __init__(self, project_root: str) -> None:
        # A linked worktree shares the lessons of its main checkout, which gets the new files.
        main_checkout = find_owning_checkout(project_root, FileDependencies())
        self._roots_by_scope: dict[LessonScope, list[str | None]] = {
            "project": [project_root, main_checkout] if main_checkout else [project_root],
            "everywhere": [None],
        }
        #: The valid lesson files, by path.
        self.files: dict[str, LessonFile] = {}
        self.problems_by_path: dict[str, Problem] = {}
        self._scope_by_path: dict[str, LessonScope] = {}
        for scope, roots in self._roots_by_scope.items():
            for root in roots:
                for kind in get_args(LessonKind):
                    self._read_directory(kind, scope, root)
        self._saved_files = dict(self.files)

    def _read_directory(self, kind: LessonKind, scope: LessonScope, root: str | None) -> None:
        directory = get_lessons_directory(kind, root)
        if not os.path.isdir(directory):
            return
        for name in sorted(os.listdir(directory)):
            path = os.path.join(directory, name, LESSON_FILE_NAME)
            if not os.path.lexists(path):
                continue
            lesson_file, self._scope_by_path[path] = read_lesson_file(path, kind), scope
            if isinstance(lesson_file, Problem):
                log_debug("lessons.invalid_file", directory=directory)
                self.problems_by_path[path] = lesson_file
            else:
                self.files[path] = lesson_file

    def get_scope(self, lesson_file: LessonFile) -> LessonScope:
        return self._scope_by_path[lesson_file.path]

    def get_file(
        self, kind: LessonKind, skill: str, scope: LessonScope = "project", description: str = ""
    ) -> LessonFile:
        """Return the lesson file for `skill` in `scope`, or a new empty one.

        Raise `invalid-lessons` if the existing file is invalid.
        """
        paths = [get_lesson_file_path(kind, skill, root) for root in self._roots_by_scope[scope]]
        path = next(filter(self._scope_by_path.__contains__, paths), paths[-1])
        if path in self.problems_by_path:
            raise SkillsdError(
                ErrorCode.INVALID_LESSONS,
                f"{self.problems_by_path[path]} The file was not changed.",
            )
        self._scope_by_path[path] = scope
        return self.files.get(path) or LessonFile(path, kind, skill, (), description)

    def list_entries(self) -> list[tuple[LessonFile, Lesson]]:
        return [
            (lesson_file, lesson)
            for lesson_file in self.files.values()
            for lesson in lesson_file.lessons
        ]

    def build_lesson_info(self, lesson_file: LessonFile, lesson: Lesson) -> LessonInfo:
        lesson_id, text, helpful_count, harmful_count, retirement_reason, creation_date = lesson
        state = (
            helpful_count,
            harmful_count,
            bool(retirement_reason),
            retirement_reason or None,
            creation_date,
            lesson_file.path,
        )
        return LessonInfo(
            lesson_id,
            lesson_file.skill,
            lesson_file.kind,
            self.get_scope(lesson_file),
            text,
            *state,
        )

    def put_lesson(self, lesson_file: LessonFile, lesson: Lesson) -> list[LessonInfo]:
        """Add or replace `lesson`. Return it, followed by any lessons evicted by the limit."""
        old_file = self.files.get(lesson_file.path, lesson_file)
        if not lesson.retirement_reason and not old_file.active_lessons:
            self._check_capacity(self.get_scope(lesson_file))
        new_file = self.files[lesson_file.path] = upsert_lesson(old_file, lesson)
        previously_active_ids = {entry.id for entry in old_file.active_lessons} - {lesson.id}
        evicted_lessons = [
            entry
            for entry in new_file.lessons
            if entry.retirement_reason and entry.id in previously_active_ids
        ]
        return [self.build_lesson_info(new_file, entry) for entry in (lesson, *evicted_lessons)]

    def delete_lesson(self, lesson_file: LessonFile, lesson: Lesson) -> None:
        lesson_file = self.files[lesson_file.path]
        remaining_lessons = tuple(entry for entry in lesson_file.lessons if entry.id != lesson.id)
        self.files[lesson_file.path] = lesson_file._replace(lessons=remaining_lessons)

    def get_remaining_capacity(self, scope: LessonScope) -> int:
        """Return how many more files in `scope` may have active lessons."""
        active_files = [
            lesson_file
            for lesson_file in self.files.values()
            if self.get_scope(lesson_file) == scope and lesson_file.active_lessons
        ]
        return max(LESSON_FILE_LIMIT - len(active_files), 0)

    def _check_capacity(self, scope: LessonScope) -> None:
        if not self.get_remaining_capacity(scope):
            subject = (
                f"The project {self._roots_by_scope[scope][-1]} has reached"
                if scope == "project"
                else "Promoted lessons have reached"
            )
            remediation = "Retire a skill's lessons with `skillsd lessons retire NAME`."
            message = f"{subject} the limit of {LESSON_FILE_LIMIT} learned skills. {remediation}"
            raise SkillsdError(ErrorCode.LIMIT_EXCEEDED, message)

    def save_changes(self) -> None:
        """Write the changed lesson files, and update or remove their skill directories."""
        # A promotion writes its copy before it removes the original, so a crash loses nothing.
        for lesson_file in sorted(
            self.files.values(), key=lambda lesson_file: self.get_scope(lesson_file) == "project"
        ):
            if lesson_file != self._saved_files.get(lesson_file.path):
                _write_lesson_file(lesson_file)
            # Also for unchanged files, to repair the state after a crash or a manual edit.
            if lesson_file.kind == "learned":
                _sync_skill_file(lesson_file)
            if not lesson_file.lessons and lesson_file != self._saved_files.get(lesson_file.path):
                _remove_unedited_directory(lesson_file)


@contextmanager
def edit_lesson_store(project_root: str) -> Iterator[LessonStore]:
    """Yield a store under an interprocess lock, and save it unless the block raises."""
    with acquire_lock(get_lock_path("lessons")):
        store = LessonStore(project_root)
        yield store
        store.save_changes()


def _write_lesson_file(lesson_file: LessonFile) -> None:
    stored = {
        "version": FORMAT_VERSION,
        "skill": lesson_file.skill,
        "description": lesson_file.description,
        "lessons": [
            dict(zip(StoredLesson.__struct_fields__, lesson, strict=True))
            for lesson in lesson_file.lessons
        ],
    }
    write_json(lesson_file.path, stored)
    # The path is not logged, because it contains the topic, which a model wrote.
    log_debug("lessons.saved", lesson_count=len(lesson_file.lessons))


def _get_skill_file_paths(lesson_file: LessonFile) -> tuple[str, str]:
    """Return the skill file's active path, and the inactive path that the catalog ignores."""
    directory = os.path.dirname(lesson_file.path)
    return os.path.join(directory, SKILL_FILE_NAME), os.path.join(directory, "resting.md")


def _build_skill_content(lesson_file: LessonFile) -> bytes:
    # A JSON string is also a YAML scalar, so a description cannot inject a field.
    name, description = (
        json.dumps(value, ensure_ascii=False)
        for value in (lesson_file.skill, lesson_file.description)
    )
    text = f"---\nname: {name}\ndescription: {description}\n---\n\n{_SKILL_BODY}\n"
    return text.encode(errors="replace")


def _sync_skill_file(lesson_file: LessonFile) -> None:
    """Create or rename the skill file according to whether `lesson_file` has active lessons.

    The file is written once and then only renamed, which preserves the user's edits.
    """
    active_path, inactive_path = _get_skill_file_paths(lesson_file)
    target_path, other_path = (
        (active_path, inactive_path) if lesson_file.active_lessons else (inactive_path, active_path)
    )
    if os.path.lexists(target_path):
        return
    if os.path.lexists(other_path):
        os.rename(other_path, target_path)
    else:
        write_file_atomically(target_path, _build_skill_content(lesson_file))


def _remove_unedited_directory(lesson_file: LessonFile) -> None:
    """Delete the directory of `lesson_file`, unless the user has edited or added a file in it."""
    directory, inactive_path = (
        os.path.dirname(lesson_file.path),
        _get_skill_file_paths(lesson_file)[1],
    )
    with suppress(FileNotFoundError), open(inactive_path, "rb") as file:
        if file.read() != _build_skill_content(lesson_file):
            return
    if set(os.listdir(directory)) <= {LESSON_FILE_NAME, os.path.basename(inactive_path)}:
        shutil.rmtree(directory)
