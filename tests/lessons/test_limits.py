"""Tests that lesson review enforces limits, counts votes, retires lessons and validates replies."""

import json

import pytest

from tests.support.builders import expect_error
from tests.support.lesson_helpers import (
    PNPM_LESSON,
    FakeReviewer,
    learn_companion_lesson,
    learn_lessons,
    list_active_texts,
    make_review_reply,
    open_lessons,
    read_stored_files,
    run_review,
    store_lessons,
)


async def test_review_lesson_over_500_characters_is_rejected(environment):
    await learn_lessons(environment, "word " * 99 + "five.")
    original_files = read_stored_files(environment)
    with expect_error("invalid-reply", "500"):
        await learn_lessons(environment, PNPM_LESSON, "word " * 99 + "sixes.")
    assert read_stored_files(environment) == original_files
    assert [len(text) for text in list_active_texts(environment)] == [500]


async def test_review_at_30_skills_including_companions_rejects_new_skill(environment):
    environment.write_skill("deploy")
    store_lessons(environment.repo, {f"learned-{index}": [f"Rule {index}"] for index in range(29)})
    await learn_companion_lesson(environment, "deploy", "Tag first.")
    reviewer = FakeReviewer(make_review_reply(PNPM_LESSON))
    result = await run_review(environment, reviewer)
    assert json.loads(reviewer.messages[0])["may_add_skill"] is False
    assert not result.learned
    [notice] = result.notices
    assert "30" in notice
    assert PNPM_LESSON in notice
    assert (
        await run_review(environment, make_review_reply("One more.", skill="learned-3"))
    ).learned

    open_lessons(environment).retire("learned-7")
    assert await learn_lessons(environment, PNPM_LESSON)
    with expect_error("limit-exceeded", "30"):
        open_lessons(environment).restore("learned-7")


async def test_review_full_skill_retires_oldest_lowest_scoring_lesson(environment):
    store_lessons(environment.repo, {"learned-packages": [f"Rule {index}" for index in range(49)]})
    assert not (await run_review(environment, make_review_reply("Rule 49"))).retired
    lesson_ids = [lesson.id for lesson in open_lessons(environment).all()]
    await run_review(
        environment, make_review_reply(helpful=[lesson_ids[0]], harmful=[lesson_ids[20]])
    )
    [first_retired] = (await run_review(environment, make_review_reply("Rule 50"))).retired
    [second_retired] = (await run_review(environment, make_review_reply("Rule 51"))).retired
    assert (first_retired.text, first_retired.retired_because) == ("Rule 20", "full")
    assert (second_retired.text, second_retired.retired_because) == ("Rule 1", "full")
    assert len(list_active_texts(environment)) == 50
    assert len(open_lessons(environment).all()) == 52
    restored, displaced = open_lessons(environment).restore(lesson_ids[20])
    assert (restored.retired, displaced.text, displaced.retired) == (False, "Rule 2", True)


async def test_review_three_harmful_votes_retire_never_helpful_lesson(environment):
    bad_id, mixed_id = (lesson.id for lesson in await learn_lessons(environment, "Bad", "Mixed"))
    await run_review(environment, make_review_reply(helpful=[mixed_id]))
    for _ in range(2):
        await run_review(environment, make_review_reply(harmful=[bad_id, bad_id, mixed_id]))
    assert list_active_texts(environment) == ["Bad", "Mixed"]
    [notice] = (
        await run_review(environment, make_review_reply(harmful=[bad_id, mixed_id]))
    ).notices
    expected_terms = ["learned-packages", bad_id, "harmful", "Bad"]
    assert [term for term in expected_terms if term not in notice] == []
    assert [
        (lesson.helpful, lesson.harmful, lesson.retired_because)
        for lesson in open_lessons(environment).all()
    ] == [(0, 3, "harmful"), (1, 3, None)]

    open_lessons(environment).restore(bad_id)
    await run_review(environment, make_review_reply(harmful=[bad_id]))
    assert list_active_texts(environment) == ["Bad", "Mixed"]


@pytest.mark.parametrize("skill", ["packages", "another-topic"])
@pytest.mark.parametrize("text", [PNPM_LESSON, "install  packages with `pnpm` never NPM"])
async def test_review_retired_lesson_is_not_relearned(environment, skill, text):
    [lesson] = await learn_lessons(environment, PNPM_LESSON)
    open_lessons(environment).retire(lesson.id)
    reviewer = FakeReviewer(make_review_reply(text, skill=skill))
    assert not (await run_review(environment, reviewer)).learned
    [known_lesson] = json.loads(reviewer.messages[0])["known_lessons"]
    assert (known_lesson["text"], known_lesson["retired"]) == (PNPM_LESSON, True)
    assert list_active_texts(environment) == []


async def test_review_deduplication_skips_only_equivalent_lessons(environment):
    distinct_texts = [PNPM_LESSON, "Write C++.", "Write C."]
    opposite_text = "Install packages with npm, never pnpm."
    await learn_lessons(environment, PNPM_LESSON, *distinct_texts)
    await run_review(environment, make_review_reply(PNPM_LESSON, opposite_text, skill="other"))
    assert sorted(list_active_texts(environment)) == sorted([*distinct_texts, opposite_text])


@pytest.mark.parametrize(
    "response",
    [
        pytest.param("", id="empty"),
        pytest.param("Nothing to learn here.", id="prose"),
        pytest.param("[]", id="array"),
        pytest.param("{}", id="missing-lessons"),
        pytest.param('{"lessons": [{"skill": "a", "text": "cut sho', id="truncated"),
        pytest.param('{"lessons": [{"text": "No skill"}]}', id="missing-skill"),
        pytest.param('{"lessons": "many"}', id="wrong-type"),
        pytest.param('{"lessons": ' + "[" * 100_000, id="deeply-nested"),
        pytest.param(make_review_reply(" "), id="blank-text"),
        pytest.param(make_review_reply(PNPM_LESSON, skill="../"), id="empty-slug"),
        pytest.param(make_review_reply(*"abcdef"), id="too-many-lessons"),
        pytest.param(make_review_reply(PNPM_LESSON, harmful=["00000000"]), id="unknown-id"),
    ],
)
async def test_review_invalid_reply_changes_nothing(environment, response):
    await learn_lessons(environment, "Existing lesson.")
    original_files = read_stored_files(environment)
    with expect_error("invalid-reply"):
        await run_review(environment, response)
    assert read_stored_files(environment) == original_files


@pytest.mark.parametrize(
    "template", ["```json\n%s\n```", "Here it is: %s Done {}.", '<think>{"a": 1}</think>%s']
)
async def test_review_reply_with_surrounding_text_is_parsed(environment, template):
    await run_review(environment, template % make_review_reply(PNPM_LESSON))
    assert list_active_texts(environment) == [PNPM_LESSON]
