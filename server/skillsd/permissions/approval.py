"""Permission decisions, and the approval requests that resolve a verdict of ask."""

from collections.abc import Awaitable, Callable, Generator
from typing import Literal, NamedTuple

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.settings.trust import store_approval
from skillsd.system.log import log_debug
from skillsd.system.text import escape_control_characters
lazy from skillsd.settings.layers import Settings

Answer = Literal["once", "always", "no"]


class Decision(NamedTuple):
    """The gate's verdict on one operation, with its reason."""

    verdict: Literal["allow", "ask", "deny"]
    #: The rule behind the verdict, as a phrase.
    reason: str
    #: What "always" stores. Empty if approval is required every time.
    key: str = ""
    #: Whether only the user can approve it. Otherwise a hook can too, if `key` is set.
    requires_user: bool = False


UNTRUSTED_DECISION = Decision(
    "deny", "the project is not trusted. Review its skills, then run `skillsd trust`"
)


class Diff(NamedTuple):
    """The text of a file before and after a change."""

    path: str
    #: None for a new file.
    old: str | None
    new: str


class Question(NamedTuple):
    """An approval request for the user. Any answer outside `answers` counts as `no`."""

    kind: Literal["trust", "command", "read", "write", "tool"]
    #: The exact command, path, tool call or project directory.
    subject: str
    #: The requester, such as `/deploy`.
    asker: str
    decision: Decision
    #: The file and line that the request originates from, if any.
    where: str = ""
    #: The proposed change, for the built-in agent's `Write` or `Edit`.
    diff: Diff | None = None

    @property
    def answers(self) -> tuple[Answer, ...]:
        """The valid answers. `always` is included only if the approval can be stored."""
        if self.kind == "trust":
            return ("always", "no")
        return ("once", "always", "no") if self.decision.key else ("once", "no")

    @property
    def approval_methods(self) -> str:
        """How the user can approve later. An allow rule cannot override a hook or an ask rule."""
        rule_advice = ", or add a permission rule" if self.decision.key else ""
        return f"in a terminal or editor{rule_advice}"

    def get_answer_label(self, answer: Answer) -> str:
        """Return the label that a user interface displays for `answer`."""
        if self.kind == "trust":
            return "Don't trust" if answer == "no" else "Trust"
        return {"once": "Allow once", "always": "Always allow", "no": "Deny"}[answer]

    @property
    def text(self) -> str:
        """The full prompt text: requester, subject and reason, with control characters escaped."""
        if self.kind == "trust":
            text = f"{self.asker} runs commands. Trust the project {self.subject}? "
            return escape_control_characters(
                text + "Its skills will be able to run commands and grant tools."
            )
        verb = {"command": "run", "read": "read", "write": "change", "tool": "use"}[self.kind]
        explanation = "; ".join(filter(None, (self.decision.reason, self.where))).replace("\n", " ")
        return escape_control_characters(
            f"{self.asker} wants to {verb}:\n{self.subject}\n({explanation})"
        )


#: Prompts the user with a question and returns the answer. Never expose it to a model.
type Approver = Callable[[Question], Awaitable[Answer]]


def resolve_decision(
    question: Question, get_settings: Callable[[], Settings]
) -> Generator[Question, Answer | None, Decision]:
    """Return the final decision on `question`, which is yielded to the user if its verdict is ask.

    The answer `always` is stored. The verdict remains ask if the user cannot be prompted.
    """
    decision = question.decision
    log_debug("gate.decided", kind=question.kind, verdict=decision.verdict)
    if decision.verdict != "ask":
        return decision
    settings = get_settings()
    answer = (yield question) if settings.allows_prompts else None
    if answer != "no" and answer in question.answers:
        if answer == "always":
            store_approval(settings.project.root, decision.key)
        decision = Decision("allow", "the user approved the request")
    elif answer:
        decision = Decision("deny", "the user declined the request")
    log_debug("gate.resolved", kind=question.kind, verdict=decision.verdict)
    return decision


def require_approval(
    question: Question, get_settings: Callable[[], Settings]
) -> Generator[Question, Answer | None]:
    """Raise `permission-denied` unless `resolve_decision` allows `question`."""
    decision = yield from resolve_decision(question, get_settings)
    if decision.verdict != "allow":
        raise create_denial_error(question._replace(decision=decision))


def create_denial_error(question: Question) -> SkillsdError:
    """Return the `permission-denied` error for `question`, whose verdict is deny or ask."""
    requester = f"{question.asker} ({question.where})" if question.where else question.asker
    message = f"{requester}: `{question.subject}` is not permitted: {question.decision.reason}."
    if question.decision.verdict == "ask":
        message += (
            " The request requires approval, and no prompt is available here."
            f" Approve it {question.approval_methods}."
        )
    return SkillsdError(ErrorCode.PERMISSION_DENIED, message)
