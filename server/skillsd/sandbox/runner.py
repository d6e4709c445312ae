"""Runs one of a skill's scripts in the sandbox."""

import os
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from skillsd.catalog.hidden_files import ENTRY_LIMIT as HIDDEN_SCAN_ENTRY_LIMIT
from skillsd.catalog.skill import Skill
from skillsd.catalog.skill_files import list_bundled_files, resolve_bundled_path
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.permissions.approval import (
    UNTRUSTED_DECISION,
    Answer,
    Approver,
    Question,
    require_approval,
    resolve_decision,
)
from skillsd.permissions.gate import Gate
from skillsd.permissions.steps import Steps, run_steps, run_steps_async
from skillsd.sandbox.confinement import SYSTEM_PATH, build_sandbox_command, require_sandbox
from skillsd.sandbox.file_transfer import (
    SIZE_LIMIT,
    FileTransfer,
    copy_skill_for_bash,
    is_windows_text,
)
from skillsd.sandbox.interpreters import Interpreter, find_interpreter
from skillsd.sandbox.mounts import SandboxMounts
from skillsd.sandbox.resource_monitor import ResourceMonitor
from skillsd.sandbox.script_support import find_module_name, iter_failure_hints, select_interpreter
from skillsd.system.files import format_byte_size
from skillsd.system.log import log_debug
from skillsd.system.paths import is_inside
from skillsd.system.processes import ProcessBatch, ProcessResult, ProcessSpec
from skillsd.system.temporary import create_scratch_directory
lazy from skillsd.permissions.readable_files import ENTRY_LIMIT, ReadableFileWalk

OUTPUT_LIMIT = 1 << 20
_ARGUMENTS_LIMIT = 100 << 10
_SKILL_FILE_LIMIT = 2000


class ScriptsConfig(NamedTuple):
    """The `[scripts]` table of the user's configuration. A project's table is never read."""

    timeout: float = 60.0
    memory_mib: int = 2048
    python: str = ""
    node: str = ""


class ScriptResult(NamedTuple):
    """The exit code, output and output files of a script."""

    exit_code: int
    stdout: str
    stderr: str
    #: The files that it wrote, as absolute paths in `output_directory`.
    output_files: list[str]
    #: Messages about denied inputs, modified inputs, omitted outputs and the cause of a failure.
    notes: list[str]
    output_directory: str = ""

    def to_json(self) -> dict[str, Any]:
        """Return the JSON-serializable fields, without `output_directory`."""
        return {
            "exit_code": self.exit_code,
            "stdout": self.stdout,
            "stderr": self.stderr,
            "output_files": self.output_files,
            "notes": self.notes,
        }


async def run_script(
    gate: Gate,
    skill: Skill,
    script: str,
    args: Sequence[str] = (),
    *,
    inputs: Sequence[str] = (),
    approver: Approver | None = None,
) -> ScriptResult:
    """Run the file `script` of `skill` in the sandbox with `args`, and return its result.

    An argument that names a file or directory is an input, if `gate` allows reading it.
    `inputs` are paths that the user supplied; a model must never choose them.
    """
    return await run_steps_async(
        _ScriptLauncher(gate, skill, script, args).run_script(inputs), approver
    )


def run_script_blocking(
    gate: Gate,
    skill: Skill,
    script: str,
    args: Sequence[str] = (),
    *,
    inputs: Sequence[str] = (),
    ask: Callable[[Question], Answer] | None = None,
) -> ScriptResult:
    """Run a script like `run_script`, but synchronously, passing each question to `ask`."""
    return run_steps(_ScriptLauncher(gate, skill, script, args).run_script(inputs), ask)


class _ScriptLauncher:
    """The launcher that validates, stages and runs one invocation of a script."""

    def __init__(self, gate: Gate, skill: Skill, script: str, args: Sequence[str]) -> None:
        self._gate, self._skill, self._args = gate, skill, list(args)
        self._start_directory = gate.project.start
        self._config = gate.settings.config.get_section("scripts", ScriptsConfig)
        if not (0 < self._config.timeout <= 86_400 and self._config.memory_mib > 0):
            message = (
                "`scripts.timeout` must be greater than 0 and at most 86400 seconds, and "
                "`scripts.memory_mib` must be greater than 0; "
                f"got timeout = {self._config.timeout} and memory_mib = {self._config.memory_mib}."
            )
            raise SkillsdError(
                ErrorCode.INVALID_SETTINGS, f"{gate.settings.config.user.path}: {message}"
            )
        for index, argument in enumerate(args):
            if "\0" in argument:
                message = f"`args[{index}]` of `{script}` contains a NUL character. Remove it."
                raise SkillsdError(ErrorCode.INVALID_ARGUMENT, message)
        byte_count = sum(len(argument.encode(errors="replace")) + 8 for argument in args)
        if byte_count > _ARGUMENTS_LIMIT:
            message = (
                f"The arguments of `{script}` exceed the limit of 100 KiB; "
                f"got {byte_count:,} bytes. Pass a file path instead."
            )
            raise SkillsdError(ErrorCode.LIMIT_EXCEEDED, message)
        self._skill_directory = os.path.realpath(skill.directory)
        self._script_path = resolve_bundled_path(skill, script)
        self._relative_script_path = os.path.relpath(self._script_path, self._skill_directory)
        self._program = select_interpreter(self._script_path, script)
        self._python_path = "python3"
        self._notes: list[str] = []
        #: Maps each input's absolute path to its raw forms in the arguments.
        self._inputs: dict[str, list[str]] = {}

    def run_script(self, inputs: Sequence[str]) -> Steps[ScriptResult]:
        """Request approval for the script and its `inputs`, then run it."""
        question = self._create_run_question()
        # A missing input is reported before the user is prompted, but not before a denial.
        input_questions = [] if question.decision.verdict == "deny" else self._find_inputs(inputs)
        yield from require_approval(question, lambda: self._gate.settings)
        for question in input_questions:
            decision = yield from resolve_decision(question, lambda: self._gate.settings)
            if decision.verdict != "allow":
                del self._inputs[question.subject]
                self._notes.append(
                    f"The script `{self._relative_script_path}` cannot read {question.subject}: "
                    f"{decision.reason}."
                )
        with self._start_process() as (batch, transfer, monitor):
            [process_result] = yield batch
            log_debug(
                "script.exited",
                path=self._script_path,
                exit_code=process_result.exit_code,
                stopped=process_result.stop_reason,
            )
            return self._create_result(process_result, transfer, monitor)

    def _create_run_question(self) -> Question:
        specifier = f"{self._skill.name} {self._relative_script_path}"
        requires_rule = bool(self._gate.settings.problems)
        decision = self._gate.tool("run_skill_script", specifier, requires_rule=requires_rule)
        if not self._skill.trusted:
            decision = UNTRUSTED_DECISION
        subject = shlex.join([self._script_path, *self._args])
        return Question("command", subject, f"/{self._skill.name}", decision)

    def _find_inputs(self, explicit_inputs: Sequence[str]) -> list[Question]:
        """Record the inputs, and return a question for each that requires approval."""
        questions = []
        values = (
            argument.partition("=")[2] if argument.startswith("-") else argument
            for argument in self._args
        )
        for raw_path in dict.fromkeys([*explicit_inputs, *values]):
            path = os.path.normpath(os.path.join(self._start_directory, raw_path))
            if raw_path in explicit_inputs and not os.path.exists(path):
                message = (
                    f"The input {raw_path} of `{self._relative_script_path}` does not exist. "
                    "Pass an existing file or directory."
                )
                raise SkillsdError(ErrorCode.NOT_FOUND, message)
            if not raw_path.strip("/") or not (os.path.isfile(path) or os.path.isdir(path)):
                continue
            if path in self._inputs:
                self._inputs[path].append(raw_path)
                continue
            decision = self._gate.read(path, ask_if_ignored=True)
            if decision.verdict == "deny":
                self._notes.append(
                    f"The script `{self._relative_script_path}` cannot read {path}: "
                    f"{decision.reason}."
                )
                continue
            self._inputs[path] = [raw_path]
            if decision.verdict == "ask" and raw_path not in explicit_inputs:
                questions.append(Question("read", path, f"/{self._skill.name}", decision))
        return questions

    @contextmanager
    def _start_process(self) -> Iterator[tuple[ProcessBatch, FileTransfer, ResourceMonitor]]:
        """Stage the inputs and start the sandboxed script. Stop it and clean up on exit."""
        with create_scratch_directory() as scratch_directory:
            (
                working_directory,
                temporary_directory,
                launcher_directory,
                copies_directory,
                report_path,
            ) = (
                os.path.join(os.path.realpath(scratch_directory), name)
                for name in ("work", "tmp", "bin", "inputs", "report")
            )
            for directory in (working_directory, temporary_directory, launcher_directory):
                os.mkdir(directory)
            transfer, masked_paths = FileTransfer(working_directory), self._list_masked_paths()
            read_only_paths, filtered_copies = self._stage_inputs(
                transfer, working_directory, copies_directory
            )
            read_only_paths |= {
                self._skill.directory: self._skill_directory,
                self._skill_directory: self._skill_directory,
            }
            skill_directory = self._skill_directory
            if self._program == "bash" and is_windows_text(self._script_path):
                skill_directory = os.path.join(os.path.realpath(scratch_directory), "skill")
                copy_skill_for_bash(
                    self._skill_directory,
                    self._relative_script_path,
                    list_bundled_files(self._skill, _SKILL_FILE_LIMIT),
                    skill_directory,
                    masked_paths,
                )
                read_only_paths[skill_directory] = skill_directory
            if plugin := self._skill.location.plugin:
                read_only_paths[plugin.root] = plugin.root
            interpreters = self._find_interpreters()
            for name, interpreter in interpreters.items():
                read_only_paths |= {path: path for path in interpreter.required_paths}
                _write_launcher(os.path.join(launcher_directory, name), interpreter.path)
            symlinks = {
                interpreter.path: interpreter.real_path
                for interpreter in interpreters.values()
                if interpreter.path != interpreter.real_path
            }
            mounts = SandboxMounts(
                working_directory,
                temporary_directory,
                read_only_paths | {launcher_directory: launcher_directory},
                symlinks,
                filtered_copies,
                masked_paths,
            )
            environment = self._build_environment(
                skill_directory, launcher_directory, temporary_directory
            )
            script_path = f"{skill_directory}/{self._relative_script_path}"
            command = [interpreters[self._program].path, script_path]
            if module_name := find_module_name(self._script_path, self._relative_script_path):
                command[1:] = ["-m", module_name]
                environment["PYTHONPATH"] = f"{skill_directory}:{os.path.dirname(script_path)}"
                environment["PYTHONSAFEPATH"] = "1"  # an input must not shadow a module
            argv = build_sandbox_command(
                mounts, [*self._build_ulimit_prefix(), *command, *self._args], report_path
            )
            spec = ProcessSpec(
                argv,
                working_directory,
                environment,
                self._config.timeout,
                output_limit=OUTPUT_LIMIT,
                is_sandboxed=True,
            )
            monitor, batch = (
                ResourceMonitor(scratch_directory, report_path, self._config.memory_mib << 20),
                ProcessBatch([spec]),
            )
            with monitor.enforce_limits(batch.stop_processes):
                yield batch, transfer, monitor

    def _list_masked_paths(self) -> list[str]:
        """Return the paths in the skill and its plugin that a model's script must not read."""
        hidden_files, plugin = self._gate.hidden_files, self._skill.location.plugin
        roots = [self._skill_directory, *([plugin.root] if plugin else [])]
        hidden_paths = (
            {path for root in roots for path in hidden_files.iter_hidden_paths(root)}
            if hidden_files
            else set()
        )
        if None in hidden_paths:
            message = (
                f"{roots[-1]} exceeds the limit of {HIDDEN_SCAN_ENTRY_LIMIT:,} entries "
                "for the hidden skill check. Remove unused files from that directory."
            )
            raise SkillsdError(ErrorCode.LIMIT_EXCEEDED, message)
        paths = (path for path in hidden_paths if path and not os.path.islink(path))
        return sorted(path for path in paths if not is_inside(self._skill_directory, path))

    def _stage_inputs(
        self, transfer: FileTransfer, working_directory: str, copies_directory: str
    ) -> tuple[dict[str, str], dict[str, str]]:
        """Stage the inputs, and return the sandbox's `read_only_paths` and `filtered_copies`.

        A relative input is copied into `working_directory`. An absolute input keeps its path.
        """
        read_only_paths, filtered_copies = {}, {}
        for path, raw_paths in self._inputs.items():
            for raw_path in raw_paths:
                target = os.path.normpath(os.path.join(working_directory, raw_path))
                if not os.path.isabs(raw_path) and is_inside(target, working_directory):
                    self._copy_input(transfer, path, target)
                    continue
                if not os.path.isabs(raw_path):
                    self._args = [
                        _replace_path_argument(argument, raw_path, path) for argument in self._args
                    ]
                if os.path.isfile(path):
                    read_only_paths[path] = path
                elif not is_inside(path, self._skill.directory):
                    filtered_copies[path] = copies_directory + path
                    self._copy_input(transfer, path, filtered_copies[path])
        return read_only_paths, filtered_copies

    def _copy_input(self, transfer: FileTransfer, path: str, target: str) -> None:
        """Copy the file `path`, or the readable files of the directory `path`, to `target`."""
        if os.path.isfile(path):
            transfer.copy_inputs([(path, target)])
            return
        os.makedirs(target, exist_ok=True)
        walk = ReadableFileWalk(self._gate, path)
        transfer.copy_inputs((file, target + file[len(path) :]) for file in walk.iter_files())
        if walk.truncated:
            message = (
                f"The input {path} exceeds the limit of {ENTRY_LIMIT:,} entries. "
                "Pass a subdirectory."
            )
            raise SkillsdError(ErrorCode.LIMIT_EXCEEDED, message)

    def _find_interpreters(self) -> dict[str, Interpreter]:
        """Return every installed interpreter by name, since one script often calls another."""
        configured_paths = {"python3": self._config.python, "node": self._config.node, "bash": ""}
        interpreters = {
            name: find_interpreter(name, path) for name, path in configured_paths.items()
        }
        if interpreters[self._program] is None:
            required_program = configured_paths[self._program] or self._program
            message = (
                f"`{self._relative_script_path}` requires the interpreter `{required_program}`, "
                "which was not found. Install it, or set its path under [scripts] in config.toml."
            )
            raise SkillsdError(ErrorCode.COMMAND_FAILED, message)
        python = interpreters["python"] = interpreters["python3"]
        self._python_path = python.path if python else self._python_path
        return {name: interpreter for name, interpreter in interpreters.items() if interpreter}

    def _build_ulimit_prefix(self) -> list[str]:
        """Return the argv prefix that applies the core, file size and memory limits."""
        # Limit the data segment, not the address space: node reserves gigabytes that it never uses.
        memory_command = (
            f"ulimit -d {self._config.memory_mib << 10}; " if sys.platform == "linux" else ""
        )
        limit_commands = f"ulimit -c 0; ulimit -f {SIZE_LIMIT // 512}; {memory_command}"
        return ["/bin/sh", "-c", limit_commands + '"$@"; exit', "sh"]

    def _build_environment(
        self, skill_directory: str, launcher_directory: str, temporary_directory: str
    ) -> dict[str, str]:
        temporary_directory = "/tmp" if sys.platform == "linux" else temporary_directory
        plugin = self._skill.location.plugin
        return {
            "PATH": f"{launcher_directory}:{SYSTEM_PATH}",
            "HOME": temporary_directory,
            "TMPDIR": temporary_directory,
            "LANG": "C.UTF-8",
            "PYTHONDONTWRITEBYTECODE": "1",
            "CLAUDE_SKILL_DIR": skill_directory,
        } | ({"CLAUDE_PLUGIN_ROOT": plugin.root} if plugin else {})

    def _create_result(
        self, process_result: ProcessResult, transfer: FileTransfer, monitor: ResourceMonitor
    ) -> ScriptResult:
        stdout, stderr = (
            output.decode(errors="replace")
            for output in (process_result.stdout, process_result.stderr)
        )
        if process_result.stop_reason:
            limit = (
                monitor.exceeded_limit
                or f"{format_byte_size(OUTPUT_LIMIT)} of output. Write large output to a file"
            )
            if process_result.stop_reason == "timeout":
                limit = (
                    f"{self._config.timeout:g} s. "
                    "Increase `scripts.timeout` in the user's config.toml"
                )
            message = f"`{self._relative_script_path}` exceeded the limit of {limit}."
            raise SkillsdError(
                ErrorCode.LIMIT_EXCEEDED, f"{message}\n{(stdout + stderr)[-1000:]}".rstrip()
            )
        if process_result.exit_code and stderr.startswith(("bwrap: ", "sandbox-exec: ")):
            require_sandbox()
        if process_result.exit_code:
            self._notes[:0] = iter_failure_hints(stderr[-4000:], self._python_path)
        output_directory, output_files = transfer.copy_outputs(self._notes)
        return ScriptResult(
            process_result.exit_code,
            stdout,
            stderr,
            output_files,
            self._notes[:20],
            output_directory,
        )


def _replace_path_argument(argument: str, raw_path: str, path: str) -> str:
    """Return `argument` with `path` in place of `raw_path`, as the operand or the option value."""
    option, _, value = argument.partition("=")
    if argument.startswith("-") and value == raw_path:
        return f"{option}={path}"
    return path if argument == raw_path else argument


def _write_launcher(path: str, program: str) -> None:
    """Write an executable shell script at `path` that runs `program`."""
    # Not a link: Python finds its virtual environment from the path that it was started by.
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o700), "wb") as file:
        file.write(os.fsencode(f'#!/bin/sh\nexec {shlex.quote(program)} "$@"\n'))
