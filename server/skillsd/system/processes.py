"""Child processes with time and output limits. Each process group is killed on exit."""

import errno
import os
import re
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from queue import SimpleQueue
from typing import IO, Literal, NamedTuple
lazy import asyncio
lazy from concurrent.futures import Future

from skillsd.system.effects import require_calling_process
from skillsd.system.process_tree import ProcessTree
from skillsd.system.programs import require_bash

OUTPUT_LIMIT = 16 << 20
# How long to wait for output after a process exits. Only a descendant that left the process group
# can keep the pipe open.
_DRAIN_TIMEOUT_SECONDS = 0.5
#: Prefixes of environment variables under which every key or token is for a model.
_MODEL_PROVIDER_PATTERN = (
    r"(?:ANTHROPIC|OPENAI|AZURE_(?:OPENAI|AI|VOICELIVE)|CLAUDE_CODE|CODEX|GROQ|MISTRAL|XAI"
    r"|OPENROUTER|DEEPSEEK|COHERE|CEREBRAS|OLLAMA|VLLM|LITELLM|PERPLEXITY|SAMBANOVA|DEEPINFRA"
    r"|MOONSHOT(?:AI)?|DASHSCOPE|GOOGLE_(?:AI|GENAI|GENERATIVE_AI|GEMINI|VERTEX)|AI_GATEWAY"
    r"|HEROKU_INFERENCE|COPILOT|SKILLSD)"
)
#: Prefixes that other products share, as in GOOGLE_MAPS_API_KEY. Only `PREFIX_API_KEY` counts.
_SHARED_PREFIX_PATTERN = (
    r"(?:GOOGLE|GEMINI|GROK|CO|TOGETHER(?:_?AI)?|FIREWORKS(?:_AI)?|ALIBABA|NEBIUS|NVIDIA|OVHCLOUD"
    r"|MINIMAX|ZAI|ZHIPUAI|KIMI|VOYAGE|PAIG|LLM|CLAUDE|CRUSOE|OTARI|SARVAM|STAV"
    r"|META|TYPESAFE)"
)
#: Matches the start of `NAME=value`.
_SECRET_VARIABLE_PATTERN = (
    rf"(?:\w+_)?{_MODEL_PROVIDER_PATTERN}_(?:\w+_)?(?:KEY|TOKEN|SECRET|HEADERS|API_?KEY(?:S|_[A-Z\d]+)?)="
    rf"|(?:VITE_|NEXT_PUBLIC_)?{_SHARED_PREFIX_PATTERN}_API_KEY(?:_[A-Z\d]+)?=|AWS_BEARER_TOKEN_BEDROCK="
    # An endpoint with userinfo or a query.
    rf"|(?!SKILLSD_REGISTRY)(?:{_MODEL_PROVIDER_PATTERN}_\w*|{_SHARED_PREFIX_PATTERN}_(?:API_|BASE_)*)"
    r"(?:URL|ENDPOINT|BASE)=[^@?]*[@?]"
    # A registry with a password, in userinfo or as a parameter, or with a token as HTTP userinfo.
    r"|SKILLSD_REGISTRY(?:_DATABASE)?=\s*+(?is:(?![a-z]:[\\/](?!/))(?:[\w+]++://)?+[^:/]*+:.*@"
    r"|https?://[^/]*@|.*(?:password|token)=)"
)
# Each of these makes bash run, resolve or read something other than the command that was permitted.
_SHELL_STARTUP_PATTERN = re.compile(
    r"BASH_ENV|BASH_FUNC_.*|BASHOPTS|SHELLOPTS|CDPATH|GLOBIGNORE|RIPGREP_CONFIG_PATH"
)
_model_credential_names: set[str] = set()


class ProcessSpec(NamedTuple):
    argv: Sequence[str]
    cwd: str
    env: Mapping[str, str]
    timeout: float
    stdin: bytes = b""
    merge_stderr: bool = False
    output_limit: int = OUTPUT_LIMIT
    #: Whether `argv` already starts a sandbox, so that `PROCESS_CONFINEMENT` does not apply.
    is_sandboxed: bool = False


#: If set, converts the spec of each process that this task starts to one that runs in a sandbox.
PROCESS_CONFINEMENT: ContextVar[Callable[[ProcessSpec], ProcessSpec] | None] = ContextVar(
    "PROCESS_CONFINEMENT", default=None
)


class ProcessResult(NamedTuple):
    exit_code: int
    stdout: bytes
    stderr: bytes
    #: Why skillsd terminated the process, if it did.
    stop_reason: Literal["timeout", "output-limit", "cancelled"] | None


def register_model_credentials(names: Sequence[str]) -> None:
    """Stop child processes from inheriting the variables `names`, which a model in use reads."""
    _model_credential_names.update(names)


def build_child_environment(
    excluded_names: Sequence[str] = (), overrides: Mapping[str, str] | None = None
) -> dict[str, str]:
    """Return `os.environ` and `overrides`, less `excluded_names` and unsafe variables.

    Those are model keys, registry credentials, and variables that alter the start-up of a shell.
    """
    inherited_variables = {
        name: value for name, value in os.environ.items() if name not in _model_credential_names
    }
    return {
        name: value
        for name, value in {**inherited_variables, **(overrides or {})}.items()
        if not (
            re.match(_SECRET_VARIABLE_PATTERN, f"{name}={value}")
            or _SHELL_STARTUP_PATTERN.fullmatch(name)
        )
        and name not in excluded_names
    }


def build_bash_spec(script: str, cwd: str, env: Mapping[str, str], timeout: float) -> ProcessSpec:
    """Return a spec that runs `script` in bash, with stderr merged into stdout and empty stdin."""
    bash = require_bash()
    # The script goes through a pipe because one command-line argument is limited to 128 KiB.
    loader = 'eval "$(command -p cat)" </dev/null'
    source = script.encode(errors="surrogateescape")
    return ProcessSpec([bash, "-c", loader, "bash"], cwd, env, timeout, source, merge_stderr=True)


class Process:
    """A running child in a new process group. `stop_process` may be called from any thread."""

    def __init__(self, spec: ProcessSpec) -> None:
        if (confine_process := PROCESS_CONFINEMENT.get()) and not spec.is_sandboxed:
            spec = confine_process(spec)
        self._spec = spec
        self._stop_reason: Literal["timeout", "output-limit", "cancelled"] | None = None
        self._stdout, self._stderr = bytearray(), bytearray()
        self._tree = ProcessTree(
            list(spec.argv),
            cwd=spec.cwd,
            env=spec.env,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if spec.merge_stderr else subprocess.PIPE,
        )
        self._child = self._tree.child

    def wait_for_result(self) -> ProcessResult:
        """Wait for the process to exit or time out, kill its group, and return its result."""
        child = self._child
        timeout_timer = threading.Timer(self._spec.timeout, self.stop_process, ["timeout"])
        timeout_timer.daemon = True
        pipes = ((child.stdout, self._stdout), (child.stderr, self._stderr))
        try:
            _start_thread(timeout_timer)
            _start_daemon_thread(self._write_stdin)
            readers = [
                _start_daemon_thread(self._read_output, pipe, buffer)
                for pipe, buffer in pipes
                if pipe
            ]
            exit_code = child.wait()
        finally:
            timeout_timer.cancel()
            self._tree.kill_processes()
        for reader in readers:
            reader.join(_DRAIN_TIMEOUT_SECONDS)
        return ProcessResult(exit_code, bytes(self._stdout), bytes(self._stderr), self._stop_reason)

    def stop_process(
        self, reason: Literal["timeout", "output-limit", "cancelled"] = "cancelled"
    ) -> None:
        """Kill the process group if the process is running, and record `reason`."""
        is_running = self._child.returncode is None
        if is_running or reason == "output-limit":
            self._stop_reason = self._stop_reason or reason
        if is_running:
            self._tree.kill_processes()

    def _write_stdin(self) -> None:
        assert self._child.stdin is not None
        with suppress(OSError), self._child.stdin as pipe:
            remaining_input = memoryview(self._spec.stdin)
            while remaining_input:
                remaining_input = remaining_input[pipe.write(remaining_input) :]

    def _read_output(self, pipe: IO[bytes], buffer: bytearray) -> None:
        with pipe:
            while chunk := pipe.read(1 << 16):
                buffer += chunk
                if len(buffer) > self._spec.output_limit:
                    del buffer[self._spec.output_limit :]
                    self.stop_process("output-limit")
                    return


def _start_daemon_thread(function: Callable[..., object], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    _start_thread(thread)
    return thread


def _start_thread(thread: threading.Thread) -> None:
    """Start `thread`, or raise `OSError` if a resource limit prevents it."""
    try:
        thread.start()
    except RuntimeError, MemoryError:
        message = (
            "Cannot start a thread to supervise a command. Raise the memory or process limit "
            "(`ulimit -v`, `ulimit -u`)"
        )
        raise OSError(errno.EAGAIN, message) from None


class ProcessBatch:
    """Concurrent processes. The first result that `is_acceptable` rejects stops the others."""

    def __init__(
        self,
        specs: Sequence[ProcessSpec],
        is_acceptable: Callable[[int, ProcessResult], bool] = lambda *_: True,
    ) -> None:
        require_calling_process()
        self._is_acceptable = is_acceptable
        self._processes: list[Process] = []
        try:
            for spec in specs:
                self._processes.append(Process(spec))
        except BaseException:
            self.stop_processes()
            raise

    def wait_for_results(self) -> list[ProcessResult]:
        """Wait for all processes, and return their results in the order of the specs."""
        result_queue: SimpleQueue[tuple[int, ProcessResult | Exception]] = SimpleQueue()

        def report_result(index: int, process: Process) -> None:
            try:
                result_queue.put((index, process.wait_for_result()))
            except Exception as error:
                result_queue.put((index, error))

        results: dict[int, ProcessResult] = {}
        try:
            for index, process in enumerate(self._processes):
                _start_daemon_thread(report_result, index, process)
            for _ in self._processes:
                index, result = result_queue.get()
                if isinstance(result, Exception):
                    raise result
                results[index] = result
                if not self._is_acceptable(index, results[index]):
                    self.stop_processes()
        finally:
            self.stop_processes()
        return [result for _, result in sorted(results.items())]

    async def wait_for_results_async(self) -> list[ProcessResult]:
        """Await the result of `wait_for_results`. Cancelling the task terminates the processes."""
        # Use a dedicated thread, so that slow commands cannot exhaust the event loop's executor.
        future: Future[list[ProcessResult]] = Future()
        future.set_running_or_notify_cancel()

        def resolve_future() -> None:
            try:
                future.set_result(self.wait_for_results())
            except Exception as error:
                future.set_exception(error)

        try:
            _start_daemon_thread(resolve_future)
            return await asyncio.wrap_future(future)
        finally:
            self.stop_processes()

    def stop_processes(self) -> None:
        for process in self._processes:
            process.stop_process()


def run_process(spec: ProcessSpec) -> ProcessResult:
    return ProcessBatch([spec]).wait_for_results()[0]


async def run_process_async(spec: ProcessSpec) -> ProcessResult:
    return (await ProcessBatch([spec]).wait_for_results_async())[0]
