"""Trigger lists: JSON files of prompts that should or should not trigger a skill."""

import json
import os
from collections.abc import Iterator
from typing import NamedTuple

from skillsd.catalog.plain_directories import TEST_SUBDIRECTORIES, is_json_file_name
from skillsd.catalog.skill import Skill
from skillsd.errors import ErrorCode, Problem, SkillsdError
from skillsd.format.values import parse_boolean
from skillsd.system.files import format_decode_error, read_bytes
from skillsd.system.paths import is_inside

DEFAULT_TEST_FILE = "evals/triggers.json"
TEST_DIRECTORIES = ("", *TEST_SUBDIRECTORIES)
_MAX_FILE_BYTES = 1 << 20
EXAMPLE_JSON = '[{"query": "a prompt", "should_trigger": true}]'
_EXPECTED_RESULT_BY_KEY = {"should_trigger": True, "should_not_trigger": False}


class TriggerTestCase(NamedTuple):
    query: str
    should_trigger: bool
    #: Files that count as touched for this test case only.
    files: tuple[str, ...] = ()


def load_skill_test_cases(skill: Skill) -> list[TriggerTestCase]:
    """Return the test cases in the JSON files of `skill`.

    Tools differ on the file name, so any file that contains an expected-result key is read.
    """
    if skill.is_command:
        return []
    test_cases = []
    for path in iter_json_files(skill):
        is_default_file = path.lower().endswith(DEFAULT_TEST_FILE.replace("/", os.sep))
        try:
            data = read_bytes(path, _MAX_FILE_BYTES)
        except OSError:
            data = b""
        if is_default_file or any(
            key.encode() in data.replace(b"\0", b"") for key in _EXPECTED_RESULT_BY_KEY
        ):
            test_cases += read_test_cases(path)
    return test_cases


def read_test_cases(path: str) -> list[TriggerTestCase]:
    """Return the test cases in the JSON file `path`, or raise `invalid-prompts`."""
    try:
        data = read_bytes(path, _MAX_FILE_BYTES)
        value = json.loads(data)
    except OSError as error:
        raise _make_invalid_file_error(path, f"{error.strerror}.") from None
    except json.JSONDecodeError as error:
        raise _make_invalid_file_error(
            path, f"The file is not valid JSON ({error.msg}, column {error.colno}).", error.lineno
        ) from None
    except UnicodeDecodeError as error:
        cause = f"The file is {format_decode_error(error, data)}. Re-encode it as UTF-8."
        raise _make_invalid_file_error(path, cause) from None
    except (ValueError, RecursionError) as error:
        cause = f"The JSON exceeds the parser's limit on nesting depth or number length: {error}."
        raise _make_invalid_file_error(path, cause) from None
    if isinstance(value, dict):
        value = list(iter_labelled_items(value)) or None
    if not isinstance(value, list):
        raise _make_invalid_file_error(path, "The file contains no list of prompts.")
    return [_parse_test_case(item, path, number) for number, item in enumerate(value, 1)]


def iter_labelled_items(sections: dict[str, object]) -> Iterator[object]:
    """Yield the items of every list in `sections` that labels its prompts, recursively.

    Authors group prompts by expected result or by purpose.
    """
    for key, items in sections.items():
        if isinstance(items, dict) and key in _EXPECTED_RESULT_BY_KEY:
            for group in items.values():  # such as `train` and `val`
                yield from iter_labelled_items({key: group})
        elif isinstance(items, dict):
            yield from iter_labelled_items(items)
        elif isinstance(items, list) and key in _EXPECTED_RESULT_BY_KEY:
            for item in items:
                fields = item if isinstance(item, dict) else {"query": item}
                yield {"should_trigger": _EXPECTED_RESULT_BY_KEY[key]} | fields
        elif isinstance(items, list) and any(
            isinstance(item, dict) and "should_trigger" in item for item in items
        ):
            yield from items


def _parse_test_case(item: object, path: str, entry_number: int) -> TriggerTestCase:
    """Validate `item`, the 1-based entry `entry_number` of the file `path`, as a test case."""
    fields = item if isinstance(item, dict) else {}
    query = fields.get("query", fields.get("prompt"))
    should_trigger = parse_boolean(str(fields.get("should_trigger")))
    files = fields.get("files") or []
    if not isinstance(query, str) or not query.strip():
        raise _make_invalid_file_error(
            path, f"Entry {entry_number} must have a non-empty `query` string; got {query!r:.40}."
        )
    if should_trigger is None:
        raise _make_invalid_file_error(
            path,
            f"`should_trigger` in entry {entry_number} must be true or false; "
            f"got {fields.get('should_trigger')!r:.40}.",
        )
    if not isinstance(files, list) or not all(isinstance(file, str) for file in files):
        raise _make_invalid_file_error(
            path, f"`files` in entry {entry_number} must be a list of paths; got {files!r:.40}."
        )
    return TriggerTestCase(query, should_trigger, tuple(files))


def iter_json_files(skill: Skill) -> Iterator[str]:
    """Yield the JSON files in the test directories, except links that escape an untrusted root."""
    root = skill.location.untrusted_root
    for directory in (os.path.join(skill.directory, name) for name in TEST_DIRECTORIES):
        try:
            names = sorted(os.listdir(directory))
        except OSError:
            continue
        for path in (os.path.join(directory, name) for name in names if is_json_file_name(name)):
            if not root or is_inside(os.path.realpath(path), root):
                yield path


def _make_invalid_file_error(path: str, cause: str, line: int = 0) -> SkillsdError:
    return SkillsdError(
        ErrorCode.INVALID_PROMPTS,
        str(Problem(path, f"{cause} The expected format is {EXAMPLE_JSON}.", line)),
    )
