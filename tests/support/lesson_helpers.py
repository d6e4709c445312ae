"""A scripted reviewer model, and utilities that create and read a project's lessons."""

import json

from skillsd.agent.learning.review import review_turn
from skillsd.agent.learning.transcript import FinishedTurn
from skillsd.lessons import retention
from skillsd.lessons.manager import Lessons
from skillsd.lessons.store import edit_lesson_store

PNPM_LESSON = "Install packages with pnpm, never npm."


def make_review_reply(*texts, skill="packages", description="Installing packages", **votes):
    """Return a reviewer's JSON reply that proposes each of `texts` as a lesson for `skill`."""
    lessons = [{"skill": skill, "description": description, "text": text} for text in texts]
    return json.dumps({"lessons": lessons, **votes})


class FakeReviewer:
    """A fake model that always returns `response`, and records its input in `messages`."""

    def __init__(self, response):
        self.response, self.messages = response, []

    async def __call__(self, _instructions, message):
        self.messages.append(message)
        return self.response


async def run_review(environment, reviewer, /, *, host=None, **turn_fields):
    """Review a turn built from `turn_fields`. `reviewer` is a callable, or its response."""
    if isinstance(reviewer, str):
        reviewer = FakeReviewer(reviewer)
    turn = FinishedTurn(**{"message": "Never npm", "answer": "Understood."} | turn_fields)
    return await review_turn((host or environment.create_host()).get_snapshot(), turn, reviewer)


async def learn_lessons(environment, *texts):
    """Store `texts` in the skill `learned-packages` through a review, and return the lessons."""
    return (await run_review(environment, make_review_reply(*texts))).learned


async def learn_companion_lesson(environment, skill, text):
    """Store `text` as a lesson about the existing skill named `skill`, and return the lesson."""
    [lesson] = (
        await run_review(environment, make_review_reply(text, skill=skill), skills=[skill])
    ).learned
    return lesson


def store_lessons(project_root, texts_by_skill):
    """Store the lessons of each learned skill in `texts_by_skill`, without a review."""
    with edit_lesson_store(str(project_root)) as store:
        for name, texts in texts_by_skill.items():
            lesson_file = store.get_file("learned", name, description=f"About {name}")
            for text in texts:
                store.put_lesson(lesson_file, retention.create_lesson(lesson_file, text))


def open_lessons(environment):
    return Lessons(str(environment.repo))


def list_active_texts(environment):
    """Return the text of each lesson that is not retired."""
    return [lesson.text for lesson in open_lessons(environment).all() if not lesson.retired]


def read_stored_files(environment):
    """Return the bytes of each JSON and Markdown file under `home`, except the trust file."""
    paths = (path for path in environment.home.rglob("*") if path.suffix in (".json", ".md"))
    return {path: path.read_bytes() for path in paths if path.name != "trust.json"}
