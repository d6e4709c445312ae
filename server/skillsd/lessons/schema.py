"""Validates the content of a `lessons.json`. Imported only where such a file exists."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from skillsd.spelling import format_suggestion


class StoredLesson(msgspec.Struct):
    """One element of `lessons`. The field names are the stored keys."""

    id: Annotated[str, Meta(min_length=1)]
    text: Annotated[str, Meta(pattern=r"\S")]
    helpful: int = 0
    harmful: int = 0
    retired: Literal["", "harmful", "full", "user"] | bool = ""
    learned: str = ""


class StoredLessonFile(msgspec.Struct):
    """The top-level object. The field names are the stored keys."""

    version: int
    skill: str
    lessons: list[StoredLesson]
    description: str = ""


def convert_lesson_file(stored: dict[str, Any]) -> StoredLessonFile:
    """Return `stored` as a struct. Raise `ValueError` that describes its first defect."""
    fields = _normalize_fields(stored, StoredLessonFile.__struct_fields__, "$")
    if isinstance(entries := fields.get("lessons"), list):
        fields["lessons"] = [
            _normalize_fields(entry, StoredLesson.__struct_fields__, f"$.lessons[{index}]")
            for index, entry in enumerate(entries)
        ]
    try:
        return msgspec.convert(fields, StoredLessonFile)
    except msgspec.ValidationError as error:
        raise ValueError(f"The lesson file does not match its schema: {error}.") from None


def _normalize_fields(value: Any, known_keys: Sequence[str], location: str) -> Any:
    """Return the object `value` without its null members, so that their defaults apply.

    An unknown key raises `ValueError`, because the next write would drop it.
    """
    if not isinstance(value, dict):
        return value
    for key in value:
        if key not in known_keys:
            suggestion = format_suggestion(key, known_keys)
            raise ValueError(f"Unknown key `{key[:40]}` at `{location}`.{suggestion}")
    return {key: member for key, member in value.items() if member is not None}
