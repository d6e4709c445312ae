"""Tests of `require_approval`, `resolve_decision`, `run_steps` and `run_steps_async`."""

import pytest

from skillsd import SkillsdError
from skillsd.permissions.approval import Decision, Question, require_approval, resolve_decision
from skillsd.permissions.steps import run_steps, run_steps_async


def create_question(verdict, key="Bash(make)"):
    return Question("command", "make", "/build", Decision(verdict, "it is slow. Skip it", key))


@pytest.fixture
def get_settings(environment):
    host = environment.create_host()
    return lambda: host.get_snapshot().settings


@pytest.mark.parametrize(
    ("verdict", "key", "answer", "expected"),
    [
        ("allow", "", "no", "allow"),
        ("deny", "", "once", "deny"),
        ("ask", "", "once", "allow"),
        ("ask", "", "no", "deny"),
        ("ask", "", "yes", "deny"),
        ("ask", "", "always", "deny"),
        ("ask", "Bash(make)", "always", "allow"),
        ("ask", "Bash(make)", None, "ask"),
    ],
)
def test_resolve_decision_returns_final_verdict(get_settings, verdict, key, answer, expected):
    steps = resolve_decision(create_question(verdict, key), get_settings)
    assert run_steps(steps, lambda _: answer).verdict == expected
    is_stored = "Bash(make)" in get_settings().project.approved_commands
    assert is_stored == (answer == "always" and expected == "allow")


def test_require_approval_without_approver_keeps_reason_as_whole_sentences(get_settings):
    with pytest.raises(SkillsdError, match=r"it is slow\. Skip it\. The request requires approval"):
        run_steps(require_approval(create_question("ask"), get_settings), None)


async def test_run_steps_async_failing_approver_closes_steps():
    async def raise_error(_question):
        raise RuntimeError

    steps = (create_question("ask") for _ in range(2))
    with pytest.raises(RuntimeError):
        await run_steps_async(steps, raise_error)
    assert list(steps) == []


@pytest.mark.parametrize(("key", "is_rule_advised"), [("Bash(make)", True), ("", False)])
def test_denial_advises_a_rule_only_where_one_can_allow(get_settings, key, is_rule_advised):
    with pytest.raises(SkillsdError) as raised:
        run_steps(require_approval(create_question("ask", key), get_settings), None)
    assert ("add a permission rule" in str(raised.value)) == is_rule_advised
