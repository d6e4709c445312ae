"""Runs the guards on one invocation of a skill and on its commands."""

from collections.abc import Generator
from typing import Any

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.permissions.approval import Decision
from skillsd.render.hooks.events import HookEvent, create_tool_event, describe_skill, select_hooks
from skillsd.render.hooks.sources import load_configured_hooks
from skillsd.render.plan import RenderPlan
lazy from skillsd.render.hooks.runner import HookResult, run_hooks
lazy from skillsd.system.processes import ProcessBatch


def apply_guards(plan: RenderPlan) -> Generator[ProcessBatch, Any]:
    """Update the decisions in `plan` with the guard hooks' results.

    Raise `permission-denied` if a hook blocks the skill.
    """
    request, start_directory = plan.request, plan.snapshot.project.start
    if not request.is_guarded and (
        result := (yield from _run_guards(plan, _create_invocation_event(plan)))
    ):
        result.raise_if_denied()
        plan.invocation_decision = result.reject_rewrite().restrict_decision(
            plan.invocation_decision
        )
        plan.notes += result.context
    fields = describe_skill(plan.skill) | {
        "invoked_by": "user" if request.actor == "user" else "claude"
    }
    for index, command in enumerate(plan.commands):
        arguments = {"command": command.bound_command.display_text}
        event = create_tool_event(
            "PreSkillShellCommand", "Bash", arguments, start_directory, **fields
        )
        if (result := (yield from _run_guards(plan, event))) is None:
            continue
        if result.stop_reason:
            raise SkillsdError(ErrorCode.PERMISSION_DENIED, result.stop_reason)
        if result.decision == "deny" or result.arguments:
            reason = result.reason or "the hook rewrites the command, which is not supported"
            decision = Decision("deny", f"blocked by hook: {reason}")
            plan.notes.append(
                f"`{command.bound_command.display_text}` was not run: {decision.reason}"
            )
        else:
            decision = result.restrict_decision(command.decision)
        plan.commands[index] = command._replace(decision=decision)


def _create_invocation_event(plan: RenderPlan) -> HookEvent:
    """Return the hook event for the invocation in `plan`, which depends on its actor."""
    name, arguments = plan.skill.name, plan.values.raw_arguments
    if plan.request.actor == "model":
        tool_input = {"name": name, "arguments": arguments}
        start_directory = plan.snapshot.project.start
        return create_tool_event("PreToolUse", "load_skill", tool_input, start_directory)
    fields = {
        "expansion_type": "slash_command",
        "command_args": arguments,
        "prompt": f"/{name} {arguments}".rstrip(),
    }
    names = tuple(plan.snapshot.catalog.list_skill_names(plan.skill))
    return HookEvent("UserPromptExpansion", names, fields | describe_skill(plan.skill))


def _run_guards(
    plan: RenderPlan, event: HookEvent
) -> Generator[ProcessBatch, Any, HookResult | None]:
    """Run the hooks that match `event` and return their result, or None if none matches."""
    snapshot = plan.snapshot
    hooks = [*snapshot.catalog.get_derived_value(load_configured_hooks), *plan.request.hooks]
    if not (hooks := select_hooks(hooks, event, snapshot.project)):
        return None
    for index, hook in enumerate(hooks):
        if not hook.unavailable_reason:
            reason = plan.find_unreviewed_reason(hook.iter_files())
            hooks[index] = hook._replace(unavailable_reason=reason)
    session_fields = {"session_id": plan.request.session_id, "cwd": snapshot.project.start}
    return (yield from run_hooks(hooks, event, session_fields, snapshot.catalog.search_paths))
