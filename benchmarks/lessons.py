"""Benchmarks of lesson overhead, for a small lesson store and for one of maximum size."""

import asyncio
import json
import os
import random
import subprocess
from pathlib import Path

import platformdirs

from skillsd import Host
from tests.stored_formats.fixture_files import hash_path
from tests.support.environment import REPOSITORY_ROOT
from tests.support.model_server import ModelServer
lazy from skillsd.agent.learning.retrieval import build_lessons_section
lazy from skillsd.agent.learning.review import review_turn
lazy from skillsd.agent.learning.transcript import FinishedTurn, ToolUse

MAX_LESSON_LENGTH = 500


def run_benchmark(context):
    with ModelServer() as model:
        os.environ.update(model.environment)
        for skill_count, lessons_per_skill in ((1, 5), (30, 50)):
            measure_lessons(context, model, skill_count, lessons_per_skill)


def write_learned_skill(project, name, texts):
    """Store `texts` as the lessons of the skill `name`, in version 1 of the documented format."""
    data_directory = Path(platformdirs.user_data_dir("skillsd", appauthor=False))
    project_directory = data_directory / "projects" / f"{project.name}-{hash_path(project)}"
    (directory := project_directory / "skills/.learned" / name).mkdir(parents=True)
    lessons = [{"id": f"{name}-{index}", "text": text} for index, text in enumerate(texts)]
    content = {"version": 1, "skill": name, "description": f"About {name}", "lessons": lessons}
    (directory / "lessons.json").write_text(json.dumps(content))
    (directory / "SKILL.md").write_text(f"---\nname: {name}\ndescription: About {name}\n---\n")


def measure_lessons(context, model, skill_count, lessons_per_skill):
    project = context.create_home() / "project"
    subprocess.run(["git", "init", "-q", project], check=True)
    (host := Host(project)).trust()
    sample_text, rng = (REPOSITORY_ROOT / "docs/guides/lessons.md").read_text(), random.Random(0)
    vocabulary = list(filter(str.isalpha, sample_text.split()))

    def generate_lesson_text():
        return " ".join(rng.choices(vocabulary, k=120))[:MAX_LESSON_LENGTH]

    def generate_review_reply():
        return json.dumps({"lessons": [{"skill": "0", "text": generate_lesson_text()}]})

    async def ask_reviewer(instructions, message):
        return generate_review_reply()

    def run_review():
        calls = [ToolUse("Read", "{}", sample_text)] * lessons_per_skill
        turn = FinishedTurn("Never do that", "Done.", calls)
        asyncio.run(review_turn(host.get_snapshot(), turn, ask_reviewer))

    def run_reviewed_turn():
        model.enqueue_responses("Done.", generate_review_reply())
        asyncio.run(host.run("Never retire a promoted lesson", on_answer=lambda result: None))
        assert not model.steps, "the turn was not reviewed"

    for index in range(skill_count):
        texts = [generate_lesson_text() for _ in range(lessons_per_skill)]
        write_learned_skill(project, f"learned-{index}", texts)
    lesson_count = skill_count * lessons_per_skill
    assert len(host.lessons().all()) == lesson_count
    functions = {
        "`render`, a learned skill": context.make_cli_runner("render", "/learned-0", cwd=project),
        "`lessons list`": context.make_cli_runner("lessons", "list", "--json", cwd=project),
        "`Host.run`, with recall and review": run_reviewed_turn,
    }
    if context.can_measure_internal("recall and review in isolation"):
        functions |= {
            "Recall lessons for a turn": lambda: build_lessons_section(
                host.get_snapshot(), "retire a promoted lesson"
            ),
            f"Review {lessons_per_skill} tool calls, less the model": run_review,
        }
    for label, function in functions.items():
        context.report_median(label, f"{lesson_count:,} lessons", function)
