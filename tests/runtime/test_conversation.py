"""Tests of skill loading, grants, triggering, activation and compaction in `Conversation`."""

import os
import re
import subprocess
import sys

import pytest

from skillsd.runtime.conversation import Conversation
from skillsd.runtime.prompt_text import REATTACHED_SKILL_TOKEN_LIMIT, REATTACHED_TOTAL_TOKEN_LIMIT
from skillsd.system.text import estimate_tokens
from tests.support.agent_helpers import expect_error
from tests.support.environment import REPOSITORY_ROOT
from tests.support.model_server import make_tool_call

TEA_FRONTMATTER = "description: Brew green tea in a teapot for guests"
TEA_TASK = "brew green tea in a teapot for my guests"


def create_conversation(environment, **options):
    return environment.create_host().conversation(**options)


async def fail_on_question(question):
    raise AssertionError(f"unexpected approval request: {question.text}")


@pytest.fixture
def user_only_skill(environment):
    return environment.write_skill("fix", "Fix $ARGUMENTS", "disable-model-invocation: true")


async def test_user_message_with_invocation_is_rendered_skill(environment, user_only_skill):
    turn = await create_conversation(environment).user_message(" /fix the door")
    assert "Fix the door" in turn.message and not turn.context
    assert [(load.name, load.by, load.why) for load in turn.loads] == [("fix", "user", "typed")]


@pytest.mark.parametrize(
    "text", ["/etc/hosts is wrong", "/tmp is full", "/ alone", "// note", "use /fix", ""]
)
async def test_user_message_without_invocation_is_unchanged(environment, user_only_skill, text):
    assert await create_conversation(environment).user_message(text) == (text, "", [], None)


async def test_user_message_with_typo_suggests_skill(environment, user_only_skill):
    with expect_error("unknown-skill") as raised:
        await create_conversation(environment).user_message("/fixx it")
    assert re.search(r"\bfix\b", raised.value.message)


async def test_load_of_user_only_skill_by_model_is_rejected(environment, user_only_skill):
    with expect_error("not-invocable", "fix"):
        await create_conversation(environment).load("fix")


async def test_repeated_load_omits_body_unless_rendered_text_changed(environment):
    environment.write_skill("show", "Now: !`cat state`")
    environment.write_file("state", "one")
    conversation, repeat_flags = create_conversation(environment), []

    async def record_load(load):
        repeat_flags.append(load.repeat)

    conversation.observers.append(record_load)
    first_load, second_load = await conversation.load("show"), await conversation.load("show")
    assert "Now: one" in first_load.text and "Now" not in second_load.text
    assert second_load.tokens < first_load.tokens
    environment.write_file("state", "two")
    assert "Now: two" in (await conversation.load("show")).text
    assert repeat_flags == [False, True, False]


@pytest.mark.parametrize("actor", ["user", "model"])
async def test_allowed_and_disallowed_tools_expire_at_next_user_message(environment, actor):
    environment.write_skill(
        "build", frontmatter="allowed-tools: Bash(make *)\ndisallowed-tools: Write"
    )
    conversation = create_conversation(environment)
    assert conversation.gate().command("make all").verdict == "ask"
    for _ in range(2):  # A repeated load renews the grant.
        await conversation.load("build", by=actor)
        assert conversation.gate().command("make all").verdict == "allow"
        assert conversation.gate().is_tool_removed("Write")
        await conversation.user_message("thanks")
        assert conversation.gate().command("make all").verdict == "ask"
        assert not conversation.gate().is_tool_removed("Write")


async def test_fork_grants_are_isolated_from_parent(environment):
    environment.write_skill("build", frontmatter="allowed-tools: Bash(touch *)")
    environment.write_skill("ungranted", "!`touch marker`", "context: fork")
    environment.write_skill(
        "count", "Count $ARGUMENTS", "context: fork\nallowed-tools: Bash(make *)"
    )
    conversation = create_conversation(environment)
    await conversation.load("build")
    with expect_error("permission-denied", "touch marker"):
        await conversation.load("ungranted")
    turn = await conversation.user_message("/count sheep")
    assert turn.fork.text.strip() == "Count sheep"
    assert list(conversation.loaded_skills) == ["build"] and not conversation.grants
    child = create_conversation(environment)
    child.adopt(turn.fork)
    assert child.gate().command("make all").verdict == "allow"


async def test_triggered_skill_is_returned_once_as_context(environment):
    environment.write_skill("tea", "Warm the pot in !`echo March`.", TEA_FRONTMATTER)
    environment.write_skill("bread", "Knead", "description: Bake bread")
    conversation = create_conversation(environment, approver=fail_on_question)
    turn = await conversation.user_message(TEA_TASK)
    assert turn.message == TEA_TASK and "Warm the pot in March." in turn.context
    assert [(load.name, load.why) for load in turn.loads] == [("tea", "fired")]
    assert "Warm" not in (await conversation.user_message(TEA_TASK)).context


@pytest.mark.parametrize(
    ("body", "frontmatter"),
    [
        pytest.param("!`touch marker`", "", id="needs-approval"),
        pytest.param("!`false`", "", id="command-fails"),
        pytest.param("!`touch marker $ARGUMENTS`", "allowed-tools: Bash", id="needs-arguments"),
        pytest.param("!`touch marker`", "allowed-tools: Bash\ncontext: fork", id="fork"),
    ],
)
async def test_triggered_skill_needing_explicit_load_is_only_listed(environment, body, frontmatter):
    environment.write_skill("tea", body, f"{TEA_FRONTMATTER}\n{frontmatter}")
    conversation = create_conversation(environment, approver=fail_on_question)
    turn = await conversation.user_message(TEA_TASK)
    assert turn.context.endswith("- tea: Brew green tea in a teapot for guests")
    assert not turn.loads and not conversation.grants
    assert not (environment.repo / "marker").exists()


async def test_touch_activates_path_and_nested_skills_once(environment):
    paths = 'paths: ["**/*.go"]'
    environment.write_skill("gofmt", frontmatter=paths)
    environment.write_skill("release", frontmatter=f"{paths}\ndisable-model-invocation: true")
    environment.write_skill("cart", under="shop/.claude/skills")
    conversation = create_conversation(environment)

    def activate_skills(*files):
        return [activation.skill.name for activation in conversation.touch(*files)]

    assert activate_skills("README.md") == [] and conversation.prompt().text == ""
    assert activate_skills("cmd/x.go") == ["gofmt"]
    assert activate_skills("shop/y.go", "shop/z.go") == ["cart"]
    assert conversation.prompt().described == ["cart", "gofmt"]


async def test_filtered_skill_is_not_listed_triggered_loaded_or_suggested(environment):
    environment.write_skill("tea", frontmatter=TEA_FRONTMATTER)
    workspace = environment.create_host().workspace
    conversation = Conversation(workspace, get_exclusion_reason=lambda skill: "FILTER REASON")
    assert conversation.prompt(TEA_TASK).text == ""
    assert (await conversation.user_message(TEA_TASK)).context == ""
    with expect_error("not-invocable", "FILTER REASON"):
        await conversation.load("tea")
    with expect_error("unknown-skill", "teaa") as raised:
        await conversation.load("teaa")
    assert not re.search(r"\btea\b", raised.value.message)


async def test_compaction_restores_skills_as_history_without_running_commands(environment):
    environment.write_skill("a", "Do: $ARGUMENTS !`echo run >> log`", "allowed-tools: Bash")
    environment.write_skill("unused")
    conversation = create_conversation(environment)
    await conversation.user_message("/a order flour")
    await conversation.user_message("what time is it?")
    text = conversation.after_compaction()
    assert text.index("history") < text.index("Do: order flour")
    assert "About unused" in text and "unused" not in conversation.after_compaction(listing=False)
    assert (environment.repo / "log").read_text() == "run\n" and not conversation.grants
    assert not (await conversation.load("a", "order flour")).repeat


async def test_compaction_over_token_budget_restores_newest_skills(environment):
    conversation = create_conversation(environment)
    for index in (*range(7), 0):
        environment.write_skill(f"s{index}", "茶" * 30_000)
        await conversation.load(f"s{index}")
    text = conversation.after_compaction(listing=False)
    matches = list(re.finditer(r'<skill name="(\w+)">.*?</skill>', text, re.S))
    assert [match[1] for match in matches] == ["s0", "s6", "s5", "s4", "s3"]
    token_counts = [estimate_tokens(match[0]) for match in matches]
    assert (
        max(token_counts) <= REATTACHED_SKILL_TOKEN_LIMIT
        and sum(token_counts) <= REATTACHED_TOTAL_TOKEN_LIMIT
    )
    omitted_names = re.findall(r"\bs\d\b", text[matches[-1].end() :])
    assert omitted_names == ["s2", "s1"]


async def test_load_makes_skill_directory_and_output_file_readable(environment):
    skill_path = environment.write_skill(
        "long", "!`seq 20000`", "allowed-tools: Bash", under="~/.claude/skills"
    )
    conversation = create_conversation(environment)
    assert conversation.gate().read(str(skill_path)).verdict == "ask"
    [output_path] = (await conversation.load("long")).rendered.output_files
    assert conversation.gate().read(str(skill_path)).verdict == "allow"
    assert conversation.gate().read(output_path).verdict == "allow"
    conversation.close()
    assert not os.path.exists(output_path)


def test_documented_agent_example_triggers_loads_and_prompts(environment, model):
    page = (REPOSITORY_ROOT / "docs/guides/own-agent.md").read_text()
    source = re.search(r"```python\n(.*?)```", page, re.S)[1]
    environment.write_skill("tea", "Warm the pot.", TEA_FRONTMATTER)
    environment.write_skill("mark", "Marked $0 !`touch marker`")
    environment.trust_project()
    calls = [
        make_tool_call("load_skill", name="mark", arguments="red"),
        make_tool_call("load_skill", name="absent"),
    ]
    model.enqueue_responses("Brewed.", calls, "Marked.")
    result = subprocess.run(
        [sys.executable, environment.write_file("~/agent.py", source), "scripted"],
        cwd=environment.repo,
        input=f"{TEA_TASK}\n/xyzzy\ngo on\nonce\n",
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert result.returncode == 0, result.stderr
    assert re.search(r"Brewed\..*xyzzy.*touch marker.*Marked\.", result.stdout, re.S)
    assert len(model.requests) == 3 and "xyzzy" not in model.requests[-1].text
    context, message = model.requests[0].user_texts
    assert "Warm the pot." in context and message == TEA_TASK
    assert "About mark" in model.requests[0].system and "Warm" not in model.requests[0].system
    assert "Marked red" in model.tool_results[0] and "absent" in model.tool_results[1]
    assert (environment.repo / "marker").exists()
