"""Reads and edits JSON files that users and other programs also write."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from skillsd.errors import ErrorCode, Problem, SkillsdError
from skillsd.system.files import format_decode_error, read_bytes, write_file_atomically
lazy from skillsd.system.json_editor import blank_extensions
lazy from skillsd.system.locks import lock_file

_SIZE_LIMIT = 16 << 20

type JsonObject = dict[str, Any]
type KeyValuePairs = list[tuple[str, Any]]


def _merge_duplicate_keys(pairs: KeyValuePairs) -> JsonObject:
    """Build an object from `pairs`, merging the lists or objects of duplicate keys.

    A second `deny` list must not silently replace the first.
    """
    merged: JsonObject = {}
    for key, value in pairs:
        previous_value = merged.get(key)
        if isinstance(previous_value, list) and isinstance(value, list):
            value = previous_value + value
        elif isinstance(previous_value, dict) and isinstance(value, dict):
            value = _merge_duplicate_keys([*previous_value.items(), *value.items()])
        merged[key] = value
    return merged


def read_object(
    path: str, pairs_hook: Callable[[KeyValuePairs], JsonObject] = _merge_duplicate_keys
) -> JsonObject | Problem:
    """Return the JSON object in `path`, or a problem. A missing or empty file is an empty object.

    `pairs_hook` builds each object, and so determines how duplicate keys are handled.
    """
    try:
        return parse_object(read_bytes(path, _SIZE_LIMIT), path, pairs_hook)
    except FileNotFoundError, NotADirectoryError:
        return {}
    except OSError as error:
        return Problem(path, f"{error.strerror}. The path must be a readable JSON file.")


def parse_jsonc_object(data: bytes) -> object:
    """Parse JSON that may have comments and trailing commas. Raises ValueError."""
    text = blank_extensions(data.decode("utf-8-sig"))
    return json.loads(text, object_pairs_hook=_merge_duplicate_keys)


def parse_object(
    data: bytes,
    path: str,
    pairs_hook: Callable[[KeyValuePairs], JsonObject] = _merge_duplicate_keys,
) -> JsonObject | Problem:
    """Return the JSON object in `data`, or a problem at `path`. Blank data is an empty object."""
    try:
        is_blank = not data.removeprefix(b"\xef\xbb\xbf").strip()
        value = {} if is_blank else json.loads(data, object_pairs_hook=pairs_hook)
    except json.JSONDecodeError as error:
        message = (
            f"The file is not valid JSON ({error.msg}, column {error.colno}). "
            "JSON allows no comments and no trailing commas."
        )
        return Problem(path, message, error.lineno)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        message = f"The file is {format_decode_error(error, data)}. Re-encode it as UTF-8."
        return Problem(path, message, line)
    except (RecursionError, ValueError) as error:
        message = f"The JSON exceeds the parser's limit on nesting depth or number length: {error}."
        return Problem(path, message, 1)
    return (
        value
        if isinstance(value, dict)
        else Problem(
            path, f"The top-level value must be a JSON object; got {type(value).__name__}.", 1
        )
    )


def locate_problem(path: str, search_text: str, message: str) -> Problem:
    """Return a problem at the first line of `path` that contains `search_text` as a JSON string."""
    try:
        text = read_bytes(path, _SIZE_LIMIT).decode(errors="replace").lower()
    except OSError:
        text = ""
    offset = text.find(json.dumps(search_text, ensure_ascii=False).lower())
    return Problem(path, message, text.count("\n", 0, max(offset, 0)) + 1)


def write_json(path: str, value: object) -> None:
    """Replace `path` atomically with `value` as indented UTF-8 JSON."""
    text = json.dumps(value, indent=2, ensure_ascii=False) + "\n"
    write_file_atomically(path, text.encode(errors="backslashreplace"))


def find_newer_format(path: str, stored: Mapping[str, Any], supported: int) -> Problem | None:
    """Return a problem if the `version` in `stored`, read from `path`, exceeds `supported`."""
    version = stored.get("version")
    if isinstance(version, int) and version > supported:
        message = f"`version` is {version}, but this skillsd reads at most {supported}."
        return Problem(path, f"{message} Upgrade skillsd.")
    return None


def check_format_version(path: str, stored: Mapping[str, Any], supported: int) -> None:
    """Raise `newer-format` if the `version` in `stored`, read from `path`, exceeds `supported`."""
    if problem := find_newer_format(path, stored, supported):
        raise SkillsdError(ErrorCode.NEWER_FORMAT, str(problem))


def edit_object(path: str, edit: Callable[[JsonObject], object]) -> None:
    """Apply `edit` to the JSON object in `path` under a lock. An invalid file is left unchanged."""
    with lock_file(path):
        value = read_object(path)
        if isinstance(value, Problem):
            raise SkillsdError(ErrorCode.INVALID_SETTINGS, f"{value} Nothing was changed.")
        original = json.dumps(value)
        edit(value)
        if json.dumps(value) != original:
            write_json(path, value)
