"""Parser for the `hooks` value of frontmatter, settings files and plugins."""

import re
import shlex
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, Literal, NamedTuple

lazy import re2

from skillsd.format.fields import fold_key
from skillsd.format.names import PERMISSION_RULE_PATTERN
from skillsd.format.values import parse_boolean, to_list
from skillsd.spelling import suggest_correction
lazy from skillsd.format.document import Document

HOOK_EVENTS = """ConfigChange CwdChanged DirectoryAdded Elicitation ElicitationResult FileChanged
    InstructionsLoaded Interrupt MessageDisplay Notification PermissionDenied PermissionRequest
    PostCompact PostModelSwitch PostToolBatch PostToolUse PostToolUseFailure PreCompact
    PreModelSwitch PreSkillShellCommand PreToolUse SessionEnd SessionStart Setup Stop StopFailure
    SubagentStart SubagentStop TaskCompleted TaskCreated TeammateIdle UserPromptExpansion
    UserPromptSubmit WorktreeCreate WorktreeRemove""".split()
#: Events whose hooks are guards: if one cannot decide, the guarded call asks the user.
GUARD_EVENTS = ("PreToolUse", "PreSkillShellCommand", "UserPromptExpansion")
BLOCKING_EVENTS = (*GUARD_EVENTS, "UserPromptSubmit")
HOOK_TYPES = ("command", "prompt", "agent", "http", "mcp_tool")
HOOKS_SYNTAX = "`Event: [{matcher, hooks: [{type, command}]}]`"
MAX_TIMEOUT_SECONDS = 600.0

_EVENT_BY_FOLDED_NAME = {event.lower(): event for event in HOOK_EVENTS}
_NAME_LIST_PATTERN = re.compile(r"[\w\s,|-]+")
_TOOL_NAMES = ("Bash", "Read", "Edit", "Write", "Skill")
_RULE_AS_MATCHER_PATTERN = re.compile(rf"({'|'.join(_TOOL_NAMES)})\(.*\)")
_INTERPRETER_PATTERN = re.compile(r"((?:ba|z|da)?sh)|python[\d.]*|node|ruby|perl")
_STRUCTURAL_KEYS = ("type", "matcher", "timeout")


#: Whether a script is executed itself, read by a shell, or read by another interpreter.
type LaunchMode = Literal["direct", "shell", "interpreter"]


class HookError(NamedTuple):
    """The reason that skillsd cannot run a hook."""

    message: str
    #: The source text that a diagnostic highlights, if any.
    text: str = ""
    #: True if the hook is valid in Claude Code.
    is_unsupported: bool = False


class HookScript(NamedTuple):
    """The file that a hook's command runs."""

    #: As written, with variables unexpanded.
    path: str
    launch_mode: LaunchMode


class HookDefinition(NamedTuple):
    """One hook handler, with its event and matcher."""

    #: One of `HOOK_EVENTS`, or `raw_event` if that resembles none.
    event: str
    raw_event: str
    #: Empty to match everything, as for a matcher that cannot be read.
    matcher: str = ""
    command: str = ""
    #: None for a shell command; otherwise `command` is a program with these arguments.
    arguments: tuple[str, ...] | None = None
    timeout: float = MAX_TIMEOUT_SECONDS
    once: bool = False
    #: `block`, `continue` or empty.
    on_failure: str = ""
    #: The permission rule in `if`.
    condition: str = ""
    #: False for a handler that is not inside a list of `{matcher, hooks}` groups.
    has_standard_structure: bool = True
    error: HookError | None = None
    #: Its other text, such as a `url` or `prompt`, or all the text of a malformed hook.
    other_texts: tuple[str, ...] = ()

    @property
    def command_line(self) -> str:
        """The command as shell source."""
        if self.arguments is None:
            return self.command
        return shlex.join([self.command, *self.arguments])

    @property
    def texts(self) -> list[str]:
        """All text that a host may run or send, for the scanner and the install summary."""
        return [text for text in (self.command_line, *self.other_texts) if text]

    def find_script(self) -> HookScript | None:
        """Return the script that the command runs, if that is one simple command."""
        if self.arguments is None and re.search(r"[;&|<>()`*?\n]", self.command):
            return None
        try:
            program, *arguments = shlex.split(self.command_line)
        except ValueError:
            return None
        program_name = program.rpartition("/")[2]
        if interpreter := _INTERPRETER_PATTERN.fullmatch(program_name):
            is_path = arguments and re.fullmatch(r"[^-].*[./].*", arguments[0])
            launch_mode: LaunchMode = "shell" if interpreter[1] else "interpreter"
            return HookScript(arguments[0], launch_mode) if is_path else None
        return HookScript(program, "direct") if "/" in program and "=" not in program else None

    @property
    def is_guard(self) -> bool:
        # Most prompt hooks only add context, so one is a guard only if it has an `error`.
        is_unreadable_prompt_hook = self.event == "UserPromptSubmit" and self.error is not None
        is_guard_event = self.event in GUARD_EVENTS or is_unreadable_prompt_hook
        return is_guard_event and self.on_failure != "continue"

    @property
    def matcher_names(self) -> list[str] | None:
        """The names in a matcher that lists them, or None for a regular expression."""
        is_list = _NAME_LIST_PATTERN.fullmatch(self.matcher)
        return re.findall(r"[\w-]+", self.matcher) if is_list else None

    def matches_name(self, name: str) -> bool:
        """Return whether the matcher selects `name`. An empty matcher selects every name."""
        if not self.matcher:
            return True
        if (names := self.matcher_names) is not None:
            return name.lower() in map(str.lower, names)
        return bool(_compile_matcher(self.matcher).search(name))


class _InvalidHookError(Exception):
    pass


def parse_document_hooks(document: Document) -> list[HookDefinition]:
    """Return the hooks of `document`. A misspelt `hooks` key yields its guards, with an `error`."""
    if entry := document.get_entry("hooks"):
        return parse_hooks(entry.value)
    if entry := document.find_misspelt_entry("hooks"):
        error = HookError(f"the key `{entry.key}` must be spelled `hooks`")
        return [hook._replace(error=error) for hook in parse_hooks(entry.value) if hook.is_guard]
    return []


def parse_hooks(value: object) -> list[HookDefinition]:
    """Return a definition for each handler in `value`, with `error` set if it cannot run."""
    if not value:
        return []
    if not isinstance(value, dict):
        actual = "a list" if isinstance(value, list) else "a scalar"
        error = HookError(f"`hooks` must be a map of the form {HOOKS_SYNTAX}; got {actual}")
        events = [event for event in BLOCKING_EVENTS if event.lower() in fold_key(str(value))]
        texts = tuple(_iter_scalar_strings(value))
        return [
            HookDefinition(event, event, error=error, other_texts=texts)
            for event in events or ["hooks"]
        ]
    return [hook for event, groups in value.items() for hook in _parse_event(str(event), groups)]


def _parse_event(raw_event: str, groups: object) -> Iterator[HookDefinition]:
    """Yield a definition for each handler in `groups`, the value of the key `raw_event`."""
    folded_name = fold_key(raw_event)
    event = (
        _EVENT_BY_FOLDED_NAME.get(folded_name)
        or suggest_correction(folded_name, HOOK_EVENTS)
        or raw_event
    )
    event_error = None
    if raw_event.lower() not in _EVENT_BY_FOLDED_NAME:
        message = f"the key `{raw_event[:60]}` in `hooks` is not a hook event such as `PreToolUse`"
        event_error = HookError(message, raw_event)
        if isinstance(groups, dict) and not groups.keys().isdisjoint(GUARD_EVENTS):
            yield from (hook._replace(error=event_error) for hook in parse_hooks(groups))
            return
    for raw_group in to_list(groups or []):
        group = _normalize_fields(raw_group)
        is_standard = isinstance(groups, list) and isinstance(group.get("hooks"), list)
        hook = HookDefinition(event, raw_event, has_standard_structure=is_standard)
        hook = _parse_matcher(hook, group.get("matcher") or "")
        # A group without `hooks` is read as a single handler, a common mistake.
        for handler in to_list(group.get("hooks", raw_group)):
            parsed_hook = _parse_handler(hook, _normalize_fields(handler))
            known_texts = (parsed_hook.command, *(parsed_hook.arguments or ()))
            texts = tuple(
                text for text in _iter_scalar_strings(handler) if text.strip() not in known_texts
            )
            yield parsed_hook._replace(
                error=event_error or hook.error or parsed_hook.error, other_texts=texts
            )


def _parse_matcher(hook: HookDefinition, value: object) -> HookDefinition:
    """Return `hook` with the matcher `value`, or with an `error` if `value` is invalid."""
    matcher = "|".join(map(str, to_list(value))).strip()
    if matcher in ("", "*"):
        return hook
    if isinstance(value, dict):
        return hook._replace(error=HookError("`matcher` must be a string; got a map"))
    if rule := _RULE_AS_MATCHER_PATTERN.fullmatch(matcher):
        message = f"the matcher `{matcher}` is a permission rule, which belongs in `if`"
        return hook._replace(matcher=rule[1], error=HookError(message, matcher))
    if not _NAME_LIST_PATTERN.fullmatch(matcher):
        try:
            _compile_matcher(matcher)
        except re2.error, UnicodeError:
            message = f"the matcher `{matcher}` is not a valid RE2 expression"
            has_lookaround = bool(re.search(r"\(\?<?[=!]", matcher))
            return hook._replace(error=HookError(message, matcher, has_lookaround))
    return hook._replace(matcher=matcher)


def _parse_handler(hook: HookDefinition, fields: dict[str, Any]) -> HookDefinition:
    """Return `hook` with the handler's `fields` applied, or with an `error` if one is invalid."""

    def get_text(key: str) -> str:
        value = fields.get(key.lower())
        if isinstance(value, dict | list):
            actual = "a map" if isinstance(value, dict) else "a list"
            raise _InvalidHookError(HookError(f"`{key}` must be a string; got {actual}", key))
        return "" if value is None else str(value).strip()

    try:
        # An asynchronous hook cannot block in Claude Code, so it is not meant as a guard.
        is_async = parse_boolean(get_text("async")) or parse_boolean(get_text("asyncRewake"))
        on_failure = get_text("onFailure").lower() or ("continue" if is_async else "")
        hook = hook._replace(on_failure=on_failure, once=bool(parse_boolean(get_text("once"))))
        if (condition := get_text("if")) and not _is_valid_condition(condition):
            message = f"`if` must be one permission rule; got `{condition[:60]}`"
            raise _InvalidHookError(HookError(message, condition))
        hook = hook._replace(condition=condition, command=get_text("command"))
        if "args" in fields:
            hook = hook._replace(arguments=tuple(map(str, to_list(fields["args"] or []))))
        _check_handler_type(get_text("type") or "command", get_text("shell"))
        if not hook.command or "\0" in "".join((hook.command, *(hook.arguments or ()))):
            key = "command" if "\0" in hook.command else "args"
            message = (
                f"`{key}` must not contain a NUL character (U+0000)"
                if hook.command
                else "`command` is missing or empty; set it to the shell command to run"
            )
            raise _InvalidHookError(HookError(message))
        return hook._replace(timeout=_parse_timeout(get_text("timeout")))
    except _InvalidHookError as exception:
        return hook._replace(error=exception.args[0])


def _is_valid_condition(condition: str) -> bool:
    """Return whether `condition` is exactly one permission rule with no misspelt tool name."""
    is_rule = re.fullmatch(PERMISSION_RULE_PATTERN, condition)
    if not is_rule or re.search(r"\)(?:\W|\bor\b)*+[A-Z]\w*+\(", condition):
        return False
    tool = condition.partition("(")[0].strip().lower()
    return (suggest_correction(tool, _TOOL_NAMES) or tool).lower() == tool


def _check_handler_type(handler_type: str, shell: str) -> None:
    if handler_type.lower() != "command":
        message = f"`type` is `{handler_type[:60]}`, but skillsd runs only `command` hooks"
        raise _InvalidHookError(
            HookError(message, handler_type, handler_type.lower() in HOOK_TYPES)
        )
    if shell.lower() == "powershell":
        message = f"`shell` is `{shell}`, but skillsd runs only `bash` hooks"
        raise _InvalidHookError(HookError(message, shell, is_unsupported=True))


def _parse_timeout(text: str) -> float:
    """Parse `text` as a timeout in seconds. `MAX_TIMEOUT_SECONDS` is the default and the cap."""
    if not text:
        return MAX_TIMEOUT_SECONDS
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", text) or not float(text):
        message = f"`timeout` must be a positive number of seconds; got `{text}`"
        raise _InvalidHookError(HookError(message, text))
    return min(float(text), MAX_TIMEOUT_SECONDS)


def _iter_scalar_strings(value: object) -> Iterator[str]:
    """Yield each non-empty scalar in `value` as a string, except under `_STRUCTURAL_KEYS`."""
    if isinstance(value, dict):
        for key, item in value.items():
            if key not in _STRUCTURAL_KEYS or isinstance(item, dict | list):
                yield from _iter_scalar_strings(item)
    elif isinstance(value, list):
        for item in value:
            yield from _iter_scalar_strings(item)
    elif value:
        yield str(value)


def _normalize_fields(value: object) -> dict[str, Any]:
    """Return `value` with lower-case keys, or an empty dict if it is not a dict."""
    if not isinstance(value, dict):
        return {}
    return {str(key).lower(): item for key, item in value.items()}


@lru_cache(maxsize=256)
def _compile_matcher(matcher: str) -> re2._Regexp:
    options = re2.Options()
    options.log_errors = False
    return re2.compile(matcher, options)
