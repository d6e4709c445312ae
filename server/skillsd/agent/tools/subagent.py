"""The `Agent` tool, which gives a task to a subagent."""

from collections.abc import Awaitable, Callable

from skillsd.agent.definitions import (
    GENERAL_PURPOSE_AGENT,
    AgentDefinition,
    resolve_agent_definition,
)
from skillsd.agent.tools.base import PreparedToolCall, Tool, create_tool
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.permissions.approval import Decision
from skillsd.permissions.gate import Gate
from skillsd.runtime.conversation import Conversation
from skillsd.runtime.tool_definitions import Parameter, ToolDefinition

AGENT_TOOL = ToolDefinition(
    "Agent",
    "Give a task to a subagent and wait for its answer. It sees none of this conversation, so "
    "put all that it needs in the prompt.",
    (
        Parameter("prompt", "The complete task."),
        Parameter("description", "The task in a few words.", required=False),
        Parameter("subagent_type", "The agent's name; general-purpose by default.", required=False),
        Parameter("model", "A model alias. Omit it unless a skill names one.", required=False),
        Parameter("run_in_background", "Has no effect.", bool, required=False),
    ),
)

#: Accepts a definition, a task and a model alias, and returns the subagent's answer.
type SubagentRunner = Callable[[AgentDefinition, str, str], Awaitable[str]]


def decide_delegation(gate: Gate, parent: AgentDefinition, agent_name: str) -> Decision:
    """Return the decision on the agent `parent` starting the agent `agent_name`."""
    for rules in parent.list_specifier_allowlists(AGENT_TOOL.name):
        patterns = (
            (rule, pattern.strip().lower())
            for rule in rules
            for pattern in (rule.specifier or "").split(",")
        )
        if rules and not any(
            rule.matches_text(agent_name.lower(), text) for rule, text in patterns
        ):
            return Decision("deny", parent.denial_reason)
    return gate.tool(AGENT_TOOL.name, agent_name, requires_rule=False)


def create_agent_tool(
    conversation: Conversation, parent: AgentDefinition, run_subagent: SubagentRunner
) -> Tool:
    def prepare_call(
        _gate: Gate,
        prompt: str,
        description: str = "",
        subagent_type: str = "",
        model: str = "",
        run_in_background: bool = False,
    ) -> PreparedToolCall:
        if not prompt.strip():
            raise SkillsdError(ErrorCode.INVALID_ARGUMENT, "`prompt` is empty. State the task.")
        # A plugin's skill may name the plugin's agents without the prefix.
        plugins = (
            rendered.skill.location.plugin
            for rendered in reversed(conversation.loaded_skills.values())
        )
        definition = resolve_agent_definition(
            conversation.get_snapshot().catalog,
            subagent_type.strip() or GENERAL_PURPOSE_AGENT.name,
            next((plugin.name for plugin in plugins if plugin), ""),
        )
        title = f"Agent({definition.name}) {description}".rstrip()
        return PreparedToolCall(
            title,
            "other",
            "tool",
            title,
            lambda gate: decide_delegation(gate, parent, definition.name),
            lambda: run_subagent(definition, prompt, model),
        )

    return create_tool(AGENT_TOOL, prepare_call)
