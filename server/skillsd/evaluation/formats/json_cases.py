"""Reads `evals.json` files and trigger lists."""

import os
import posixpath

from skillsd.credentials import is_credential_file
from skillsd.errors import Problem
from skillsd.evaluation.cases import (
    Case,
    Check,
    Grader,
    RunOptions,
    SkillLoadCheck,
    Subject,
    Suite,
    ToolCountCheck,
    ToolFilter,
)
from skillsd.evaluation.formats.assertions import parse_assertions
from skillsd.evaluation.formats.fields import CaseError, Fields, parse_json, record_case_error
from skillsd.evaluation.patterns import escape_literal
from skillsd.format.values import parse_boolean
from skillsd.system.paths import is_inside
from skillsd.trigger.cases import iter_labelled_items

_CASE_LIST_KEYS = ("evals", "cases")
_PROMPT_KEYS = ("prompt", "question", "query", "task", "input", "user_prompt")
_SKILL_NAME_KEYS = ("skill_name", "skill")
_NOTE_KEYS = ("description", "note", "notes")
#: The start of the prompt that `skillsd new` writes.
_TEMPLATE_PROMPT = "Replace this with a realistic request"
# An agent that loads a skill does so in its first turns.
_TRIGGER_OPTIONS = RunOptions(max_turns=3)


def read_evals_file(text: str, path: str, subject: Subject, suite: Suite) -> None:
    """Add the cases in `text`, the content of the `evals.json` at `path`, to `suite`."""
    items = parse_json(text, path)
    if not isinstance(items, list):
        document = Fields(items, path, label="The top-level value")
        list_keys = [key for key, value in items.items() if _is_case_list(key, value)]
        if list_keys:
            list_key = min(list_keys, key=lambda key: key not in _CASE_LIST_KEYS)
            items = document.get_value(list_key, list, [])
            document.accept_keys(*_SKILL_NAME_KEYS, *_NOTE_KEYS, "$schema", "version")
            suite.warnings += document.iter_unsupported_fields()
        elif _has_prompt(items):
            items = [items]
        else:
            raise document.make_error("evals", "is missing. Add a list of cases under that key.")
    _add_cases(items, path, subject, suite)


def find_skill_name(text: str, path: str) -> str:
    """Return the name of the skill that the `evals.json` in `text` declares, or an empty string."""
    document = parse_json(text, path)
    return Fields(document, path).get_text(*_SKILL_NAME_KEYS) if isinstance(document, dict) else ""


def _has_prompt(item: object) -> bool:
    return isinstance(item, dict) and any(key in item for key in _PROMPT_KEYS)


def _is_case_list(key: str, value: object) -> bool:
    return key in _CASE_LIST_KEYS or (isinstance(value, list) and any(map(_has_prompt, value)))


def read_trigger_file(text: str, path: str, subject: Subject, suite: Suite) -> None:
    """Add the labelled prompts in `text`, the content of the file `path`, to `suite`."""
    items = parse_json(text, path)
    if isinstance(items, dict):
        items = list(iter_labelled_items(items))
    if not isinstance(items, list) or not items:
        suite.warnings.append(Problem(path, "The file has no list of labelled prompts."))
        return
    _add_cases(items, path, subject, suite, "trigger-")


def _add_cases(
    items: list[object], path: str, subject: Subject, suite: Suite, name_prefix: str = ""
) -> None:
    line = 1
    for number, item in enumerate(items, 1):
        with record_case_error(suite):
            fields = Fields(item, path, line, f"Case {number}")
            line = fields.line
            identifier = fields.get_value("id", int | float | str, number)
            name = fields.get_text("name", "eval_name") or f"{name_prefix}{identifier}"
            suite.cases.append(_parse_case(fields, name, subject))
            suite.warnings += fields.iter_unsupported_fields()


def _parse_case(fields: Fields, name: str, subject: Subject) -> Case:
    if not (prompt := fields.get_text(*_PROMPT_KEYS)):
        raise fields.make_error("prompt", "is missing or empty. Add the user's request.")
    fields.accept_keys(*_NOTE_KEYS)
    graders = parse_assertions(fields)
    indicators = _parse_indicators(fields, subject)
    if not graders and not indicators:
        message = "The case has nothing to grade. Add `assertions` or `expected_output`."
        raise CaseError(fields.path, fields.line, message)
    input_paths = _parse_input_paths(fields, subject)
    if unmentioned_paths := [path for path in input_paths if path not in prompt]:
        prompt += f"\n\nInput files in the working directory: {', '.join(unmentioned_paths)}"
    case = Case(
        name,
        subject,
        fields.path,
        fields.line,
        prompt,
        (*graders, *indicators),
        tags=tuple(fields.get_strings("tags")),
        input_paths=input_paths,
        skip_reason="Its prompt is the placeholder of `skillsd new`. Write a real request."
        if prompt.startswith(_TEMPLATE_PROMPT)
        else "",
    )
    return case if graders else case._replace(kind="trigger", options=_TRIGGER_OPTIONS)


def _parse_indicators(fields: Fields, subject: Subject) -> list[Grader]:
    """Return the graders for `should_trigger`, `expected_skill` and `expected_script`."""
    checks: dict[str, Check] = {}
    skill_name = fields.get_text("expected_skill")
    if "should_trigger" in fields:
        raw_value = fields.get_raw_value("should_trigger")
        if (should_load := parse_boolean(str(raw_value))) is None:
            message = f"must be true or false; got {raw_value!r:.40}."
            raise fields.make_error("should_trigger", message)
        checks["should_trigger"] = SkillLoadCheck("", should_load)
    elif "expected_skill" in fields:
        # Only the subject is available, so a case that expects another skill is a negative one.
        is_subject = skill_name == subject.name.rpartition(":")[2]
        checks["expected_skill"] = (
            SkillLoadCheck(skill_name, True)
            if skill_name and subject.plugin_roots
            else SkillLoadCheck("", is_subject)
        )
    if script := fields.get_text("expected_script"):
        checks["expected_script"] = ToolCountCheck(ToolFilter("*", escape_literal(script)))
    return [Grader(name, check, is_indicator=True) for name, check in checks.items()]


def _parse_input_paths(fields: Fields, subject: Subject) -> dict[str, str]:
    """Map each workspace path of the case's `files` to its source.

    The dialect whose paths are relative to the case file expects `files/` under `input/`.
    """
    root, case_directory = subject.tested_directories[0], os.path.dirname(fields.path)
    base_directories = (
        root,
        case_directory,
        *(os.path.join(case_directory, name) for name in ("files", "fixtures")),
        subject.source_root,
        os.path.dirname(root),
    )
    input_paths = {}
    for raw_path in fields.get_strings("files"):
        path = posixpath.normpath(raw_path.replace("\\", "/").replace("\0", ""))
        directory = next(
            (base for base in base_directories if os.path.lexists(os.path.join(base, path))), root
        )
        is_beside_cases = is_inside(os.path.realpath(os.path.join(directory, path)), case_directory)
        source = fields.resolve_path(
            "files", raw_path, directory, case_directory if is_beside_cases else root
        )
        is_fixture = is_beside_cases and not is_inside(root, case_directory)
        if not is_fixture and is_credential_file(source):
            message = f"path {raw_path!r:.200} may hold credentials. Put a sample in evals/files."
            raise fields.make_error("files", message)
        if directory == case_directory != root and path.partition("/")[0] == "files":
            path = "input" + path.removeprefix("files")
        elif path.partition("/")[0] == ".." or os.path.isabs(path):
            path = os.path.basename(source)
        input_paths[path] = source
    return input_paths
