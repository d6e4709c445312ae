"""Tests of `skillsd lessons`, and of the lesson store under concurrent writes and manual edits."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from skillsd import SkillsdError
from tests.support.environment import REPOSITORY_ROOT
from tests.support.lesson_helpers import (
    PNPM_LESSON,
    learn_lessons,
    list_active_texts,
    make_review_reply,
    open_lessons,
    read_stored_files,
    run_review,
)

VERSION_1_CONTENTS = {
    "version": 1,
    "skill": "learned-packages",
    "description": "Installing packages",
    "lessons": [
        {
            "id": "a1",
            "text": "Café",
            "helpful": 2,
            "harmful": 1,
            "retired": "",
            "learned": "2027-01-02",
        },
        {
            "id": "b2",
            "text": "Old",
            "helpful": 0,
            "harmful": 3,
            "retired": "harmful",
            "learned": "",
        },
    ],
}
LEARNER_SCRIPT = """
import asyncio, sys
from skillsd import Host
from tests.support.lesson_helpers import make_review_reply, run_review

label, lesson_id, project_root = sys.argv[1:]
for index in range(8):
    response = make_review_reply(f"Rule {label} {index}", helpful=[lesson_id])
    asyncio.run(run_review(None, response, host=Host(project_root)))
"""


@pytest.fixture
async def lesson(environment):
    [lesson] = await learn_lessons(environment, PNPM_LESSON)
    return lesson


@pytest.fixture
def lesson_path(lesson):
    return Path(lesson.path)


@pytest.mark.slow
def test_lesson_store_concurrent_processes_lose_no_update(environment, lesson):
    processes = [
        subprocess.Popen(
            [sys.executable, "-c", LEARNER_SCRIPT, label, lesson.id, environment.repo],
            cwd=REPOSITORY_ROOT,
        )
        for label in "abc"
    ]
    assert [process.wait(120) for process in processes] == [0, 0, 0]
    assert len(list_active_texts(environment)) == 25
    assert open_lessons(environment).all(lesson.id)[0].helpful == 24


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_lesson_file_version_1_in_any_encoding_is_preserved(
    environment, lesson_path, encoding
):
    text = json.dumps(VERSION_1_CONTENTS, indent=1, ensure_ascii=False)
    lesson_path.write_text(text, encoding, newline="\r\n")
    await learn_lessons(environment, "New")
    contents = json.loads(lesson_path.read_bytes())
    assert contents["lessons"].pop()["text"] == "New"
    assert contents == VERSION_1_CONTENTS


@pytest.mark.parametrize("json_value", ["false", "null", '""'])
async def test_lesson_file_cleared_retired_field_restores_lesson(
    environment, lesson_path, json_value
):
    text = json.dumps(VERSION_1_CONTENTS)
    lesson_path.write_text(text.replace('"retired": "harmful"', f'"retired": {json_value}'))
    assert "- Old\n" in (await environment.create_host().render("/learned-packages")).text


def test_lesson_file_null_and_true_values_are_normalized(environment, lesson_path):
    entry = {"id": "a1", "text": "Old", "helpful": None, "learned": None, "retired": True}
    lesson_path.write_text(
        json.dumps(VERSION_1_CONTENTS | {"description": None, "lessons": [entry]})
    )
    [lesson] = open_lessons(environment).all()
    assert (lesson.helpful, lesson.learned, lesson.retired_because) == (0, "", "user")


@pytest.mark.parametrize(
    ("corrupt", "expected_term"),
    [
        pytest.param(lambda text: text[:-20], "JSON", id="truncated"),
        pytest.param(lambda text: "", "version", id="empty"),
        pytest.param(
            lambda text: text.replace('"version": 1', '"version": 27'), "27", id="newer-version"
        ),
        pytest.param(
            lambda text: text.replace('"helpful": 0', '"helpful": "0"'), "helpful", id="wrong-type"
        ),
        pytest.param(
            lambda text: text.replace('"retired"', '"retierd"'), "retired", id="misspelt-key"
        ),
        pytest.param(lambda text: text.replace(PNPM_LESSON, "x" * 501), "500", id="too-long"),
        pytest.param(
            lambda text: text.replace('"retired": ""', '"retired": "no"'),
            "retired",
            id="retired-no",
        ),
        pytest.param(
            lambda text: text.replace('"retired": ""', '"retired": "false"'),
            "retired",
            id="retired-false",
        ),
    ],
)
async def test_lesson_file_corrupt_content_is_reported_and_not_overwritten(
    environment, lesson_path, corrupt, expected_term
):
    def assert_message_has_cause(message):
        assert str(lesson_path) in message
        assert expected_term in message.replace(str(lesson_path), "")

    lesson_path.write_text(corrupt(lesson_path.read_text()))
    original_files = read_stored_files(environment)
    two_skill_reply = json.loads(make_review_reply("Fine.", skill="other"))
    two_skill_reply["lessons"] += json.loads(make_review_reply("Pin versions."))["lessons"]
    with pytest.raises(SkillsdError) as raised:
        await run_review(environment, json.dumps(two_skill_reply))
    assert raised.value.code == "invalid-lessons"
    assert_message_has_cause(raised.value.message)
    assert read_stored_files(environment) == original_files

    result = await run_review(environment, make_review_reply("Fine.", skill="other"))
    assert list_active_texts(environment) == ["Fine."]
    assert_message_has_cause(result.problems[0])
    assert_message_has_cause((await environment.create_host().render("/learned-packages")).notes[0])
    assert lesson_path.read_bytes() == original_files[lesson_path]


@pytest.mark.slow
async def test_lessons_command_corrupt_file_fails_but_lists_other_lessons(environment, lesson_path):
    await run_review(environment, make_review_reply("Fine.", skill="other"))
    lesson_path.write_text("{")
    result = environment.run_cli("lessons", "list", "--json")
    assert [row["text"] for row in json.loads(result.stdout)] == ["Fine."]
    assert result.returncode == 1
    assert str(lesson_path) in result.stderr
    error = environment.run_json("lessons retire", "learned-packages")["error"]
    assert error["code"] == "invalid-lessons"


@pytest.mark.slow
def test_lessons_list_without_lessons_is_empty(environment):
    assert environment.run_json("lessons list") == []


@pytest.mark.slow
async def test_lessons_list_in_subdirectory_prints_escaped_lessons(environment):
    lesson, _ = await learn_lessons(environment, PNPM_LESSON, "Say \x1b[31m.")
    (environment.repo / "sub").mkdir()
    output = environment.run_cli("lessons", "list", cwd="sub").stdout
    [line] = (line for line in output.splitlines() if lesson.id in line)
    expected_terms = ["learned-packages", "project", "0 helpful", "0 harmful"]
    assert [term for term in expected_terms if term not in line] == []
    assert "[31m" in output
    assert "\x1b" not in output


@pytest.mark.slow
def test_lessons_restore_after_retire_returns_original_lesson(environment, lesson):
    [retired] = environment.run_json("lessons retire", lesson.id)
    assert retired == lesson.to_json() | {"retired": True, "retired_because": "user"}
    assert environment.run_json("lessons restore", lesson.id) == [lesson.to_json()]


@pytest.mark.slow
def test_lessons_retire_unknown_id_changes_nothing(environment, lesson):
    error = environment.run_json("lessons retire", lesson.id, "ffffffff")["error"]
    assert error["code"] == "unknown-lesson"
    assert list_active_texts(environment) == [PNPM_LESSON]


@pytest.mark.slow
async def test_lessons_delete_removes_project_and_promoted_lessons(environment):
    first, second = await learn_lessons(environment, PNPM_LESSON, "Pin versions.")
    assert environment.run_json("lessons promote", second.id)[0]["scope"] == "everywhere"
    assert len(environment.run_json("lessons delete", "learned-packages")) == 2
    assert not Path(first.path).parent.exists()
    assert environment.run_json("list") == []
