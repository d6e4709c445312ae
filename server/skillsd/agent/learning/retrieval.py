"""Selects the lessons most relevant to a task, within a character budget."""

from collections.abc import Iterable

from skillsd.catalog.snapshot import Snapshot
from skillsd.lessons.model import Lesson, LessonFile, format_list_item, get_lesson_kind
from skillsd.lessons.store import LessonStore
from skillsd.system.text import escape_closing_tag
lazy from skillsd.trigger.tokenizer import split_chunks, tokenize_chunk

PROMPT_BUDGET_CHARACTERS = 4000
_MAX_TASK_LENGTH = 4000
_HEADING = (
    "You learned these in earlier work. Follow those that apply, unless the user says not to."
)


def build_lessons_section(
    snapshot: Snapshot, task: str, budget: int = PROMPT_BUDGET_CHARACTERS
) -> str:
    """Return the `<lessons>` section of the system prompt for `task`, or an empty string.

    A correction such as "use pnpm" shares no term with most tasks that need it, so it cannot depend
    on its skill being triggered. Companion lessons are excluded: they load only with the skill that
    they describe.
    """
    entries = [
        (lesson_file, lesson)
        for lesson_file in list_invocable_lesson_files(snapshot, LessonStore(snapshot.project.root))
        for lesson in lesson_file.active_lessons
    ]
    selected_entries = select_relevant_lessons(entries, task, budget)
    if not selected_entries:
        return ""
    lines = list(dict.fromkeys(format_list_item(lesson.text) for _, lesson in selected_entries))
    if len(selected_entries) < len(entries):
        lines.append("There are more in the skills whose names start with `learned-`.")
    list_text = escape_closing_tag("\n".join(lines), "lessons")
    return f"<lessons>\n{_HEADING}\n{list_text}\n</lessons>"


def list_invocable_lesson_files(snapshot: Snapshot, store: LessonStore) -> list[LessonFile]:
    """Return the lesson files in `store` of the learned skills that the model may invoke."""
    return [
        lesson_file
        for lesson_file in store.files.values()
        if lesson_file.kind == "learned"
        and (skill := snapshot.catalog.skills.get(lesson_file.skill))
        and get_lesson_kind(skill) == "learned"
        and snapshot.get_denial(skill, "model") is None
        and snapshot.get_override(skill).value != "name-only"
    ]


def select_relevant_lessons(
    entries: list[tuple[LessonFile, Lesson]], task: str, budget: int
) -> list[tuple[LessonFile, Lesson]]:
    """Return the `entries` that fit in `budget` characters.

    If not all fit, rank them by stems shared with `task`, then by score, then newest first.
    """
    if sum(len(lesson.text) for _, lesson in entries) <= budget:
        return entries

    def extract_stems(chunks: Iterable[bytes]) -> set[str]:
        return {token.stem for chunk in chunks for token in tokenize_chunk(chunk)}

    task_stems = extract_stems(set(split_chunks(task[:_MAX_TASK_LENGTH])))
    chunks_by_entry = [
        set(split_chunks(f"{lesson_file.description} {lesson.text}"))
        for lesson_file, lesson in entries
    ]
    shared_stems_by_chunk = {
        chunk: extract_stems([chunk]) & task_stems for chunk in set().union(*chunks_by_entry)
    }
    matching_chunks = {
        chunk for chunk, shared_stems in shared_stems_by_chunk.items() if shared_stems
    }

    def compute_rank(index: int) -> tuple[int, int, str, int]:
        overlap = {
            stem
            for chunk in chunks_by_entry[index] & matching_chunks
            for stem in shared_stems_by_chunk[chunk]
        }
        return len(overlap), entries[index][1].score, entries[index][1].creation_date, index

    selected_entries = []
    for index in sorted(range(len(entries)), key=compute_rank, reverse=True):
        budget -= len(entries[index][1].text)
        if budget < 0:
            break
        selected_entries.append(entries[index])
    return selected_entries
