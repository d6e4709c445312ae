"""The text that an editor sends with a message, and the text that it shows for an edit."""

from skillsd.api.types import Diff
from skillsd.bundle.files import BundleFile
from skillsd.install.text_diff import format_diff
from skillsd.system.paths import is_inside, make_relative_posix_path
from skillsd.system.text import escape_closing_tag, escape_control_characters
lazy from skillsd.api.agent_session import EditorAttachment

_SELECTION_LIMIT = 100_000


def build_attachment(
    path: str, selected_text: str, line_range: tuple[int, int]
) -> EditorAttachment:
    """Describe the current file `path`, which is empty if it is unsaved, and its selection."""
    text = f"The user's current file in the editor is {path or 'a new, unsaved document'}."
    if selected_text:
        text += (
            f" Lines {line_range[0]} to {line_range[1]} are selected:\n<selection>\n"
            f"{escape_closing_tag(selected_text[:_SELECTION_LIMIT], 'selection')}\n</selection>"
        )
    if len(selected_text) > _SELECTION_LIMIT:
        text += f"\nThe selection is truncated to {_SELECTION_LIMIT:,} characters."
    return EditorAttachment(path, text)


def format_unified_diff(diff: Diff, directory: str) -> str:
    """Return `diff` in the unified format for display, with its path relative to `directory`."""
    is_relative = is_inside(diff.path, directory)
    path = make_relative_posix_path(diff.path, directory) if is_relative else diff.path.lstrip("/")
    old_files, new_files = (
        {} if text is None else {path: BundleFile(text.encode(errors="replace"))}
        for text in (diff.old, diff.new)
    )
    return escape_control_characters(format_diff(old_files, new_files)).removesuffix("\n")
