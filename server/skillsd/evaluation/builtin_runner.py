"""Runs the built-in agent with only the skills of one arm, and with none of the user's state."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any
lazy import asyncio

from skillsd.agent.definitions import GENERAL_PURPOSE_AGENT, AgentDefinition, parse_tool_rules
from skillsd.agent.session import AgentSession
from skillsd.agent.tools.external import (
    ExternalTool,
    ExternalToolResult,
    build_server_prefix,
    build_tool_name,
)
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.evaluation.arms import ArmWorkspace
from skillsd.evaluation.cases import SKILL_TOOL, MockTool, RunOptions
from skillsd.evaluation.mocks import find_violation, format_answer
from skillsd.evaluation.runner import RunRequest, Transcript
from skillsd.llm import config
from skillsd.llm.events import Event, Notice, TextDelta, ToolCall, ToolResult
from skillsd.permissions.approval import Answer, Question
from skillsd.runtime.conversation import Load
from skillsd.sandbox.confinement import require_sandbox
from skillsd.settings.layers import Settings
from skillsd.system import directories
from skillsd.system.json_store import write_json
from skillsd.system.paths import is_inside
from skillsd.system.processes import PROCESS_CONFINEMENT
from skillsd.version import __version__
lazy from skillsd.agent.loop import ModelPool

_UNCONFINED_TOOLS = ("create_skill", "install_skill", "remove_skill", "WebFetch", "WebSearch")
_SERVER_POLICY_FILE_NAME = "remote-settings.json"


class BuiltinRunner:
    """The `Runner` for the built-in agent. `settings` are the user's, which select the model."""

    name = "builtin"
    unsupported_options: tuple[str, ...] = ()
    requires_trust = False

    def __init__(self, settings: Settings, requested_model: str | None) -> None:
        self._settings, self._requested_model = settings, requested_model
        self._model = ""
        self._model_pool: ModelPool | None = None

    async def prepare_runs(self) -> str:
        self._model = config.choose_permitted_model(self._settings, self._requested_model)
        model_config = config.read_model_config(self._settings.config)
        host = config.resolve_connection(self._model, model_config).host
        await asyncio.to_thread(require_sandbox)
        self._model_pool = await asyncio.to_thread(lambda: ModelPool())  # a slow import
        await self._model_pool.get_model(self._model, model_config)
        return f"skillsd {__version__}, {self._model}" + (f" at {host}" if host else "")

    async def close(self) -> None:
        if self._model_pool:
            await self._model_pool.close()

    async def run_prompt(self, request: RunRequest, transcript: Transcript) -> None:
        model = self._choose_model(request.options, transcript)
        with self._isolate_task(request):
            session = AgentSession(
                ArmWorkspace(request.workspace_directory, request.arm, request.is_trusted),
                model=model,
                approver=partial(_answer_question, request),
                on_event=partial(_record_event, transcript),
                agent_definition=_create_definition(request.options),
                model_pool=self._model_pool,
            )
            session.restored_messages = list(map(json.loads, request.options.history))
            session.external_tools = {
                _build_mock_name(mock): _create_mock_tool(mock, transcript)
                for mock in request.options.mocks
            }
            session.conversation.observers.append(partial(_record_load, transcript))
            try:
                async with session:
                    transcript.answer = (await session.send_message(request.prompt)).text
            except SkillsdError as error:
                # Excluding a run that loops would hide the harm that a skill does.
                if error.code != ErrorCode.TURN_LIMIT:
                    raise
                transcript.add_notice("The agent reached its turn limit without an answer.")
            finally:
                _, transcript.loaded_skills, usage, *_ = session.build_result("")
                transcript.input_tokens = usage.input_tokens
                transcript.output_tokens = usage.output_tokens
        if session.subagent_error:
            raise session.subagent_error

    def _choose_model(self, options: RunOptions, transcript: Transcript) -> str:
        """Return the model of the case, if the user requested none and has an alias for it."""
        model_config = config.read_model_config(self._settings.config)
        model, fallback_reason = config.resolve_model_field(
            "" if self._requested_model else options.model, self._model, model_config, trusted=False
        )
        if fallback_reason:
            transcript.add_notice(fallback_reason)
        return model

    @contextmanager
    def _isolate_task(self, request: RunRequest) -> Iterator[None]:
        """Give the current task empty state directories, and sandbox the processes it starts.

        Managed policy and the user's deny and ask rules still apply.
        """
        policy_path = os.path.join(
            directories.get_claude_config_directory(), _SERVER_POLICY_FILE_NAME
        )
        settings = {
            "disableBundledSkills": True,
            "disableAllHooks": not request.is_trusted,
            "allowedMcpServers": [],
            "permissions": {
                "allow": list(map(_build_mock_name, request.options.mocks)),
                "deny": [rule.written for rule in (*self._settings.deny, *self._settings.ask)],
                # The file tools run in this process, where no sandbox limits a skill's grants.
                "blockReadsOutsideWorkingDirectories": True,
                "blockWritesOutsideWorkingDirectories": True,
                "additionalDirectories": [request.arm.root],
            },
        }
        with (
            directories.STATE_ROOT.set(request.state_directory),
            PROCESS_CONFINEMENT.set(request.confine_process),
        ):
            config_directory = directories.get_claude_config_directory()
            write_json(os.path.join(config_directory, "settings.json"), settings)
            with suppress(FileNotFoundError):
                shutil.copy(policy_path, config_directory)
            yield


def _create_definition(options: RunOptions) -> AgentDefinition:
    removed_tools = (*options.disallowed_tools, *_UNCONFINED_TOOLS)
    return GENERAL_PURPOSE_AGENT._replace(
        prompt=f"{GENERAL_PURPOSE_AGENT.prompt}\n\n{options.append_system_prompt}".strip(),
        disallowed_tools=parse_tool_rules(removed_tools, "`disallowed_tools`"),
        max_turns=options.max_turns,
    )


def _build_mock_name(mock: MockTool) -> str:
    return build_tool_name(build_server_prefix(mock.server), mock.name, ())


def _create_mock_tool(mock: MockTool, transcript: Transcript) -> ExternalTool:
    async def call_tool(arguments: dict[str, Any]) -> ExternalToolResult:
        if violation := find_violation(mock, arguments):
            transcript.mock_violation = transcript.mock_violation or violation
            return ExternalToolResult(violation, True)
        try:
            return ExternalToolResult(format_answer(mock, arguments), mock.is_error)
        except KeyError as error:
            return ExternalToolResult(f"The file {error} does not exist.", True)

    return ExternalTool(mock.name, mock.description, json.loads(mock.input_schema), call_tool)


async def _answer_question(request: RunRequest, question: Question) -> Answer:
    """Approve commands, which run in the sandbox, and file access inside the workspace.

    A hook that asks for approval is a restriction, and no user is present to lift it.
    """
    is_confined = question.kind == "command" or (
        question.kind in ("read", "write")
        and is_inside(os.path.realpath(question.subject), request.workspace_directory)
    )
    return "once" if is_confined and not question.decision.reason.startswith("a hook") else "no"


def _record_event(transcript: Transcript, event: Event) -> None:
    match event:
        case TextDelta():
            transcript.add_text(event.text)
        case Notice():
            transcript.add_notice(event.text)
        case ToolCall(name="load_skill"):
            arguments = {"skill": event.arguments.get("name")}
            arguments |= {"args": text} if (text := event.arguments.get("arguments")) else {}
            transcript.add_call(event.id, SKILL_TOOL, arguments)
        case ToolCall():
            transcript.add_call(event.id, event.name, event.arguments)
        case ToolResult():
            tool = SKILL_TOOL if event.name == "load_skill" else event.name
            transcript.add_result(event.id, tool, event.text, event.failed)


async def _record_load(transcript: Transcript, load: Load) -> None:
    if load.by == "trigger":
        transcript.add_skill_call(load.name)
