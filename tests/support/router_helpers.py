"""A sample handbook, and scripted agents, judges and models for routing tests."""

from collections import deque

from skillsd import Router, Worker

PYTHON_NEEDS = {"python": 1}


def make_handbook(**ratings_by_agent):
    """Return handbook JSON. Each keyword maps an agent's abilities to `(competence, cost)`."""
    abilities = dict.fromkeys(name for ratings in ratings_by_agent.values() for name in ratings)
    return {
        "skills": [{"name": name, "description": f"About {name}"} for name in abilities],
        "agent_profiles": [
            {
                "agent_name": agent,
                "skill_profiles": [
                    {"skill_name": name, "competence": competence, "cost": cost}
                    for name, (competence, cost) in ratings.items()
                ],
            }
            for agent, ratings in ratings_by_agent.items()
        ],
    }


def make_sample_handbook():
    return make_handbook(
        coder={"python": (0.95, 3), "api": (0.9, 2)},
        writer={"python": (0.3, 1), "api": (0.5, 2)},
        scout={"python": (0.6, 2), "api": (0.3, 2)},
    )


def get_rating(contents, agent, ability="python"):
    """Return the mutable entry of `skill_profiles` for `agent` and `ability` in `contents`."""
    [profile] = (entry for entry in contents["agent_profiles"] if entry["agent_name"] == agent)
    return next(entry for entry in profile["skill_profiles"] if entry["skill_name"] == ability)


def make_judge(**quality_by_answer):
    """Return a judge that looks each answer up in `quality_by_answer`, with a default of 0.5."""

    async def judge_answer(_task, answer):
        return quality_by_answer.get(answer, 0.5)

    return judge_answer


def create_router(handbook_source=None, *, agents=None, **options):
    """Return a `Router` for the agents `coder`, `writer` and `scout`.

    `agents` maps a name to a callable or a `Worker`; an omitted agent answers with its name.
    `handbook_source` is a mapping or a path, and defaults to the sample handbook.
    """
    default_agents = {name: lambda task, name=name: name for name in ("coder", "writer", "scout")}
    workers = [
        agent if isinstance(agent, Worker) else Worker(name, agent)
        for name, agent in (default_agents | (agents or {})).items()
    ]
    options.setdefault("judge", make_judge())
    return Router(workers, handbook_source or make_sample_handbook(), **options)


class ScriptedModel:
    """An `ask` callable that returns `responses` in order, and records its input in `messages`."""

    def __init__(self, *responses):
        self.responses, self.messages = deque(responses), []

    async def __call__(self, _instructions, message):
        self.messages.append(message)
        return self.responses.popleft()
