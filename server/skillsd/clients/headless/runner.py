"""The evaluation runner that starts an installed client for each run."""

import hashlib
import json
import os
import re
from contextlib import suppress

from skillsd.api.evaluation import RunRequest, Transcript
from skillsd.clients.headless.adapter import HeadlessAdapter
from skillsd.clients.headless.claude_code import ClaudeCodeAdapter
from skillsd.clients.headless.codex import CodexAdapter
from skillsd.clients.headless.copilot import CopilotAdapter
from skillsd.clients.headless.gemini import GeminiAdapter
from skillsd.clients.headless.opencode import OpenCodeAdapter
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.system.directories import get_home_directory
from skillsd.system.processes import ProcessResult, ProcessSpec, run_process_async
from skillsd.system.programs import find_program
from skillsd.system.text import collapse_to_line

ADAPTERS: dict[str, type[HeadlessAdapter]] = {
    "claude-code": ClaudeCodeAdapter,
    "codex": CodexAdapter,
    "gemini": GeminiAdapter,
    "copilot": CopilotAdapter,
    "opencode": OpenCodeAdapter,
}
_VERSION_TIMEOUT_SECONDS = 120
_OUTPUT_LIMIT = 64 << 20
#: Variables that select a client's model or endpoint.
_MODEL_VARIABLE_PATTERN = re.compile(r"(?!SKILLSD_)\w+_(MODEL|BASE_URL)|CLAUDE_CODE_USE_\w+")


class ClientRunner:
    """The `Runner` for the client `name`. `model` is in the client's spelling."""

    requires_trust = True

    def __init__(self, name: str, model: str | None = None) -> None:
        self.name, self._model, self._adapter_type = name, model, ADAPTERS[name]
        self.unsupported_options = self._adapter_type.unsupported_options
        self._program_path = ""

    async def prepare_runs(self) -> str:
        program = self._adapter_type.program
        if (path := find_program(program)) is None:
            message = f"`--runner {self.name}` requires `{program}` on PATH. Install the client."
            raise SkillsdError(ErrorCode.NOT_FOUND, message)
        self._program_path = path
        result = await run_process_async(
            ProcessSpec(
                [path, "--version"], get_home_directory(), os.environ, _VERSION_TIMEOUT_SECONDS
            )
        )
        if result.exit_code:
            raise self._make_run_error(result, "")
        version = re.search(rb"\d+(\.\d+)+", result.stdout)
        variables = sorted(
            item for item in os.environ.items() if _MODEL_VARIABLE_PATTERN.fullmatch(item[0])
        )
        digest = hashlib.sha256(ascii((self._adapter_type.read_user_config(), variables)).encode())
        return (
            f"{self.name} {version[0].decode() if version else '(unknown version)'}, "
            f"{self._model or 'default model'}, configuration {digest.hexdigest()[:8]}"
        )

    async def close(self) -> None:
        pass

    async def run_prompt(self, request: RunRequest, transcript: Transcript) -> None:
        # A case names its model as Claude Code does.
        case_model = request.options.model if self._adapter_type is ClaudeCodeAdapter else ""
        options = request.options._replace(model=self._model or case_model)
        adapter = self._adapter_type(request._replace(options=options), transcript)
        argv, directory = [self._program_path, *adapter.prepare_run()], request.workspace_directory
        prompt = request.prompt
        if (match := re.match(r"\s*/(\S+)\s*", prompt)) and match[1] in request.arm.skill_names:
            prompt = adapter.format_invocation(
                request.arm.skill_names[match[1]], prompt[match.end() :]
            )
        environment = {**os.environ, **options.env, **adapter.variables, "PWD": directory}
        environment["SKILLSD_AGENT"] = "1"  # disables a `skillsd hook` in managed settings
        # It expires before the caller's timeout, so that the output so far is recorded.
        timeout = options.timeout_seconds * 0.99
        result = await run_process_async(
            ProcessSpec(
                argv, directory, environment, timeout, prompt.encode(), False, _OUTPUT_LIMIT
            )
        )
        for line in result.stdout.split(b"\n"):
            event = None
            with suppress(ValueError, RecursionError):  # a client may also print plain text
                event = json.loads(line)
            if isinstance(event, dict):
                adapter.handle_event(event)
        adapter.read_output_files()
        if result.stop_reason == "timeout":
            raise TimeoutError
        if result.stop_reason or adapter.error_message or not adapter.is_finished:
            raise self._make_run_error(result, adapter.error_message)
        messages = [step.text for step in transcript.steps[-1:] if step.kind == "message"]
        transcript.answer = "".join(messages)

    def _make_run_error(self, result: ProcessResult, reported_message: str) -> SkillsdError:
        cause = result.stop_reason or f"exit code {result.exit_code}"
        detail = reported_message or result.stderr[-400:].decode(errors="replace")
        message = f"{self.name} failed ({cause}): {collapse_to_line(detail, 400)}"
        return SkillsdError(ErrorCode.MODEL_FAILED, message)
