"""The result types of routing."""

from typing import Any, NamedTuple

from skillsd.errors import SkillsdError
from skillsd.routing.scoring import Choice


class Attempt(NamedTuple):
    """One run of one agent, with its answer or error."""

    #: The 1-based loop number.
    loop: int
    choice: Choice
    #: The reason that the agent was selected.
    reason: str
    text: str = ""
    cost: float | None = None
    #: From 0 to 1. None if it was not judged.
    quality: float | None = None
    feedback: str = ""
    #: The error message if the run failed, otherwise empty.
    error: str = ""

    @property
    def agent(self) -> str:
        """The name of the agent that ran."""
        return self.choice.agent

    def to_json(self) -> dict[str, Any]:
        """Return the fields as a JSON object, with `agent` and `score` in place of `choice`."""
        fields = self._asdict()
        del fields["choice"]
        return {"agent": self.agent, "score": self.choice.score, **fields}


class Routed(NamedTuple):
    """The best answer to a task, with the ranking and the attempts that produced it."""

    text: str
    agent: str
    #: None if judging was unnecessary or the judge failed.
    quality: float | None
    #: The abilities that the task needs, with weights that sum to 1.
    needs: dict[str, float]
    #: All candidates, as ranked before the first loop.
    ranking: list[Choice]
    attempts: list[Attempt]
    #: Errors from judging or from saving the handbook, which do not discard the answer.
    problems: list[SkillsdError]

    def to_json(self) -> dict[str, Any]:
        """Return the result as a JSON object, as `skillsd route --json` prints it."""
        return self._asdict() | {
            "ranking": [choice.to_json() for choice in self.ranking],
            "attempts": [attempt.to_json() for attempt in self.attempts],
            "problems": [problem.to_json() for problem in self.problems],
        }


def explain_selection(choice: Choice, ranking: list[Choice]) -> str:
    """Return the reason that `choice` was selected from `ranking`, with its score breakdown."""
    index = ranking.index(choice)
    top_scorer = max(ranking[index:], key=lambda candidate: candidate.score)
    if top_scorer.score > choice.score:
        summary = f"Selected over {top_scorer.agent} ({top_scorer.score:.3f}) for exploration."
    else:
        summary = f"Ranked {index + 1} of {len(ranking)}."
    return f"{summary} {choice.explanation}"
