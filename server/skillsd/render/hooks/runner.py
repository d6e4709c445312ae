"""Runs the hooks that an event triggers, and combines their results."""

import json
import os
import re
from collections.abc import Generator, Mapping, Sequence
from typing import Any, NamedTuple

from skillsd.catalog.locations import SearchPaths
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.permissions.approval import Decision
from skillsd.render.environment import build_command_environment
from skillsd.render.hooks.events import HookEvent
from skillsd.render.hooks.portable import build_portable_input, parse_portable_output
from skillsd.render.hooks.sources import Hook
from skillsd.render.hooks.tool_responses import extract_response_text
from skillsd.system.log import log_debug
from skillsd.system.processes import (
    ProcessBatch,
    ProcessResult,
    ProcessSpec,
)
from skillsd.system.programs import require_bash
from skillsd.system.text import collapse_to_line

_PLAIN_CONTEXT_EVENTS = ("SessionStart", "UserPromptSubmit")
_TEXT_LIMIT = 10_000
_OUTPUT_LIMIT = 1 << 20
_CONCURRENCY_LIMIT = 256
#: In ascending strictness.
_DECISIONS = ("", "allow", "ask", "deny")
_DECISION_ALIASES = {"block": "deny", "approve": "allow", "defer": "ask"}
_MISSING_PROGRAM_PATTERN = re.compile(r"(?:: command|: \d+: \S+:) not found$", re.M)


class HookResult(NamedTuple):
    """The combined result of the hooks that ran, with the strictest decision."""

    #: One of `_DECISIONS`. A block is `deny`.
    decision: str = ""
    reason: str = ""
    #: Text for the model.
    context: tuple[str, ...] = ()
    #: Text for the user.
    notices: tuple[str, ...] = ()
    #: Replacement arguments for the tool call.
    arguments: dict[str, Any] | None = None
    #: Set if a hook returned `continue: false`.
    stop_reason: str = ""
    #: The hooks that exited with code 0.
    successful_hooks: tuple[Hook, ...] = ()
    #: The first hook that denied the event. None for a failure, whose `reason` names the hook.
    blocking_hook: Hook | None = None
    #: Replacement text for the tool's output.
    output_text: str | None = None

    def raise_if_denied(self) -> None:
        """Raise `permission-denied` if a hook blocked the operation."""
        if self.decision != "deny":
            return
        message = self.reason
        if hook := self.blocking_hook:
            message = f"A {hook.definition.event} hook of {hook.owner} blocked the event: {message}"
        raise SkillsdError(ErrorCode.PERMISSION_DENIED, message)

    def restrict_decision(self, decision: Decision) -> Decision:
        """Return the gate's `decision`, changed to ask if a hook requires approval."""
        if self.decision != "ask" or decision.verdict == "deny":
            return decision
        return Decision("ask", f"a hook requires approval: {self.reason}".removesuffix(": "))

    def reject_rewrite(self) -> HookResult:
        """Return the result for a caller that cannot apply `arguments` or an approval."""
        if self.arguments is None or self.decision == "deny":
            return self
        return self._replace(
            decision="ask",
            reason="the hook returned `updatedInput`, which this call does not support",
        )


def run_hooks(
    hooks: Sequence[Hook],
    event: HookEvent,
    session_fields: Mapping[str, str],
    search_paths: SearchPaths,
) -> Generator[ProcessBatch, Any, HookResult]:
    """Run `hooks` on `event`, and return their combined result.

    The generator yields each process batch, and must be sent its results. Portable hooks run after
    the others, because they must see a tool's input and output as those have changed them.
    """
    # `skillsd hook` exits at once on this variable, also when a script starts it.
    environment = build_command_environment(search_paths) | {"SKILLSD_AGENT": "1"}
    result = HookResult()
    if native_hooks := [hook for hook in hooks if not hook.is_portable]:
        fields = {"transcript_path": "", "permission_mode": "default", **session_fields}
        fields |= {"hook_event_name": event.name, **event.fields}
        result = yield from _run_batch(native_hooks, fields, environment | dict(event.variables))
    if portable_hooks := [hook for hook in hooks if hook.is_portable]:
        if event.output and result.output_text is not None:
            event = event._replace(output=event.output._replace(text=result.output_text))
        elif result.arguments and event.name == "PreToolUse":
            event = event._replace(fields={**event.fields, "tool_input": result.arguments})
        fields = build_portable_input(event, session_fields)
        portable_result = yield from _run_batch(portable_hooks, fields, environment)
        result = _combine_results([result, portable_result])
    return result


def _run_batch(
    hooks: Sequence[Hook], input_fields: Mapping[str, Any], environment: dict[str, str]
) -> Generator[ProcessBatch, Any, HookResult]:
    """Run `hooks`, which share one event, concurrently with `input_fields` as JSON on stdin."""
    event_name = hooks[0].definition.event
    results, runnable_hooks = list[HookResult](), list[Hook]()
    for hook in hooks:
        reason, is_guard = hook.unavailable_reason, hook.definition.is_guard
        if not reason and is_guard:
            reason = hook.find_script_defect()
        if not reason:
            runnable_hooks.append(hook)
            continue
        log_debug("hook.skipped", event=event_name, path=hook.path)
        if is_guard or hook.definition.on_failure == "block":
            results.append(_create_failure_result(hook, f"is not run: {reason}"))
    if runnable_hooks:
        try:
            batch = _start_hooks(runnable_hooks, json.dumps(input_fields).encode(), environment)
        except (OSError, ValueError, SkillsdError) as error:
            log_debug("hook.start_failed", event=event_name, error=type(error).__name__)
            results += [
                _create_failure_result(hook, f"cannot start: {error}") for hook in runnable_hooks
            ]
        else:
            results += map(_parse_process_result, runnable_hooks, (yield batch), strict=True)
    return _combine_results(results)


def _start_hooks(
    hooks: Sequence[Hook], event_json: bytes, base_environment: dict[str, str]
) -> ProcessBatch:
    if len(hooks) > _CONCURRENCY_LIMIT:
        raise SkillsdError(
            ErrorCode.LIMIT_EXCEEDED,
            f"{len(hooks):,} hooks match the {hooks[0].definition.event} event, which exceeds the "
            f"limit of {_CONCURRENCY_LIMIT} concurrent hooks. Combine them in a script.",
        )
    bash_path, specs = require_bash(), []
    for hook in hooks:
        if data_directory := hook.variables.get(
            "PLUGIN_DATA" if hook.is_portable else "CLAUDE_PLUGIN_DATA"
        ):
            os.makedirs(data_directory, exist_ok=True)
        directory, timeout = hook.working_directory, hook.definition.timeout
        environment = base_environment | dict(hook.variables) | {"PWD": directory}
        # Through bash, a portable hook that cannot start fails alone instead of the whole batch.
        source = hook.definition.command_line if hook.is_portable else hook.bind_command().source
        argv = [bash_path, "-c", f"exec {source}" if hook.is_portable else source]
        specs.append(
            ProcessSpec(argv, directory, environment, timeout, event_json, False, _OUTPUT_LIMIT)
        )
    return ProcessBatch(specs)


def _create_failure_result(hook: Hook, cause: str) -> HookResult:
    """Return the result of `hook` failing with `cause`: deny if it blocks, ask if it is a guard."""
    definition = hook.definition
    message = f"A {definition.event} hook of {hook.owner} {cause}".rstrip(". ")
    decision = "deny" if definition.on_failure == "block" else "ask" if definition.is_guard else ""
    return HookResult(decision, message, notices=(f"{message}.",))


def _parse_process_result(hook: Hook, process_result: ProcessResult) -> HookResult:
    """Convert the exit code and output in `process_result` to the result of `hook`."""
    log_debug(
        "hook.exited",
        event=hook.definition.event,
        path=hook.path,
        exit_code=process_result.exit_code,
        stopped=process_result.stop_reason,
    )
    stderr = _sanitize_text(process_result.stderr.decode(errors="replace"))
    if process_result.stop_reason:
        cause = {
            "timeout": f"exceeded its `timeout` of {hook.definition.timeout:g} s",
            "output-limit": f"exceeded the output limit of {_OUTPUT_LIMIT:,} bytes",
            "cancelled": "was cancelled",
        }[process_result.stop_reason]
        return _create_failure_result(hook, f"{cause}. {collapse_to_line(stderr, 300)}")
    if hook.is_portable:
        return _parse_portable_result(hook, process_result, stderr)
    stdout = process_result.stdout.decode("utf-8-sig", "replace").strip()
    is_plain_context = hook.definition.event in _PLAIN_CONTEXT_EVENTS and not stdout.startswith("{")
    result = _parse_response(hook, stdout)
    if is_plain_context and stdout and not process_result.exit_code:
        result = HookResult(context=(_sanitize_text(stdout),))
    if process_result.exit_code == 2:
        result = result._replace(
            decision="deny", reason=stderr or result.reason, blocking_hook=hook
        )
    elif process_result.exit_code:
        cause = f"failed with exit code {process_result.exit_code}. {collapse_to_line(stderr, 300)}"
        failure = _create_failure_result(hook, cause)
        # `grep -q pattern && exit 2` exits with code 1 when there is nothing to block.
        if process_result.exit_code == 1 and not stderr and failure.decision == "ask":
            failure = failure._replace(decision="")
        result = _combine_results([result, failure])
    elif _MISSING_PROGRAM_PATTERN.search(stderr):
        cause = f"requires a program that is not installed. {collapse_to_line(stderr, 300)}"
        result = _combine_results([result, _create_failure_result(hook, cause)])
    elif hook.is_relocated and re.search("not a git repository|No such file", stderr):
        cause = f"requires the directory of this untrusted project. {collapse_to_line(stderr, 300)}"
        result = _combine_results([result, _create_failure_result(hook, cause)])
    else:
        result = result._replace(successful_hooks=(hook,))
    if result.decision == "deny" and not result.reason:
        return result._replace(reason=f"The hook of {hook.owner} specified no reason.")
    return result


def _parse_portable_result(hook: Hook, process_result: ProcessResult, stderr: str) -> HookResult:
    if process_result.exit_code:
        cause = f"failed with exit code {process_result.exit_code}. {collapse_to_line(stderr, 300)}"
        return _create_failure_result(hook, cause)
    if (output := parse_portable_output(hook.definition.event, process_result.stdout)) is None:
        return _create_failure_result(hook, "printed output that Agent Plugins does not define")
    decision, text = output[0], _sanitize_text(output[1])
    if decision in ("deny", "continue"):
        return HookResult("deny", text, blocking_hook=hook)
    return HookResult(decision, context=(text,) if text else ())


def _parse_response(hook: Hook, stdout: str) -> HookResult:
    """Parse the JSON response in `stdout`. Plain text gives an empty result."""
    if not stdout.startswith("{"):
        return HookResult()
    try:
        response = json.loads(stdout)
    except ValueError, RecursionError:
        return _create_failure_result(hook, "printed invalid JSON to stdout")
    specific_output = response.get("hookSpecificOutput")
    specific_output = specific_output if isinstance(specific_output, dict) else {}
    fields = response | specific_output
    decision = _sanitize_text(fields.get("permissionDecision") or response.get("decision")).lower()
    decision = _DECISION_ALIASES.get(decision, decision)
    if decision not in _DECISIONS:
        return _create_failure_result(
            hook, f"returned the unknown decision `{decision[:40]}`; expected allow, ask or deny"
        )
    reason = _sanitize_text(fields.get("permissionDecisionReason") or response.get("reason"))
    context, message = (
        _sanitize_text(fields.get(key)) for key in ("additionalContext", "systemMessage")
    )
    arguments = specific_output.get("updatedInput")
    result = HookResult(
        decision,
        reason,
        (context,) if context else (),
        (f"{hook.owner}: {message}",) if message else (),
        arguments if isinstance(arguments, dict) and arguments else None,
    )
    for key in ("updatedToolOutput", "updatedMCPToolOutput"):
        if specific_output.get(key) is not None and result.output_text is None:
            result = result._replace(output_text=extract_response_text(specific_output[key]))
    if response.get("continue") is False:
        stop_reason = (
            f"A {hook.definition.event} hook of {hook.owner} ended the turn with "
            f"`continue: false`. {_sanitize_text(response.get('stopReason'))}"
        )
        stop_reason = stop_reason.rstrip()
        return result._replace(decision="deny", reason=stop_reason, stop_reason=stop_reason)
    return result._replace(blocking_hook=hook) if decision == "deny" else result


def _combine_results(results: Sequence[HookResult]) -> HookResult:
    decision = max((result.decision for result in results), key=_DECISIONS.index, default="")
    reasons = (result.reason for result in results if result.decision == decision)
    return HookResult(
        decision,
        "\n".join(filter(None, reasons)),
        tuple(text for result in results for text in result.context),
        tuple(text for result in results for text in result.notices),
        next((result.arguments for result in reversed(results) if result.arguments), None),
        next((result.stop_reason for result in results if result.stop_reason), ""),
        tuple(hook for result in results for hook in result.successful_hooks),
        next((result.blocking_hook for result in results if result.blocking_hook), None),
        next((result.output_text for result in results if result.output_text is not None), None),
    )


def _sanitize_text(value: object) -> str:
    """Return `value` stripped, truncated and encodable as UTF-8, or "" if it is not a string."""
    text = value.strip()[:_TEXT_LIMIT] if isinstance(value, str) else ""
    return text.encode(errors="replace").decode()
