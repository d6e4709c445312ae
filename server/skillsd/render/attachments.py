"""Finds and reads the files that a body names with `@path`."""

import os
import re
from collections.abc import Iterator
from itertools import islice

from skillsd.format.body import Body
from skillsd.render.result import Attachment
from skillsd.render.substitution import PlaceholderValues
from skillsd.system.files import read_bytes
from skillsd.system.windows_paths import join_untrusted_path

_FILE_SIZE_LIMIT = 256 << 10
_ATTACHMENT_COUNT_LIMIT = 64
_DIRECTORY_ENTRY_LIMIT = 1000
_TRAILING_PUNCTUATION = ".,;:!?)]}'*"
# Punctuation that more text may follow without a space: dashes, curly quotes and CJK marks.
_UNSPACED_PUNCTUATION_PATTERN = re.compile("[\u2014\u2019\u201d\u2026\u3001\u3002\uff01-\uff1f]")


def list_mentioned_paths(
    body: Body, values: PlaceholderValues, start_directory: str, notes: list[str]
) -> list[str]:
    """Return the distinct existing paths that `body` mentions. Any other `@word` is plain text.

    Append a message to `notes` if the list is truncated.
    """
    paths = dict.fromkeys(_iter_existing_paths(body, values, start_directory))
    if len(paths) > _ATTACHMENT_COUNT_LIMIT:
        notes.append(
            f"Only the first {_ATTACHMENT_COUNT_LIMIT} of {len(paths):,} `@path` files "
            "are attached."
        )
    return list(islice(paths, _ATTACHMENT_COUNT_LIMIT))


def _iter_existing_paths(
    body: Body, values: PlaceholderValues, start_directory: str
) -> Iterator[str]:
    for mention in body.mentions:
        raw_text = "".join(map(values.render_part, mention.parts))
        text_before_punctuation = _UNSPACED_PUNCTUATION_PATTERN.split(raw_text)[0]
        for candidate in (
            raw_text,
            raw_text.rstrip(_TRAILING_PUNCTUATION),
            text_before_punctuation,
        ):
            candidate = os.path.expanduser(candidate) if candidate[:2] == "~/" else candidate
            path = join_untrusted_path(start_directory, candidate)
            if candidate.strip("./") and os.path.exists(path):
                yield os.path.normpath(path)
                break


def read_attachment(path: str, notes: list[str]) -> Attachment | None:
    """Return the text or directory listing of `path`, or None after adding a reason to `notes`."""
    try:
        if os.path.isdir(path):
            return Attachment(path, "\n".join(sorted(os.listdir(path))[:_DIRECTORY_ENTRY_LIMIT]))
        return Attachment(path, read_bytes(path, _FILE_SIZE_LIMIT).decode("utf-8-sig"))
    except OSError as error:
        notes.append(f"{path} is not attached: {error.strerror}.")
    except UnicodeDecodeError:
        notes.append(f"{path} is not attached: the file is not valid UTF-8.")
    return None
