"""Trigger tests: prompts that should or should not trigger a skill, run against the catalog."""

from collections.abc import Callable
from typing import Any, NamedTuple

from skillsd.catalog.skill import Skill
from skillsd.catalog.snapshot import Snapshot
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.format.names import parse_skill_name
from skillsd.trigger.cases import (
    DEFAULT_TEST_FILE,
    EXAMPLE_JSON,
    TriggerTestCase,
    load_skill_test_cases,
    read_test_cases,
)
from skillsd.trigger.matching import Match, match_skills

#: The number of top matches that are searched for the tested skill's score.
_MATCH_LIMIT = 50


class TriggerTestReport(NamedTuple):
    """The result of `Host.test_triggers` for one prompt."""

    skill: str
    query: str
    should_trigger: bool
    passed: bool
    #: The score of `skill`, from 0 to 1.
    score: float
    #: The highest-ranked skill that triggered, if any did.
    winner: str | None
    #: The cause of the failure, or an empty string if the test passed.
    reason: str

    def to_json(self) -> dict[str, Any]:
        """Return one element of the array that `skillsd test --json` prints."""
        return self._asdict()


def run_prompt_tests(
    get_snapshot: Callable[[tuple[str, ...]], Snapshot], name: str | None, path: str | None
) -> list[TriggerTestReport]:
    """Run the trigger tests of the skill `name`, or of all non-bundled skills if it is None.

    `path` overrides the test files in the skill's directory. `get_snapshot` returns the snapshot
    for a tuple of touched files.
    """
    snapshot = get_snapshot(())
    if name is None:
        skills = [
            candidate
            for _, candidate in sorted(snapshot.catalog.skills.items())
            if candidate.scope != "bundled"
        ]
    elif skill := snapshot.catalog.find_skill(parse_skill_name(name)):
        skills = [skill]
    else:
        raise snapshot.make_unknown_skill_error(name, "user")
    results = [
        _run_test_case(get_snapshot(test_case.files), skill, test_case)
        for skill in skills
        for test_case in (read_test_cases(path) if path else load_skill_test_cases(skill))
    ]
    if not results:
        location = (
            path or f"{DEFAULT_TEST_FILE} in {skills[0].directory if name else 'a skill directory'}"
        )
        raise SkillsdError(
            ErrorCode.NO_PROMPTS,
            f"No test prompts were found. Write {location} in the format {EXAMPLE_JSON}.",
        )
    return results


def _run_test_case(
    snapshot: Snapshot, skill: Skill, test_case: TriggerTestCase
) -> TriggerTestReport:
    """Run `test_case` for `skill` and return the result.

    A positive case passes if `skill` triggers and ranks first, and a negative case passes if
    `skill` does not trigger at any rank.
    """
    # With its indexed examples, a skill would pass every positive case whatever its description.
    ignored_name = skill.name if test_case.should_trigger else None
    matches = match_skills(
        snapshot, test_case.query, limit=_MATCH_LIMIT, ignore_examples_of=ignored_name
    )
    empty_match = Match(skill.name, 0.0, False, (), "")
    skill_match = next((match for match in matches if match.name == skill.name), empty_match)
    winner = matches[0].name if matches and matches[0].fires else None
    terms = ", ".join(skill_match.words)
    if not test_case.should_trigger:
        reason = f"`{skill.name}` triggered on the terms: {terms}." if skill_match.fires else ""
    elif winner == skill.name:
        reason = ""
    elif denial := snapshot.get_denial(skill, "model"):
        reason = f"The model cannot invoke `{skill.name}`. {denial.reason}"
    elif winner:
        reason = f"`{winner}` ranked first, on the terms: {', '.join(matches[0].words)}."
    elif matches and matches[0] is not skill_match:
        reason = f"No skill triggered. `{matches[0].name}` had the highest score."
    else:
        reason = f"No skill triggered. Matched terms: {terms or 'none'}."
    query, should_trigger, _ = test_case
    return TriggerTestReport(
        skill.name, query, should_trigger, not reason, skill_match.score, winner, reason
    )
