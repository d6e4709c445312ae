"""Checks each tool call against the agent's restrictions, hooks and gate, then executes it."""

import os
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any
from uuid import uuid4

from skillsd.agent.definitions import AgentDefinition
from skillsd.agent.tools.aliases import TARGET_BY_ALIAS, convert_arguments, create_alias_tool
from skillsd.agent.tools.base import MalformedCallError, PreparedToolCall, Tool, create_tool
from skillsd.agent.tools.files import FileTools, UnsavedTextReader
from skillsd.agent.tools.search import SEARCH_TOOLS
from skillsd.agent.tools.shell import ShellTool
from skillsd.agent.tools.todos import TODO_TOOL
from skillsd.agent.tools.web_fetch import WebFetchTool
from skillsd.errors import ErrorCode, SkillsdError, get_error_code
from skillsd.format.names import parse_skill_name
from skillsd.llm.events import Event, ToolCall, ToolResult
from skillsd.permissions.approval import Decision, Question, create_denial_error
from skillsd.permissions.gate import Gate
from skillsd.render.hooks.events import ToolOutput
from skillsd.render.hooks.runner import HookResult
from skillsd.runtime.conversation import Conversation
from skillsd.runtime.skill_tools import ForkRunner, SkillTools
from skillsd.runtime.tool_definitions import ToolDefinition, list_available_tools
from skillsd.system.log import log_debug
from skillsd.system.text import collapse_to_line, replace_surrogates

_SKILL_TOOL_DECISION = Decision("allow", "the skill tools check their own permissions")


class ToolDispatcher:
    """The tool dispatcher of one conversation.

    `fork_name` is the forked skill or agent that owns the conversation, if any.
    `describe_touched_files` returns text to append to the result of a call that touched files.
    """

    def __init__(
        self,
        conversation: Conversation,
        agent_definition: AgentDefinition,
        emit_event: Callable[[Event], Awaitable[None]],
        run_fork: ForkRunner,
        fork_name: str = "",
        *,
        read_unsaved_text: UnsavedTextReader | None = None,
        list_session_tools: Callable[[Gate], Sequence[Tool]],
        describe_touched_files: Callable[[Sequence[str]], Awaitable[str]],
        get_shell_prelude: Callable[[], str],
    ) -> None:
        self._conversation, self._hooks = conversation, conversation.hooks
        self.agent_definition = agent_definition
        self._emit_event, self._fork_name = emit_event, fork_name
        self._skill_tools = SkillTools(conversation, run_fork=run_fork, is_guarded=True)
        self.file_tools = FileTools(read_unsaved_text)
        self._built_in_tools = [
            *self.file_tools.tools,
            *SEARCH_TOOLS,
            ShellTool(conversation, get_shell_prelude).tool,
            WebFetchTool(conversation, self._authorize_indirect_call).tool,
            TODO_TOOL,
        ]
        self._list_session_tools = list_session_tools
        self._describe_touched_files = describe_touched_files

    def get_available_tools(self) -> dict[str, Tool]:
        """Return the currently available tools by name. Loading a skill may remove some."""
        gate = self._conversation.gate()
        skill_tools = [
            create_tool(definition, partial(self._prepare_skill_call, definition))
            for definition in list_available_tools(gate)
        ]
        tools = {
            tool.name: tool
            for tool in (*self._built_in_tools, *skill_tools, *self._list_session_tools(gate))
            if self.agent_definition.has_tool(tool.name) and not gate.is_tool_removed(tool.name)
        }
        aliases = {
            alias: create_alias_tool(alias, tools[target])
            for alias, target in TARGET_BY_ALIAS.items()
            if target in tools and (alias != "Skill" or self.agent_definition.has_tool(alias))
        }
        return tools | aliases

    async def call_tool(self, tool: Tool, arguments: dict[str, Any]) -> ToolResult:
        """Authorize and execute `tool` with `arguments`, and emit the call and its result.

        Raise only `MalformedCallError`. Any other failure is returned as a result for the model.
        """
        tool = tool._replace(name=TARGET_BY_ALIAS.get(tool.name, tool.name))
        arguments = convert_arguments(tool.name, arguments)
        call = ToolCall(f"call-{uuid4()}", tool.name, arguments, tool.name, fork=self._fork_name)
        is_call_emitted, notes = False, list[str]()
        try:
            pre_hook_result = await self._hooks.run_pre_tool_hooks(
                tool.name, arguments, call.id, tool.mcp_name
            )
            notes += pre_hook_result.context
            if pre_hook_result.arguments:
                call = call._replace(
                    arguments=convert_arguments(tool.name, pre_hook_result.arguments)
                )
            pre_hook_result.raise_if_denied()
            gate = self._conversation.gate()
            prepared_call = tool.prepare_call(call.arguments, gate)
            path = prepared_call.subject if prepared_call.question_kind in ("read", "write") else ""
            title = collapse_to_line(prepared_call.title, 200)
            call = call._replace(
                title=title, kind=prepared_call.kind, path=path, diff=prepared_call.diff
            )
            is_call_emitted = True
            await self._emit_event(call)
            await self._authorize_call(call, prepared_call, gate, pre_hook_result)
            output = await _execute_call(prepared_call, tool.name)
            if touched_files := list(filter(os.path.isfile, prepared_call.touched_files)):
                notes.append(self._skill_tools.touch(*touched_files))
                notes.append(await self._describe_touched_files(touched_files))
            post_hook_result = await self._hooks.run_post_tool_hooks(
                tool.name, call.arguments, call.id, tool.mcp_name, output
            )
            if post_hook_result.decision == "deny":
                notes.append(f"A PostToolUse hook reported: {post_hook_result.reason}")
            notes += post_hook_result.context
            if post_hook_result.output_text is not None:
                output = output._replace(text=post_hook_result.output_text)
            diff = None if output.is_error else prepared_call.diff
            result = ToolResult(call.id, tool.name, output.text, output.is_error, diff)
        except (SkillsdError, OSError, UnicodeError) as error:
            log_debug("agent.tool_failed", tool=tool.name, error=get_error_code(error))
            result = ToolResult(
                call.id, tool.name, _format_error_message(error, tool.name), failed=True
            )
            if not is_call_emitted:
                await self._emit_event(call)
            if isinstance(error, MalformedCallError):
                await self._emit_event(result)
                raise
        text = "\n\n".join(filter(None, [result.text.rstrip("\n"), *notes]))
        # A file name may contain undecodable bytes, which JSON cannot represent.
        result = result._replace(text=replace_surrogates(text))
        await self._emit_event(result)
        return result

    async def _authorize_indirect_call(
        self, tool_name: str, arguments: dict[str, Any], prepared_call: PreparedToolCall
    ) -> None:
        """Run the hooks and the gate on a call that a tool makes itself, such as for a redirect."""
        hook_result = await self._hooks.run_pre_tool_hooks(tool_name, arguments)
        hook_result.raise_if_denied()
        call = ToolCall("", tool_name, arguments, prepared_call.title)
        gate = self._conversation.gate()
        await self._authorize_call(call, prepared_call, gate, hook_result.reject_rewrite())

    async def _authorize_call(
        self, call: ToolCall, prepared_call: PreparedToolCall, gate: Gate, hook_result: HookResult
    ) -> None:
        """Return if `call` is allowed or the user approves it, and raise otherwise."""
        requester = f"The {self._fork_name} subagent" if self._fork_name else "The model"
        decision = gate.restrict_by_parameters(
            prepared_call.check_permission(gate), call.name, call.arguments
        )
        log_debug(
            "agent.tool_call", tool=call.name, verdict=decision.verdict, hook=hook_result.decision
        )
        question = Question(
            prepared_call.question_kind,
            prepared_call.subject,
            requester,
            decision,
            diff=prepared_call.diff,
        )
        if gate.is_tool_removed(call.name) and decision.verdict != "deny":
            raise create_denial_error(
                question._replace(
                    decision=Decision("deny", f"a rule removes the tool `{call.name}`")
                )
            )
        for rules in self.agent_definition.list_specifier_allowlists(call.name):
            allowlist_gate = gate.derive_gate(
                allow=rules, ignore_stored_approvals=True, ignore_safeguards=True
            )
            if (
                decision.verdict != "deny"
                and prepared_call.check_permission(allowlist_gate).verdict != "allow"
            ):
                raise create_denial_error(
                    question._replace(
                        decision=Decision("deny", self.agent_definition.denial_reason)
                    )
                )
        # A decision with no key is from an ask rule or a protected path, which no hook overrides.
        if hook_result.decision == "allow" and decision.key and not decision.requires_user:
            return
        await self._conversation.confirm_question(
            question._replace(decision=hook_result.restrict_decision(decision))
        )

    def _prepare_skill_call(
        self, definition: ToolDefinition, _gate: Gate, **values: Any
    ) -> PreparedToolCall:
        name = definition.name
        if name == "load_skill" and self._fork_name and not self.agent_definition.can_write:
            self._check_skill_is_plain_text(parse_skill_name(values["name"]))
        title_arguments = (
            value
            for key, value in values.items()
            if isinstance(value, str) and key != "instructions"
        )
        title = " ".join([name, *title_arguments])
        return PreparedToolCall(
            title,
            "read" if definition.read_only else "other",
            "tool",
            title,
            lambda _: _SKILL_TOOL_DECISION,
            lambda: self._skill_tools.call(name, values),
        )

    def _check_skill_is_plain_text(self, name: str) -> None:
        """Raise `permission-denied` if the skill `name` has commands or hooks.

        The skill's grants would let those write on behalf of a read-only agent.
        """
        document = self._conversation.get_snapshot().resolve_skill(name, "model").load_document()
        if document.body.commands or document.get_entry("hooks"):
            message = (
                f"Skill `{name}` has commands or hooks, which the read-only agent "
                f"`{self.agent_definition.name}` cannot run. "
                "Load the skill from an agent that has write access."
            )
            raise SkillsdError(ErrorCode.PERMISSION_DENIED, message)


async def _execute_call(prepared_call: PreparedToolCall, tool_name: str) -> ToolOutput:
    try:
        output = await prepared_call.execute_call()
    except (SkillsdError, OSError, UnicodeError) as error:
        log_debug("agent.tool_failed", tool=tool_name, error=get_error_code(error))
        return ToolOutput(_format_error_message(error, tool_name), is_error=True)
    return ToolOutput(output) if isinstance(output, str) else output


def _format_error_message(error: Exception, tool_name: str) -> str:
    if isinstance(error, OSError):
        error = SkillsdError.from_os_error(error)
    if isinstance(error, SkillsdError):
        return str(error)
    return f"The text of the `{tool_name}` call is not valid Unicode. Remove any lone surrogates."
