"""Reads the assertions of an `evals.json` case.

The format defines only sentences, so each repository has its own names for the other checks.
"""

import json
import re

from skillsd.evaluation.cases import Grader, GraderTarget, JudgeCheck, RegexCheck
from skillsd.evaluation.formats.fields import Fields
from skillsd.evaluation.patterns import escape_literal
from skillsd.system.text import collapse_to_line

_REFERENCE_KEYS = (
    "expected_output",
    "ground_truth",
    "expected_outcome",
    "expected_result",
    "expected",
)
_ASSERTION_KEYS = (
    "assertions",
    "expectations",
    "expect",
    "expected_behavior",
    "expected_behaviors",
    "checks",
    "criteria",
    "success_criteria",
    "pass_criteria",
    "evaluation_criteria",
    "rubric",
    "graders",
    "scorers",
)
#: Lists whose items may be phrases or descriptions, so the judge reads them after this prefix.
_CRITERION_PREFIXES = {
    **dict.fromkeys(("must", "must_include", "must_contain", "must_have"), "The result includes"),
    **dict.fromkeys(
        (
            "must_not",
            "must_not_include",
            "must_not_contain",
            "must_not_have",
            "must_avoid",
            "forbidden_behaviors",
        ),
        "The result avoids",
    ),
}
_SENTENCE_KEYS = ("text", "assertion", "criterion", "criteria", "check", "description", "label")
_OPERAND_KEYS = ("pattern", "patterns", "phrase", "value", "values", "terms")
_JUDGED_TYPES = ("", "llm", "llmjudge", "llmrubric", "judge", "semantic", "human", "manual")
# A `type` is matched in lower case and without separators.
_TEXT_TYPE_PATTERN = re.compile(
    r"(?:output|response|must)?(?P<negation>not|doesnot|absent)?"
    r"(?:(?:contains?|includes?|substring)(?:phrase)?|(?P<regex>regex|match(?:es)?|containspattern))"
    r"(?P<quantifier>any|all)?"
)


def parse_assertions(fields: Fields) -> list[Grader]:
    """Return the scored graders of the case `fields`. Raises `CaseError`."""
    reference = next(filter(None, [_get_reference(fields, key) for key in _REFERENCE_KEYS]), "")
    graders = [
        _parse_assertion(fields, key, item, reference)
        for key in _ASSERTION_KEYS
        for item in _list_assertions(fields, key)
    ]
    if reference and not graders:
        criterion = f"The result matches this description: {reference}"
        graders, reference = [_create_judged_grader("expected_output", criterion, "")], ""
    return graders + [
        _create_judged_grader("", f"{prefix}: {item}", reference)
        for key, prefix in _CRITERION_PREFIXES.items()
        for item in fields.get_strings(key)
    ]


def _list_assertions(fields: Fields, key: str) -> list[object]:
    """Return the items of `key`, which may also be a mapping of names to sentences."""
    value = fields.get_raw_value(key)
    if isinstance(value, dict) and value.keys().isdisjoint(("type", *_SENTENCE_KEYS)):
        return [{"name": name, "text": text} for name, text in value.items()]
    return fields.get_items(key)


def _get_reference(fields: Fields, key: str) -> str:
    value = fields.get_raw_value(key)
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False) if value else ""
    return fields.get_text(key) if isinstance(value, str | None) else json.dumps(value)


def _create_judged_grader(name: str, criterion: str, reference: str) -> Grader:
    check = JudgeCheck(criterion, GraderTarget("outcome"), reference)
    return Grader(collapse_to_line(name or criterion), check)


def _parse_assertion(case_fields: Fields, key: str, item: object, reference: str) -> Grader:
    fields = case_fields.create_child(key, {"text": item} if isinstance(item, str) else item)
    fields.accept_keys("id")
    raw_type, name = fields.get_text("type"), fields.get_text("name")
    assertion_type = re.sub(r"[_\- ]", "", raw_type.lower())
    sentence = fields.get_text(*_SENTENCE_KEYS)
    operand_key = next((key for key in _OPERAND_KEYS if key in fields), "")
    if operand_key and (match := _TEXT_TYPE_PATTERN.fullmatch(assertion_type)):
        check = _parse_text_check(fields, operand_key, match)
        default_name = f"{raw_type} {', '.join(map(str, fields.get_items(operand_key)))}"
        return Grader(collapse_to_line(name or sentence or default_name), check)
    if assertion_type in _JUDGED_TYPES:
        sentence = sentence or fields.get_text("value")
    else:
        fields.reject_key("type")
    if not sentence:
        message = (
            "must contain sentences, objects with `text`, or objects with a `value` and the `type` "
            f"contains, not_contains, regex or not_regex; got {item!r:.80}."
        )
        raise case_fields.make_error(key, message)
    return _create_judged_grader(name, sentence, reference)


def _parse_text_check(fields: Fields, key: str, type_match: re.Match[str]) -> RegexCheck:
    """Return the check that the answer has any, all or none of the operands in `key`."""
    flags = fields.get_text("flags")
    if not fields.get_value("case_sensitive", bool, True):
        flags += "i"
    operands = fields.get_items(key)
    if not operands or not all(isinstance(operand, str | int | float) for operand in operands):
        raise fields.make_error(key, f"must be text or a list of texts; got {operands!r:.60}.")
    patterns = [
        str(item) if type_match["regex"] else escape_literal(str(item)) for item in operands
    ]
    is_negated = bool(type_match["negation"])
    if len(patterns) == 1:
        pattern = patterns[0]
    elif (type_match["quantifier"] or ("any" if is_negated else "all")) == "any":
        pattern = "|".join(patterns)
    else:
        pattern = "(?<![^])" + "".join(f"(?=[^]*?(?:{pattern}))" for pattern in patterns)
    fields.check_pattern(key, pattern, flags)
    counts = (0, 0) if is_negated else (1, None)
    return RegexCheck(pattern, flags, GraderTarget("last_message"), *counts)
