"""Builds hook events, and selects the hooks that each one triggers."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple
lazy from urllib.parse import urlsplit
lazy from uuid import uuid4

from skillsd.catalog.skill import Skill
from skillsd.format.names import parse_skill_name
from skillsd.permissions import path_rules
from skillsd.render.hooks.sources import Hook
from skillsd.render.substitution import map_variable_references
from skillsd.settings.permission_rules import PermissionRule, parse_rule
from skillsd.settings.restriction_rules import matches_parameter
from skillsd.settings.trust import Project
from skillsd.spelling import suggest_correction
lazy from skillsd.permissions.commands import matches_any_command
lazy from skillsd.permissions.shell.parser import Script
lazy from skillsd.permissions.web_access import matches_host, normalize_host

#: Other names that a matcher may use for a tool.
_TOOL_ALIASES = {"Skill": ("load_skill",), "Agent": ("Task",)}
_COMMAND_SOURCES = {
    "enterprise": "policySettings",
    "personal": "userSettings",
    "plugin": "plugin",
    "bundled": "builtin",
}


class ToolOutput(NamedTuple):
    """The result of a tool call that was executed."""

    text: str
    is_error: bool = False
    #: A command's exit code, an HTTP status, or 0 for an MCP server's response. None if unknown.
    status_code: int | None = None


class HookEvent(NamedTuple):
    """An event that can trigger hooks."""

    name: str
    #: The names that a matcher is tested against. If empty, matchers are ignored.
    matcher_targets: tuple[str, ...]
    #: The event-specific JSON fields.
    fields: Mapping[str, Any]
    #: Additional environment variables for the hooks.
    variables: Mapping[str, str] = {}
    #: For a call of an MCP tool, its name on the server.
    mcp_tool_name: str = ""
    #: Set for `PostToolUse`.
    output: ToolOutput | None = None


def create_tool_event(
    name: str,
    tool: str,
    arguments: Mapping[str, Any],
    start_directory: str,
    call_id: str = "",
    **fields: Any,
) -> HookEvent:
    """Return the event `name` for a tool call, in the form that Claude Code sends."""
    tool_input = dict(arguments)
    if tool == "load_skill":
        skill_name = parse_skill_name(str(arguments.get("name", "")))
        tool = "Skill"
        tool_input |= {"skill": skill_name, "args": arguments.get("arguments", "")}
    # Published hooks rely on an absolute `file_path`.
    if isinstance(path := arguments.get("file_path"), str) and "\0" not in path:
        tool_input["file_path"] = os.path.normpath(
            os.path.join(start_directory, os.path.expanduser(path))
        )
    fields |= {"tool_name": tool, "tool_input": tool_input}
    fields["tool_use_id"] = call_id or f"call-{uuid4()}"
    return HookEvent(name, (tool, *_TOOL_ALIASES.get(tool, ())), fields)


def describe_skill(skill: Skill) -> dict[str, str]:
    """Return the event fields that identify `skill`."""
    source = _COMMAND_SOURCES.get(skill.scope, "projectSettings")
    return {"command_name": skill.name, "command_source": source}


def select_hooks(hooks: Iterable[Hook], event: HookEvent, project: Project) -> list[Hook]:
    """Return the hooks that `event` triggers, including those that are unavailable."""
    return [
        hook
        for hook in hooks
        if matches_event(hook, event) and _matches_condition(hook, event, project)
    ]


def matches_event(hook: Hook, event: HookEvent) -> bool:
    """Return whether `hook` is enabled and its matcher covers `event`, ignoring its `if` field."""
    if hook.definition.event != event.name or hook.disabled_reason:
        return False
    if event.output and event.output.is_error and not hook.is_portable:
        return False  # Claude Code's `PostToolUse` follows only a successful call
    if not event.matcher_targets or any(map(hook.definition.matches_name, event.matcher_targets)):
        return True
    # A typo in a tool's name must not disable a guard.
    names = hook.definition.matcher_names if "tool_name" in event.fields else None
    tools = [target for target in event.matcher_targets if not target.startswith("mcp__")]
    return hook.definition.is_guard and any(suggest_correction(name, tools) for name in names or ())


def _matches_condition(hook: Hook, event: HookEvent, project: Project) -> bool:
    """Return whether `event` satisfies the `if` field of `hook`. An invalid rule matches."""
    if not hook.definition.condition or "tool_input" not in event.fields:
        return True
    references = map_variable_references(hook.variables)
    rule = parse_rule(hook.definition.condition, hook.path, "", references)
    return rule is None or _matches_call(rule, event, project)


def _matches_call(rule: PermissionRule, event: HookEvent, project: Project) -> bool:
    tool, arguments = event.fields["tool_name"], event.fields["tool_input"]
    if not (
        any(map(rule.applies_to_tool, event.matcher_targets))
        or (tool == "Write" and rule.applies_to_tool("Edit"))
    ):
        return False
    if matches_parameter(rule, arguments):
        return True
    if tool == "Bash":
        command = str(arguments.get("command", ""))
        return matches_any_command(rule, Script(command), command)
    if tool == "WebFetch":
        try:
            host = urlsplit(str(arguments.get("url", "")).strip()).hostname
        except ValueError:
            return True
        return not host or matches_host(rule, normalize_host(host))
    if isinstance(path := arguments.get("file_path"), str) and "\0" not in path:
        return path_rules.matches_path(rule, path, project, is_restriction=True)
    return rule.matches_text(str(arguments.get("name") or arguments.get("subagent_type") or ""))
