"""The user's operations on lessons: list, retire, restore, promote and delete."""

from collections.abc import Callable

from skillsd.errors import ErrorCode, Problem, SkillsdError
from skillsd.format.names import parse_skill_name
from skillsd.lessons import retention
from skillsd.lessons.model import Lesson, LessonFile
from skillsd.lessons.store import LessonInfo, LessonStore, edit_lesson_store
from skillsd.spelling import format_suggestion


class Lessons:
    """A project's lessons, including those promoted to every project.

    Each of `targets` is a lesson id, or a skill name that selects all of its lessons. Each mutating
    method returns the affected lessons, and makes all of its changes or none.
    """

    def __init__(self, project_root: str) -> None:
        self._project_root = project_root

    def all(self, *targets: str) -> list[LessonInfo]:
        """Return the lessons that match `targets`, or every lesson if there are no targets.

        Retired lessons are included. Those in an invalid file are not: see `problems`.
        """
        store = LessonStore(self._project_root)
        entries = _select_entries(store, targets) if targets else store.list_entries()
        return [store.build_lesson_info(*entry) for entry in entries]

    def problems(self) -> list[Problem]:
        """Return one problem for each lesson file that cannot be loaded."""
        return list(LessonStore(self._project_root).problems_by_path.values())

    def retire(self, *targets: str) -> list[LessonInfo]:
        """Deactivate the lessons in `targets`. They stay stored and are not learned again."""
        return self._update_lessons(targets, retention.retire_lesson)

    def restore(self, *targets: str) -> list[LessonInfo]:
        """Reactivate the retired lessons in `targets`, and reset their harmful counts."""
        return self._update_lessons(targets, retention.restore_lesson)

    def promote(self, *targets: str) -> list[LessonInfo]:
        """Make the project lessons in `targets` apply in every project, except retired ones."""
        with edit_lesson_store(self._project_root) as store:
            changes = []
            for lesson_file, lesson in _select_entries(store, targets):
                if store.get_scope(lesson_file) == "project" and not lesson.retirement_reason:
                    global_file = store.get_file(
                        lesson_file.kind, lesson_file.skill, "everywhere", lesson_file.description
                    )
                    changes += store.put_lesson(
                        global_file, _merge_vote_counts(lesson, global_file)
                    )
                    store.delete_lesson(lesson_file, lesson)
            if not changes:
                message = (
                    f"The lessons of `{', '.join(targets)[:100]}` are retired or already promoted. "
                    "No lesson file was changed. Run `skillsd lessons list` to find active lessons."
                )
                raise SkillsdError(ErrorCode.INVALID_ARGUMENT, message)
            return _deduplicate_changes(changes)

    def delete(self, *targets: str) -> list[LessonInfo]:
        """Delete the lessons in `targets`. Unlike retired lessons, they may be learned again."""
        with edit_lesson_store(self._project_root) as store:
            entries = _select_entries(store, targets)
            for lesson_file, lesson in entries:
                store.delete_lesson(lesson_file, lesson)
            return [store.build_lesson_info(*entry) for entry in entries]

    def _update_lessons(
        self, targets: tuple[str, ...], transform: Callable[[Lesson], Lesson]
    ) -> list[LessonInfo]:
        with edit_lesson_store(self._project_root) as store:
            entries = _select_entries(store, targets)
            return _deduplicate_changes(
                [
                    info
                    for lesson_file, lesson in entries
                    for info in store.put_lesson(lesson_file, transform(lesson))
                ]
            )


def _merge_vote_counts(lesson: Lesson, global_file: LessonFile) -> Lesson:
    """Return `lesson` plus the votes of its copy in `global_file`, if another project has one."""
    duplicate = next(
        (candidate for candidate in global_file.active_lessons if candidate.id == lesson.id),
        Lesson("", ""),
    )
    helpful_count = lesson.helpful_count + duplicate.helpful_count
    harmful_count = lesson.harmful_count + duplicate.harmful_count
    return lesson._replace(helpful_count=helpful_count, harmful_count=harmful_count)


def _deduplicate_changes(changes: list[LessonInfo]) -> list[LessonInfo]:
    """Return only the last entry of `changes` for each lesson."""
    return list({(info.path, info.id): info for info in changes}.values())


def _select_entries(
    store: LessonStore, targets: tuple[str, ...]
) -> list[tuple[LessonFile, Lesson]]:
    """Return the entries of `store` that match `targets`. Raise if a target matches none."""
    entries = store.list_entries()
    known_targets = {
        key for lesson_file, lesson in entries for key in (lesson_file.skill, lesson.id)
    }
    requested_targets = list(map(parse_skill_name, targets))
    for target in requested_targets:
        if target not in known_targets:
            message = f"No lesson has the id or skill `{target[:100]}`."
            message += format_suggestion(target, known_targets) or " See `skillsd lessons list`."
            invalid_file_hint = "".join(
                f" The lesson may be in an invalid file: {problem}"
                for problem in store.problems_by_path.values()
            )
            raise SkillsdError(
                ErrorCode.INVALID_LESSONS if invalid_file_hint else ErrorCode.UNKNOWN_LESSON,
                message + invalid_file_hint,
            )
    return [
        (lesson_file, lesson)
        for lesson_file, lesson in entries
        if lesson_file.skill in requested_targets or lesson.id in requested_targets
    ]
