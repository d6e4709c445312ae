"""Evaluates a command with the permission gate, as in a trusted project with no settings."""

import os
import re
from functools import lru_cache
from typing import NamedTuple

from skillsd.errors import SkillsdError
from skillsd.format.body import VARIABLE_NAMES, Command, Placeholder
from skillsd.format.findings import COMMAND_LIMIT
from skillsd.lint.claude_code_commands import find_refusal_cause
from skillsd.permissions.gate import Gate
from skillsd.permissions.shell.parser import Script
from skillsd.render.shell_binding import BoundCommand, bind_placeholders
from skillsd.render.substitution import PlaceholderValues, map_variable_references
from skillsd.settings.layers import Settings
from skillsd.settings.permission_rules import PermissionRule, parse_rule
from skillsd.settings.trust import Project

# This directory does not exist, so the decision depends only on the skill's text.
_PLACEHOLDER_DIRECTORY = os.path.abspath("/skillsd-any-project")
_VARIABLES = {name: f"{_PLACEHOLDER_DIRECTORY}/{name}" for name in VARIABLE_NAMES} | {
    "CLAUDE_PROJECT_DIR": _PLACEHOLDER_DIRECTORY
}
_VARIABLE_VALUES = map_variable_references(_VARIABLES)
_EMPTY_SETTINGS = Settings.from_project(
    Project(_PLACEHOLDER_DIRECTORY, _PLACEHOLDER_DIRECTORY, in_git=True, trusted=True)
)
_SAMPLE_ARGUMENTS = "1 2 3 4 5 6 7 8 9 10"

type _CommandParts = tuple[str | Placeholder, ...]


class PermissionBlocker(NamedTuple):
    """The reason why a command does not run without approval."""

    reason: str
    #: A simple permission rule that would allow the command, or "" if there is none.
    suggested_grant: str = ""


def find_permission_blocker(
    parts: _CommandParts, allowed: tuple[str, ...], disallowed: tuple[str, ...]
) -> PermissionBlocker | None:
    """Return why the command `parts` does not run without approval, or None if it does."""
    return _compute_permission_blocker(_remove_spans(parts), allowed, disallowed)


def _remove_spans(parts: _CommandParts) -> _CommandParts:
    """Return `parts` in a form that is equal for the same command at any position."""
    return tuple(part if isinstance(part, str) else part._replace(span=(0, 0)) for part in parts)


@lru_cache(maxsize=COMMAND_LIMIT)
def _bind_sample_values(parts: _CommandParts) -> BoundCommand:
    values = PlaceholderValues(_SAMPLE_ARGUMENTS, _VARIABLES)
    return bind_placeholders(Command((0, 0), parts, False), values)


@lru_cache(maxsize=512)
def _compute_permission_blocker(
    parts: _CommandParts, allowed: tuple[str, ...], disallowed: tuple[str, ...]
) -> PermissionBlocker | None:
    try:
        bound_command = _bind_sample_values(parts)
    except SkillsdError as error:
        return PermissionBlocker(error.message.rstrip("."))

    def get_denial_reason(grants: tuple[str, ...]) -> str | None:
        gate = Gate(_EMPTY_SETTINGS, _parse_rules(grants), _parse_rules(disallowed))
        decision = gate.command(bound_command.script, bound_command.display_text)
        return None if decision.verdict == "allow" else _restore_variables(decision.reason)

    reason = get_denial_reason(allowed)
    if reason is None:
        return None
    grant = next(
        (
            candidate
            for candidate in _list_candidate_grants(bound_command.script)
            if get_denial_reason((*allowed, candidate)) is None
        ),
        "",
    )
    return PermissionBlocker(reason, grant)


def find_claude_code_refusal(command: Command, allowed: tuple[str, ...]) -> str | None:
    """Return the part of `command`, which skillsd runs, that Claude Code is known to refuse."""
    bound_command = _bind_sample_values(_remove_spans(command.parts))
    rules = [rule for rule in _parse_rules(allowed) if rule.applies_to_tool("Bash")]
    for _, words in bound_command.script.commands:
        texts = (bound_command.display_text, " ".join(word.text for word in words))
        cause = find_refusal_cause(words)
        if cause and not any(rule.matches_text(text) for rule in rules for text in texts):
            return _restore_variables(cause)
    return None


def _list_candidate_grants(script: Script) -> list[str]:
    """Return a `Bash(...)` rule per command in `script`, for its program and subcommands."""
    commands = (
        _restore_variables(" ".join(word.text for word in command.words[:3]))
        for command in script.commands[:8]
    )
    prefix_matches = (
        re.match(
            r"[\w./${}-]+(?: [a-z][a-z-]*){0,2}(?: [./$][\w./${}-]*| \w[\w/-]*\.\w+)?(?!\S)",
            command_text,
        )
        for command_text in commands
    )
    return [f"Bash({match[0]} *)" for match in prefix_matches if match]


@lru_cache(maxsize=16)
def _parse_rules(raw_rules: tuple[str, ...]) -> tuple[PermissionRule, ...]:
    parsed_rules = (
        parse_rule(raw_rule, "this skill", _PLACEHOLDER_DIRECTORY, _VARIABLE_VALUES)
        for raw_rule in raw_rules
    )
    return tuple(filter(None, parsed_rules))


def _restore_variables(text: str) -> str:
    """Replace the placeholder paths in `text` with their variables.

    The gate decides on absolute paths, so its reasons and parsed commands contain them.
    """
    for variable, value in sorted(_VARIABLE_VALUES.items(), key=lambda pair: -len(pair[1])):
        text = text.replace(value, variable)
    return text
