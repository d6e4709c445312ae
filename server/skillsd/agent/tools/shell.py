"""The `Bash` tool."""

import os
from collections.abc import Callable

from skillsd.agent.tools.base import PreparedToolCall, create_tool
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.permissions.approval import Decision
from skillsd.permissions.gate import Gate
from skillsd.render.hooks.events import ToolOutput
from skillsd.runtime.conversation import Conversation
from skillsd.runtime.tool_definitions import Parameter, ToolDefinition
from skillsd.system.files import format_byte_size
from skillsd.system.paths import is_inside
from skillsd.system.processes import OUTPUT_LIMIT, run_process_async
lazy from skillsd.permissions.shell.parser import Script
lazy from skillsd.render.commands import Shell, spill_long_output

_DEFAULT_TIMEOUT_MS = 120_000
_MAX_TIMEOUT_MS = 600_000
_MAX_PATH_CANDIDATES = 100

BASH_TOOL = ToolDefinition(
    "Bash",
    "Run a bash command in the working directory, with no input. Each call is a new shell, and "
    "its remaining processes are terminated. Prefer Read, Glob, Grep and Edit for files.",
    (
        Parameter("command", "The command."),
        Parameter(
            "timeout",
            f"In ms; {_DEFAULT_TIMEOUT_MS} by default, {_MAX_TIMEOUT_MS} at most.",
            int,
            False,
        ),
        Parameter("description", "A short summary of the command's purpose.", required=False),
    ),
)


class ShellTool:
    """The `Bash` tool. The shell source from `get_prelude` runs before each command."""

    def __init__(self, conversation: Conversation, get_prelude: Callable[[], str]) -> None:
        self._conversation, self._get_prelude = conversation, get_prelude
        self.tool = create_tool(BASH_TOOL, self._prepare_bash_call)

    def _prepare_bash_call(
        self, gate: Gate, command: str, timeout: int = 0, description: str = ""
    ) -> PreparedToolCall:
        if "\0" in command:  # bash would drop it and run a command other than the checked one
            raise SkillsdError(
                ErrorCode.INVALID_ARGUMENT,
                f"`command` contains a NUL character at index {command.index('\0')}. Remove it.",
            )
        script, start_directory = Script(command), gate.project.start
        timeout_seconds = (
            min(timeout if timeout > 0 else _DEFAULT_TIMEOUT_MS, _MAX_TIMEOUT_MS) / 1000
        )

        async def execute_call() -> ToolOutput:
            shell = Shell(gate, self._conversation.get_snapshot().catalog.search_paths)
            variables = {"CLAUDE_PROJECT_DIR": start_directory}
            process_spec = shell.create_process_spec(
                script, variables, timeout_seconds, self._get_prelude()
            )
            result = await run_process_async(process_spec)
            text = spill_long_output(
                shell.read_output(script, result), self._conversation.output_files
            )
            if result.stop_reason:
                output_limit = f"the output limit of {format_byte_size(OUTPUT_LIMIT)}"
                limit = (
                    f"its `timeout` of {timeout_seconds:g} s"
                    if result.stop_reason == "timeout"
                    else output_limit
                )
                raise SkillsdError(
                    ErrorCode.COMMAND_FAILED,
                    f"The Bash command exceeded {limit} and was terminated.\n{text}",
                )
            if not script.is_success_exit_code(result.exit_code):
                message = f"The Bash command failed with exit code {result.exit_code}.\n{text}"
                return ToolOutput(message, True, result.exit_code)
            return ToolOutput(text or "[No output.]", False, result.exit_code)

        shell_words = [
            *script.input_redirections,
            *script.output_redirections,
            *(word for simple_command in script.commands for word in simple_command.words),
        ]
        paths = (
            os.path.normpath(os.path.join(start_directory, word.text))
            for word in shell_words[:_MAX_PATH_CANDIDATES]
        )
        touched_files = tuple(path for path in paths if is_inside(path, gate.project.root))

        def check_permission(current_gate: Gate) -> Decision:
            return current_gate.command(script, command)

        return PreparedToolCall(
            command, "execute", "command", command, check_permission, execute_call, touched_files
        )
