"""A skill's entry in a listing, escaped so that it stays on one line and opens no XML tag."""

from typing import NamedTuple

from skillsd.catalog.skill import Skill
from skillsd.catalog.snapshot import Snapshot
from skillsd.system.text import collapse_to_line, escape_control_characters

# A longer run without a space, such as a URL or Chinese text, is truncated mid-word.
_MAX_WORD_LENGTH = 24


class ListingEntry(NamedTuple):
    name: str
    description: str
    location: str


def build_listing_entry(
    snapshot: Snapshot, skill: Skill, max_length: int | None = None
) -> ListingEntry:
    """Return the entry for `skill`, with its description truncated to `max_length` characters."""
    description = _truncate_description(snapshot.get_model_description(skill), max_length)
    return ListingEntry(
        _escape_text(skill.name), _escape_text(description), _escape_text(skill.path)
    )


def _truncate_description(text: str, max_length: int | None) -> str:
    """Return `text` on one line, truncated to `max_length`, at a word boundary if possible."""
    line = collapse_to_line(text)
    if max_length is None or len(line) <= max_length:
        return line
    space_index = line.rfind(" ", max(1, max_length - _MAX_WORD_LENGTH), max_length)
    return line[: space_index if space_index > 0 else max_length - 1].rstrip(",;:.") + "…"


def _escape_text(text: str) -> str:
    """Return `text` with control characters, newlines and angle brackets escaped."""
    return (
        escape_control_characters(text)
        .replace("\n", "\\n")
        .replace("<", "&lt;")
        .replace(">", "&gt;")
    )
