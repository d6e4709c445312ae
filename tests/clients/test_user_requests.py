"""Tests of what the user's prompt permits, and of what the model cannot permit itself."""

import pytest

from tests.support.clients import count_runs, write_counted_skill, write_named_skill

USER_ONLY = "disable-model-invocation: true"


def write_deploy_skill(environment, frontmatter="", under=".claude/skills"):
    return write_counted_skill(environment, "deploy", "[$ARGUMENTS]", frontmatter, under=under)


@pytest.mark.parametrize(
    "prompt",
    [
        "use the deploy skill to update staging",
        "fix the build with the deploy skill",
        "add a page, then follow .claude/skills/deploy/SKILL.md",
        "fix the build command and deploy",
        "fix the bug using your skills",
    ],
)
def test_skill_is_rendered_if_the_prompt_asks_to_change_something_else(environment, hook, prompt):
    path = write_deploy_skill(environment)
    hook.send_prompt(prompt)
    assert "OUTPUT-deploy" in hook.complete_command(f"cat {path}")


def test_request_to_use_a_user_only_skill_does_not_make_it_readable(environment, hook):
    path = write_deploy_skill(environment, USER_ONLY)
    hook.send_prompt("use the deploy skill to update staging")
    assert hook.get_denial(f"cat {path}")


@pytest.mark.parametrize(
    "prompt",
    [
        "shorten the description of every skill",
        "Review all the skills in this repository for typos",
        "update the SKILL.md files for the new API",
        "add a license to .claude/skills/*/SKILL.md",
    ],
)
def test_request_about_all_skills_lets_the_model_read_them_for_one_turn(environment, hook, prompt):
    path = write_deploy_skill(environment)
    hidden_path = write_named_skill(environment, "manual", frontmatter=USER_ONLY)
    hook.send_prompt(prompt)
    assert hook.get_denial(f"cat {hidden_path}") == ""
    assert hook.complete_command(f"cat {path}") == ""
    assert count_runs(environment, "deploy") == 0
    hook.send_prompt("now release the app")
    assert hook.get_denial(f"cat {hidden_path}")


@pytest.mark.parametrize(
    "prompt", ["fix the typo in the ship skill", "what is wrong with the ship skill? Fix it"]
)
def test_user_may_have_a_skill_edited_by_its_declared_name(environment, hook, prompt):
    path = environment.write_skill("deploy", "Body", f"name: ship\n{USER_ONLY}")
    hook.send_prompt(prompt)
    assert hook.get_denial(f"cat {path}") == ""


def test_command_that_prints_many_skills_loads_none(environment, hook):
    write_deploy_skill(environment)
    for name in ("a", "b", "c"):
        write_named_skill(environment, name)
    assert hook.complete_command("head -5 .claude/skills/*/SKILL.md") == ""
    assert count_runs(environment, "deploy") == 0


@pytest.mark.parametrize(
    ("prompt", "under", "is_invoked"),
    [
        ("please run $deploy staging", ".agents/skills", True),
        ("why is `echo $deploy staging` empty?", ".agents/skills", False),
        ("explain this script:\necho $deploy staging", ".agents/skills", False),
        ("echo $deploy staging", ".claude/skills", False),
    ],
)
def test_codex_mention_inside_a_sentence_invokes(environment, hook, prompt, under, is_invoked):
    write_deploy_skill(environment, USER_ONLY, under)
    assert ("[staging]" in hook.send_prompt(prompt)) == is_invoked


def test_user_is_told_that_a_command_counts_as_scheduled(environment, hook):
    hook.client = "claude-code"
    write_deploy_skill(environment, under=".agents/skills")
    hook.send_event("PreToolUse", tool_name="CronCreate", tool_input={"prompt": "/deploy now"})
    output = hook.send_event("UserPromptSubmit", prompt="/deploy now")
    assert "scheduled" in output["systemMessage"]
