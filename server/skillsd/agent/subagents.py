"""The rules for starting a subagent: its authorization, its skills and the form of its answer."""

from collections.abc import Awaitable, Callable, Sequence

from skillsd.agent.definitions import AgentDefinition
from skillsd.catalog.skill import Skill
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.llm.events import Event, Notice, RunResult
from skillsd.permissions.approval import Question
from skillsd.runtime.conversation import Conversation

MAX_FORK_DEPTH = 3


async def authorize_delegation(
    conversation: Conversation, definition: AgentDefinition, task: str, requester: str
) -> None:
    """Return if the rules, the hooks and the user allow starting `definition`, or else raise."""
    gate = conversation.gate()
    decision = gate.tool("Agent", definition.name, requires_rule=False)
    arguments = {
        "subagent_type": definition.name,
        "prompt": task,
        "model": definition.model or None,
    }
    decision = await conversation.apply_guards(gate, decision, "Agent", arguments)
    await conversation.confirm_question(
        Question("tool", f"Agent({definition.name})", requester, decision)
    )


async def preload_skills(
    conversation: Conversation,
    definition: AgentDefinition,
    emit_event: Callable[[Event], Awaitable[None]],
) -> list[str]:
    """Load the `skills` of the agent file of `definition`, and return their texts."""
    if (file := definition.file) is None:
        return []
    texts = []
    for name in definition.preloaded_skills:
        snapshot = conversation.get_snapshot()
        if file.plugin and f"{file.plugin.name}:{name}" in snapshot.catalog.skills:
            name = f"{file.plugin.name}:{name}"
        try:
            if snapshot.resolve_skill(name, "model").metadata.fork:
                raise SkillsdError(
                    ErrorCode.NOT_INVOCABLE,
                    f"Skill `{name}` sets `context: fork`, which prevents preloading. "
                    f"Remove it from the `skills` list of agent `{definition.name}`.",
                )
            texts.append((await conversation.load(name, by="agent")).text)
        except SkillsdError as error:
            await emit_event(Notice(f"{file.path}: `{name}` is not preloaded. {error}"))
    return texts


def find_exclusion_reason(fork_chain: Sequence[Skill], skill: Skill) -> str | None:
    """Return the reason that a fork inside `fork_chain` may not invoke `skill`, or None."""
    if any(skill.real_path == ancestor.real_path for ancestor in fork_chain):
        return (
            f"Skill `{skill.name}` is already running in this fork or an ancestor. "
            "Perform the task directly."
        )
    if len(fork_chain) >= MAX_FORK_DEPTH and skill.metadata.fork:
        return (
            f"Skill `{skill.name}` exceeds the fork depth limit of {MAX_FORK_DEPTH}. "
            "Perform the task directly."
        )
    return None


def format_subagent_answer(definition: AgentDefinition, result: RunResult) -> str:
    """Return the text of `result`, with a marker if the agent `definition` did not finish."""
    if result.stop_reason == "end_turn":
        return result.text
    notice = f"[The agent {definition.name} stopped early: {result.stop_reason}.]"
    return f"{result.text}\n{notice}".lstrip()
