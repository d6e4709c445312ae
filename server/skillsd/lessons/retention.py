"""Functions that create and update lessons. Each returns a new value and performs no I/O."""

import re
lazy import unicodedata
lazy from datetime import date
lazy from hashlib import sha256

from skillsd.lessons.model import Lesson, LessonFile

LESSON_FILE_LIMIT = 30
LESSON_LIMIT = 50
HARMFUL_VOTE_LIMIT = 3

_PUNCTUATION_PATTERN = re.compile(r"[.,;:!?](?=\s|$)|[`'\"*‘’“”。，、！]")


def normalize_lesson_text(text: str) -> str:
    """Return a comparison key for `text` that ignores case, spacing, quotes and punctuation."""
    folded_text = unicodedata.normalize("NFKC", text).casefold()
    return " ".join(_PUNCTUATION_PATTERN.sub("", folded_text).split())


def create_lesson(lesson_file: LessonFile, text: str) -> Lesson:
    """Return a new lesson whose id is a hash of its kind, skill and normalized `text`."""
    identity = f"{lesson_file.kind}\0{lesson_file.skill}\0{normalize_lesson_text(text)}".encode(
        errors="replace"
    )
    return Lesson(sha256(identity).hexdigest()[:8], text, creation_date=date.today().isoformat())


def upsert_lesson(lesson_file: LessonFile, lesson: Lesson) -> LessonFile:
    """Return `lesson_file` with `lesson` added, or replacing the lesson with the same id.

    If that exceeds `LESSON_LIMIT`, the other lesson with the lowest score is retired, the oldest in
    a tie.
    """
    lessons = {candidate.id: candidate for candidate in (*lesson_file.lessons, lesson)}
    other_active_lessons = [
        candidate
        for candidate in lessons.values()
        if not candidate.retirement_reason and candidate is not lesson
    ]
    excess_count = (
        0 if lesson.retirement_reason else max(len(other_active_lessons) + 1 - LESSON_LIMIT, 0)
    )
    for evicted_lesson in sorted(other_active_lessons, key=lambda candidate: candidate.score)[
        :excess_count
    ]:
        lessons[evicted_lesson.id] = evicted_lesson._replace(retirement_reason="full")
    return lesson_file._replace(lessons=tuple(lessons.values()))


def apply_vote(lesson: Lesson, *, is_helpful: bool) -> Lesson:
    """Return `lesson` with one more vote, retired at `HARMFUL_VOTE_LIMIT` if none is helpful."""
    if lesson.retirement_reason:
        return lesson
    if is_helpful:
        return lesson._replace(helpful_count=lesson.helpful_count + 1)
    lesson = lesson._replace(harmful_count=lesson.harmful_count + 1)
    should_retire = lesson.harmful_count >= HARMFUL_VOTE_LIMIT and not lesson.helpful_count
    return lesson._replace(retirement_reason="harmful") if should_retire else lesson


def retire_lesson(lesson: Lesson) -> Lesson:
    return lesson._replace(retirement_reason=lesson.retirement_reason or "user")


def restore_lesson(lesson: Lesson) -> Lesson:
    """Return `lesson` reactivated.

    Its harmful count is reset, because otherwise the next harmful vote would retire it again.
    """
    return (
        lesson._replace(retirement_reason="", harmful_count=0)
        if lesson.retirement_reason
        else lesson
    )
