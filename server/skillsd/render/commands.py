"""Starts a skill's permitted commands, and converts their results to text."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from skillsd.catalog.locations import SearchPaths
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.permissions.approval import Decision
from skillsd.permissions.gate import Gate
from skillsd.permissions.shell.parser import Script
from skillsd.render.environment import build_command_environment
from skillsd.render.shell_binding import BoundCommand
from skillsd.system.files import format_byte_size
from skillsd.system.log import log_debug
from skillsd.system.processes import (
    OUTPUT_LIMIT,
    ProcessBatch,
    ProcessResult,
    ProcessSpec,
    build_bash_spec,
)
lazy from skillsd.render.git_pipeline import protect_git_output
lazy from skillsd.system.temporary import create_output_file

TIMEOUT_SECONDS = 120.0
INLINE_CHARACTER_LIMIT = 30_000
_PREVIEW_CHARACTERS = 2000


class PlannedCommand(NamedTuple):
    """A skill's command with its line number and permission decision."""

    line: int
    bound_command: BoundCommand
    decision: Decision

    def is_successful_result(self, process_result: ProcessResult) -> bool:
        return (
            process_result.stop_reason is None
            and self.bound_command.script.is_success_exit_code(process_result.exit_code)
        )


class Shell(NamedTuple):
    """Runs permitted scripts in the start directory, for a skill or for the `Bash` tool."""

    #: Decides which files git's output may show.
    gate: Gate
    search_paths: SearchPaths

    def create_process_spec(
        self, script: Script, variables: Mapping[str, str], timeout: float, prelude: str = ""
    ) -> ProcessSpec:
        """Return the `ProcessSpec` that runs `script` with `variables` in its environment.

        `prelude` is source that runs before `script`. Pass the result to `read_output`.
        """
        source, start_directory = script.source, self.gate.project.start
        environment = build_command_environment(self.search_paths, applies_sandbox_policy=True)
        environment |= {**variables, "PWD": start_directory}
        if "git" in source and ("diff" in source or "|" in source):
            source, filter_variables = protect_git_output(script, self.gate, self.search_paths)
            environment |= filter_variables
        return build_bash_spec(prelude + source, start_directory, environment, timeout)

    def read_output(self, script: Script, process_result: ProcessResult) -> str:
        """Return the stdout of `script`, without restricted files or surrounding blank lines."""
        text = self.gate.filter_output(script, process_result.stdout.decode(errors="replace"))
        return re.sub(r"\A(?:[^\S\n]*+\n)++", "", text).rstrip()


def start_commands(
    shell: Shell, commands: Sequence[PlannedCommand], variables: dict[str, str]
) -> ProcessBatch:
    """Start `commands` concurrently. The first failure cancels the others."""
    specs = []
    for _, bound_command, _ in commands:
        prelude = bound_command.source.removesuffix(bound_command.script.source)
        specs.append(
            shell.create_process_spec(bound_command.script, variables, TIMEOUT_SECONDS, prelude)
        )
    if data_directory := variables.get("CLAUDE_PLUGIN_DATA"):
        os.makedirs(data_directory, exist_ok=True)
    return ProcessBatch(
        specs, lambda index, process_result: commands[index].is_successful_result(process_result)
    )


def collect_outputs(
    shell: Shell,
    commands: Sequence[PlannedCommand],
    process_results: Sequence[ProcessResult],
    path: str,
    output_files: list[str],
) -> list[str]:
    """Return the output of each of `commands`, or raise `command-failed` if any failed.

    `path` is the skill's file. Files that store long output are appended to `output_files`.
    """
    results = [
        (command, process_result, shell.read_output(command.bound_command.script, process_result))
        for command, process_result in zip(commands, process_results, strict=True)
    ]
    for (line, _, _), process_result, _ in results:
        log_debug(
            "command.exited",
            path=path,
            line=line,
            exit_code=process_result.exit_code,
            stopped=process_result.stop_reason,
        )
    if failures := [result for result in results if not result[0].is_successful_result(result[1])]:
        # Report the original failure, not a command that was cancelled because of it.
        raise _create_command_error(
            *min(failures, key=lambda result: result[1].stop_reason == "cancelled"), path
        )
    return [spill_long_output(text, output_files) for _, _, text in results]


def spill_long_output(text: str, output_files: list[str]) -> str:
    """Return `text`, or a preview and a file path if it exceeds `INLINE_CHARACTER_LIMIT`.

    The file is private to the user, and its path is appended to `output_files`.
    """
    if len(text) <= INLINE_CHARACTER_LIMIT:
        return text
    descriptor, path = create_output_file()
    with open(descriptor, "w", encoding="utf-8", newline="") as file:
        file.write(text)
    output_files.append(path)
    return f"{text[:_PREVIEW_CHARACTERS]}\n[{len(text):,} characters in total, saved to {path} ]"


def _create_command_error(
    command: PlannedCommand, process_result: ProcessResult, output: str, path: str
) -> SkillsdError:
    cause = {
        "timeout": f"exceeded the timeout of {TIMEOUT_SECONDS:g} s",
        "output-limit": f"exceeded the output limit of {format_byte_size(OUTPUT_LIMIT)}",
        "cancelled": "was cancelled",
        None: f"failed with exit code {process_result.exit_code}",
    }[process_result.stop_reason]
    message = f"{path}:{command.line}: `{command.bound_command.display_text}` {cause}."
    return SkillsdError(
        ErrorCode.COMMAND_FAILED, f"{message}\n{output[-_PREVIEW_CHARACTERS:]}".rstrip()
    )
