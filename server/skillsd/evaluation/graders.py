"""Grades a finished run with the checks that need no model."""

import json
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import msgspec

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.evaluation.cases import (
    FileCheck,
    Grader,
    GraderTarget,
    RegexCheck,
    SkillLoadCheck,
    ToolCountCheck,
    ToolFilter,
    ToolOrderCheck,
)
from skillsd.evaluation.patterns import MATCH_TIMEOUT_SECONDS, find_matches
from skillsd.evaluation.runner import Step, Transcript
from skillsd.system.globs import compile_matcher, expand_braces
from skillsd.system.text import collapse_to_line


class Grade(msgspec.Struct):
    """The verdict of one grader on one run."""

    name: str
    passed: bool
    evidence: str
    #: 0 for an indicator, which is not part of the score.
    weight: float = 1.0


class RunOutcome(NamedTuple):
    """Everything that a grader may read."""

    prompt: str
    transcript: Transcript
    created_files: Sequence[str]
    modified_files: Sequence[str]
    read_file: Callable[[str], bytes | None]
    #: The names of the skills under test.
    tested_names: Collection[str]
    #: The directories that contain the run's copies of skills.
    skill_roots: Sequence[str]

    @property
    def has_loaded_subject(self) -> bool:
        return any(name in self.tested_names for name in self.transcript.loaded_skills)

    def get_text(self, target: GraderTarget) -> str | None:
        """Return the text of `target`, or None if it is a file that does not exist."""
        if target.source == "file":
            data = self.read_file(target.path)
            return None if data is None else data.decode("utf-8-sig", "replace")
        if target.source == "files":
            return "\n".join(self.created_files)
        if target.source == "mock_calls":
            steps = (step for step in self.transcript.steps if step.tool.startswith("mcp__"))
            return "\n".join(map(_format_step, steps))
        if target.source == "trace":
            prompt_message = _format_message("user", {"type": "text", "text": self.prompt})
            steps = (step for step in self.transcript.steps if step.kind != "notice")
            return "\n".join([prompt_message, *map(_format_step, steps)])
        return self.transcript.answer


def _encode_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _format_message(role: str, block: dict[str, object]) -> str:
    return _encode_json({"type": role, "message": {"role": role, "content": [block]}})


def _format_step(step: Step) -> str:
    """Return `step` as a line of Claude Code's trace, for which patterns are written."""
    if step.kind == "call":
        block: dict[str, object] = {"type": "tool_use", "name": step.tool, "input": step.arguments}
        return _format_message("assistant", block)
    if step.kind == "result":
        block = {"type": "tool_result", "content": step.text, "is_error": step.failed}
        return _format_message("user", block)
    return _format_message("assistant", {"type": "text", "text": step.text})


def apply_grader(grader: Grader, outcome: RunOutcome) -> tuple[bool, str]:
    """Return whether `outcome` passes `grader`, which is not a judge's, and the evidence."""
    try:
        match check := grader.check:
            case RegexCheck():
                return _check_regex(check, outcome)
            case ToolCountCheck():
                count = len(_find_call_indexes(check.calls, outcome))
                return _is_in_range(count, check), f"Matching calls of {check.calls.tool}: {count}."
            case ToolOrderCheck():
                return _check_tool_order(check, outcome)
            case FileCheck():
                return _check_files(check, outcome)
            case SkillLoadCheck():
                return _check_skill_load(check, outcome)
    except TimeoutError:
        message = (
            f"The pattern of the grader `{grader.name[:100]}` exceeded the timeout of "
            f"{MATCH_TIMEOUT_SECONDS:g} s. Remove its nested repetition."
        )
        raise SkillsdError(ErrorCode.TIMEOUT, message) from None
    except ValueError as error:
        message = f"The pattern of the grader `{grader.name[:100]}` is invalid: {error}."
        raise SkillsdError(ErrorCode.INVALID_CASE, message) from None
    raise TypeError(f"`grader.check` requires a judge; got {grader.check!r}.")


def _is_in_range(count: int, check: RegexCheck | ToolCountCheck) -> bool:
    return count >= check.min_count and (check.max_count is None or count <= check.max_count)


def _check_regex(check: RegexCheck, outcome: RunOutcome) -> tuple[bool, str]:
    if (text := outcome.get_text(check.target)) is None:
        return False, f"The file {check.target.path} does not exist or is unreadable."
    limit = check.min_count if check.max_count is None else check.max_count + 1
    matches = find_matches(check.pattern, check.flags, text, limit)
    excerpts = ", ".join(repr(collapse_to_line(match, 100)) for match in matches[:5])
    evidence = f"Matched {excerpts}." if matches else f"No match for /{check.pattern[:200]}/."
    return _is_in_range(len(matches), check), evidence


def _find_call_indexes(calls: ToolFilter, outcome: RunOutcome) -> list[int]:
    return [
        index
        for index, step in enumerate(outcome.transcript.steps)
        if step.kind == "call"
        and calls.tool in (step.tool, "*")
        and find_matches(calls.input_pattern, "", _encode_json(step.arguments), 1)
    ]


def _check_tool_order(check: ToolOrderCheck, outcome: RunOutcome) -> tuple[bool, str]:
    before_indexes, after_indexes = (_find_call_indexes(calls, outcome) for calls in check)
    if not (before_indexes and after_indexes):
        missing_calls = check.after if before_indexes else check.before
        return False, f"No matching call of {missing_calls.tool}."
    is_ordered = before_indexes[0] < after_indexes[0]
    relation = "before" if is_ordered else "not before"
    return is_ordered, f"{check.before.tool} was first called {relation} {check.after.tool}."


def _check_files(check: FileCheck, outcome: RunOutcome) -> tuple[bool, str]:
    globs = expand_braces(check.glob.removeprefix("./"))
    matches_path = compile_matcher(tuple(f"/{glob}" for glob in globs), ignore_case=False)
    paths = list(filter(matches_path, outcome.created_files))
    evidence = f"Created {', '.join(paths[:5])}." if paths else f"No new file matches {check.glob}."
    return bool(paths) == check.should_exist, evidence


def _check_skill_load(check: SkillLoadCheck, outcome: RunOutcome) -> tuple[bool, str]:
    names = outcome.transcript.loaded_skills
    is_loaded = (
        any(check.skill_name in (name, name.rpartition(":")[2]) for name in names)
        if check.skill_name
        else outcome.has_loaded_subject
    )
    return is_loaded == check.should_load, f"Loaded skills: {', '.join(names) or 'none'}."
