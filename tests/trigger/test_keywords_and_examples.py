"""Tests of indexing `trigger`, `triggers`, `tags` and the should-trigger prompts of a skill."""

import time

import pytest

from tests.trigger.conftest import list_fired_skills

SKILL_DIRECTORY = ".claude/skills/deploy"
TASK = "ship the canary rollout"


def build_prompts(*prompts):
    return [{"query": prompt, "should_trigger": True} for prompt in prompts]


@pytest.mark.parametrize(
    "frontmatter",
    [
        "trigger: when the user mentions a canary rollout",
        "Triggers:\n  - canary rollout\n  - ship it",
        "triggers:\n  keywords: [canary, rollout]",
        "tags: [canary, rollout, 3, {a: b}, null]",
        "tags: canary, rollout",
        "metadata:\n  tags: [canary, rollout]",
    ],
)
def test_match_keyword_fires_skill(sample_project, frontmatter):
    sample_project.write_skill("a", frontmatter=f"description: Release work\n{frontmatter}")
    assert list_fired_skills(sample_project.create_host(), "canary rollout") == ["a"]
    assert list_fired_skills(sample_project.create_host(), "canray rolout") == ["a"]


@pytest.mark.parametrize(
    "frontmatter", ["triggers: [user, model]", "trigger: manual", "trigger: Not for a user manual"]
)
def test_match_invocation_mode_or_exclusion_is_not_keyword(environment, frontmatter):
    environment.write_skill("a", frontmatter=f"description: Release work\n{frontmatter}")
    assert environment.create_host().match("user model manual") == []


@pytest.mark.parametrize("name", ["evals/triggers.json", "tests/a.json", "trigger-eval.json"])
def test_match_example_edits_take_effect_in_kept_and_new_host(sample_project, name):
    host = sample_project.create_host()

    def check_fired_skills(task, expected):
        time.sleep(0.02)  # until the files are old enough to be cached
        for _ in range(3):
            assert list_fired_skills(host, task) == expected
        assert list_fired_skills(sample_project.create_host(), task) == expected

    check_fired_skills(TASK, [])
    path = sample_project.write_file(f"{SKILL_DIRECTORY}/{name}", build_prompts(TASK))
    check_fired_skills("canary rollout", ["deploy"])
    path.write_text('{"should_trigger": ["promote the nightly artifact"]}')
    check_fired_skills(TASK, [])
    check_fired_skills("promote the nightly artifact", ["deploy"])
    path.unlink()
    check_fired_skills("promote the nightly artifact", [])


@pytest.mark.parametrize(
    "content",
    [[{"query": TASK, "should_trigger": False}], f'[{{"query": "{TASK}", "should_trigger"'],
)
def test_match_negative_or_invalid_example_is_not_indexed(sample_project, content):
    sample_project.write_file(f"{SKILL_DIRECTORY}/evals/triggers.json", content)
    assert sample_project.create_host().match(TASK) == []
    assert list_fired_skills(sample_project.create_host(), "deploy with Helm") == ["deploy"]


def test_match_name_only_skill_ignores_examples(sample_project):
    sample_project.write_file(f"{SKILL_DIRECTORY}/evals/triggers.json", build_prompts(TASK))
    sample_project.write_settings(skillOverrides={"deploy": "name-only"})
    assert sample_project.create_host().match(TASK) == []


def test_trigger_tests_indexed_example_does_not_pass_itself(sample_project):
    prompts = build_prompts(TASK, f"{TASK} today", "deploy with Helm")
    sample_project.write_file(f"{SKILL_DIRECTORY}/evals/triggers.json", prompts)
    host = sample_project.create_host()
    assert [report.passed for report in host.test_triggers("deploy")] == [False, False, True]
    assert list_fired_skills(host, TASK) == ["deploy"]


def test_match_manifest_added_to_cached_directory_loads_plugin(environment):
    directory = environment.home / ".claude/skills/release"
    (directory / "skills/canary").mkdir(parents=True)
    (directory / "SKILL.md").write_text("---\ndescription: Tag a release\n---\nBody\n")
    (directory / "skills/canary/SKILL.md").write_text(f"---\ndescription: {TASK}\n---\nBody\n")
    time.sleep(0.02)  # until the directory is old enough to be cached
    for _ in range(2):
        assert list_fired_skills(environment.create_host(), TASK) == []

    (directory / ".claude-plugin").mkdir()
    (directory / ".claude-plugin/plugin.json").write_text('{"name": "release"}')
    assert list_fired_skills(environment.create_host(), TASK) == ["release:canary"]
