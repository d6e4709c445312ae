"""The skill tools for MCP, the built-in agent and other agents. All act as the model."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from skillsd.catalog.hidden_files import HiddenSkillFiles
from skillsd.catalog.skill import Skill
from skillsd.catalog.skill_files import resolve_bundled_path, resolve_readable_path
from skillsd.catalog.snapshot import Snapshot
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.format.names import parse_skill_name
from skillsd.permissions.approval import Decision, Question
from skillsd.permissions.gate import Gate
from skillsd.permissions.path_gate import HIDDEN_FILE_DECISION
from skillsd.render.result import Rendered
from skillsd.runtime import prompt_text, tool_definitions
from skillsd.runtime.conversation import Conversation, Load
from skillsd.runtime.tool_definitions import ToolDefinition, list_available_tools
from skillsd.spelling import format_suggestion
from skillsd.system.files import format_decode_error, read_bytes
from skillsd.trigger.matching import match_skills
lazy from skillsd.install import model_tools
lazy from skillsd.install.model_tools import create_skill, remove_skill
lazy from skillsd.sandbox.runner import run_script

#: Runs a fork and returns its answer.
type ForkRunner = Callable[[Rendered], Awaitable[str]]

PAGE_CHARACTER_LIMIT = 50_000
FILE_SIZE_LIMIT = 16 << 20
_MAX_FILES_PER_CALL = 1000
_MAX_PATH_LENGTH = 1024
_MAX_SEARCH_RESULTS = 8
_REQUESTER = "The model"


class SkillTools:
    """The model's skill tools, bound to `conversation`.

    Without `run_fork`, a forked skill is returned as a task for a subagent. `is_guarded` means that
    the caller runs the `PreToolUse` hooks for each call.
    """

    def __init__(
        self,
        conversation: Conversation,
        *,
        run_fork: ForkRunner | None = None,
        is_guarded: bool = False,
    ) -> None:
        self.conversation, self._run_fork = conversation, run_fork
        self._is_guarded = is_guarded

    def definitions(self) -> list[ToolDefinition]:
        """Return the definitions of the available tools, without those that a rule removes."""
        return list_available_tools(self.conversation.gate())

    async def call(self, name: str, arguments: Mapping[str, object]) -> str:
        """Run the tool `name` with `arguments` and return the text for the model.

        The message of a raised `SkillsdError` is also meant for the model.
        """
        gate = self.conversation.gate()
        tools = {tool.name: tool for tool in list_available_tools(gate)}
        if name not in tools:
            hint = (
                format_suggestion(name, tools) or f" Available tools: {', '.join(tools) or 'none'}."
            )
            message = f"Unknown tool `{name[:100]}`.{hint}"
            raise SkillsdError(ErrorCode.UNKNOWN_TOOL, message)
        values = tools[name].validate_arguments(arguments)
        subject = parse_skill_name(values.get("name") or values.get("source") or "")
        decision = Decision("allow", "`run_script` applies its rules itself")
        if name != tool_definitions.RUN_SKILL_SCRIPT_TOOL.name:
            decision = gate.tool(name, subject, requires_rule=False)
        if not self._is_guarded and name != "load_skill":  # loading runs hooks separately
            decision = await self.conversation.apply_guards(gate, decision, name, values)
        await self._authorize_call(f"{name} {subject}".rstrip(), decision)
        return await self._get_handler(name)(**values)

    def _get_handler(self, name: str) -> Callable[..., Awaitable[str]]:
        """Return the method for the tool `name`. Its parameter names match the tool's."""
        handlers: dict[str, Callable[..., Awaitable[str]]] = {
            tool_definitions.SEARCH_SKILLS_TOOL.name: self._search_skills,
            tool_definitions.LOAD_SKILL_TOOL.name: self._load_skill,
            tool_definitions.READ_SKILL_FILE_TOOL.name: self._read_skill_file,
            tool_definitions.RUN_SKILL_SCRIPT_TOOL.name: self._run_skill_script,
            tool_definitions.CREATE_SKILL_TOOL.name: self._create_skill,
            tool_definitions.INSTALL_SKILL_TOOL.name: self._install_skill,
            tool_definitions.REMOVE_SKILL_TOOL.name: self._remove_skill,
        }
        return handlers[name]

    async def resolve_load_text(self, load: Load) -> str:
        """Return the text of `load`: the skill's text, a fork's answer, or a subagent task."""
        if load.rendered.context == "inline":
            return load.text
        if self._run_fork is None:
            return prompt_text.format_subagent_task(load.rendered)
        return await self._run_fork(load.rendered)

    def touch(self, *files: str, excluded_name: str = "") -> str:
        """Record `files` as touched, and return a message that lists the skills they activate.

        The skill `excluded_name` is not listed. Return an empty string if there are none.
        """
        if len(files) > _MAX_FILES_PER_CALL:
            message = (
                f"`files` exceeds the limit of {_MAX_FILES_PER_CALL:,} paths; got {len(files):,}. "
                "Split the paths across several calls."
            )
            raise SkillsdError(ErrorCode.LIMIT_EXCEEDED, message)
        if (max_length := max(map(len, files), default=0)) > _MAX_PATH_LENGTH:
            message = (
                f"An entry of `files` exceeds the limit of {_MAX_PATH_LENGTH:,} characters; "
                f"got {max_length:,}. Pass only file paths."
            )
            raise SkillsdError(ErrorCode.LIMIT_EXCEEDED, message)
        activations = [
            activation
            for activation in self.conversation.touch(*files)
            if activation.skill.name != excluded_name
        ]
        return (
            prompt_text.format_activations(self.conversation.get_snapshot(), activations)
            if activations
            else ""
        )

    async def _search_skills(self, query: str, files: Sequence[str] = ()) -> str:
        activation_text = self.touch(*files)
        matches = await asyncio.to_thread(
            match_skills, self.conversation.get_snapshot(), query, limit=_MAX_SEARCH_RESULTS
        )
        listing = prompt_text.format_skill_entries(
            (match.name, match.description) for match in matches
        )
        return _join_sections(
            listing or "No skill matches `query`. Try other terms, or continue without a skill.",
            activation_text,
        )

    async def _load_skill(self, name: str, arguments: str = "", files: Sequence[str] = ()) -> str:
        name = parse_skill_name(name)
        activation_text = self.touch(*files, excluded_name=name)
        snapshot = self.conversation.get_snapshot()
        skill = snapshot.catalog.find_skill(name)
        if skill and (denial := snapshot.get_denial(skill, "model")) and denial.state == "dormant":
            message = (
                f"The model cannot invoke `{skill.name}`. {denial.reason} To load it, call "
                "load_skill again and pass a matching file that the task is about in `files`."
            )
            raise SkillsdError(denial.code, message)
        load = await self.conversation.load(name, arguments, is_guarded=self._is_guarded)
        return _join_sections(await self.resolve_load_text(load), activation_text)

    async def _read_skill_file(self, name: str, path: str, offset: int = 0) -> str:
        skill = await self._resolve_permitted_skill(name)
        snapshot = self.conversation.get_snapshot()
        gate = self.conversation.build_gate(snapshot)
        real_path = resolve_readable_path(skill, path)
        decision = decide_skill_file_read(snapshot, real_path, gate)
        await self.conversation.confirm_question(Question("read", real_path, _REQUESTER, decision))
        try:
            text = read_bytes(real_path, FILE_SIZE_LIMIT).decode().removeprefix("\ufeff")
        except OSError as error:
            message = f"Cannot read {real_path} of skill `{skill.name}`: {error.strerror}."
            raise SkillsdError(ErrorCode.UNREADABLE, message) from None
        except UnicodeDecodeError as error:
            message = (
                f"{real_path} is {format_decode_error(error)}. "
                "read_skill_file supports only UTF-8. Convert the file to UTF-8."
            )
            raise SkillsdError(ErrorCode.UNREADABLE, message) from None
        return _format_page(text, offset)

    async def _run_skill_script(self, name: str, script: str, args: Sequence[str] = ()) -> str:
        skill = await self._resolve_permitted_skill(name)
        gate, approver = self.conversation.gate(), self.conversation.approver
        if gate.hidden_files and resolve_bundled_path(skill, script) in gate.hidden_files:
            await self._authorize_call(script, HIDDEN_FILE_DECISION)
        result = await run_script(gate, skill, script, args, approver=approver)
        if result.output_directory:
            self.conversation.readable_paths.append(result.output_directory)
        return json.dumps(result.to_json(), ensure_ascii=False)

    async def _create_skill(self, **values: Any) -> str:
        directory = await asyncio.to_thread(
            create_skill, self.conversation.get_snapshot(), **values
        )
        return f"Created `{values['name']}` in {directory}."

    async def _install_skill(self, source: str) -> str:
        display_source = model_tools.format_source_for_approval(
            self.conversation.get_snapshot(), source
        )
        await self._authorize_call(
            f"install_skill {display_source}", Decision("ask", "an install requires approval")
        )
        snapshot = self.conversation.get_snapshot()
        staged_skill = await asyncio.to_thread(model_tools.stage_skill, snapshot, source)
        directory = await asyncio.to_thread(model_tools.install_skill, snapshot, staged_skill)
        exclusion_note = (
            f" Omitted: {', '.join(staged_skill.excluded_files)}."
            if staged_skill.excluded_files
            else ""
        )
        return f"Installed `{staged_skill.name}` in {directory}.{exclusion_note}"

    async def _remove_skill(self, name: str) -> str:
        await asyncio.to_thread(remove_skill, self.conversation.get_snapshot(), name)
        return f"Removed `{name}`."

    async def _resolve_permitted_skill(self, name: str) -> Skill:
        """Return the skill `name` if the model may access its files.

        A loaded skill is always accessible. Any other is checked by the rules for loading it.
        """
        if rendered := self.conversation.loaded_skills.get(parse_skill_name(name)):
            return rendered.skill
        snapshot = self.conversation.get_snapshot()
        skill = snapshot.resolve_skill(parse_skill_name(name), "model")
        gate = self.conversation.build_gate(snapshot)
        decision = gate.decide_skill_load(snapshot.catalog.list_skill_names(skill), "")
        decision = await self.conversation.apply_guards(
            gate, decision, "load_skill", {"name": skill.name}
        )
        await self._authorize_call(f"/{skill.name}", decision)
        return skill

    async def _authorize_call(self, subject: str, decision: Decision) -> None:
        await self.conversation.confirm_question(Question("tool", subject, _REQUESTER, decision))


def decide_skill_file_read(snapshot: Snapshot, real_path: str, gate: Gate) -> Decision:
    """Return the decision on the model's read of `real_path`, a file of a skill that it may use."""
    hidden_files = gate.hidden_files or HiddenSkillFiles(snapshot)
    return Gate(
        snapshot.settings, gate.allow_rules, gate.deny_rules, [real_path], hidden_files
    ).read(real_path)


def _join_sections(*sections: str) -> str:
    return "\n\n".join(filter(None, sections))


def _format_page(text: str, offset: int) -> str:
    """Return one page of `text` from the character `offset`, with a hint if more follows."""
    if not 0 <= offset <= len(text):
        raise SkillsdError(
            ErrorCode.INVALID_ARGUMENT,
            f"`offset` must be from 0 to {len(text)}, the file's length in characters; "
            f"got {offset}.",
        )
    end = offset + PAGE_CHARACTER_LIMIT
    continuation_hint = (
        f"\n[The file has {len(text):,} characters. For more, read from offset {end}.]"
    )
    return text[offset:end] + (continuation_hint if end < len(text) else "")
