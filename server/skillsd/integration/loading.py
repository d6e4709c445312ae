"""Renders a skill for a client's model, and records it in the conversation."""

from collections.abc import Sequence
from contextlib import suppress

from skillsd.catalog.skill import Actor, Skill
from skillsd.errors import SkillsdError
from skillsd.format.findings import FILE_LIMIT
from skillsd.format.hooks import parse_document_hooks
from skillsd.integration.session import ClientSession
from skillsd.integration.state import compute_checksum, to_permission_rules
from skillsd.permissions.approval import UNTRUSTED_DECISION
from skillsd.permissions.steps import run_steps
from skillsd.render.pipeline import create_render_steps, make_plan, preview_plan
from skillsd.render.plan import RenderRequest
from skillsd.render.result import CommandReport, Rendered
from skillsd.render.unreviewed_files import UNREVIEWED_REASON_SUFFIX, find_unreviewed_reason
from skillsd.runtime import prompt_text
from skillsd.runtime.usage import UsageReason, record_use
from skillsd.system.command_line import format_command_line
from skillsd.system.files import read_bytes
from skillsd.system.text import escape_control_characters, format_code_span

_READ_ONLY_REASON = "the agent may be in a plan or read-only mode"
_REPLACEMENT_TEXT = (
    "This is the same skill with its arguments, variables and command output filled in. "
    "Follow it in place of the unrendered text."
)


def load_skill(
    session: ClientSession,
    skill: Skill,
    arguments: str,
    actor: Actor,
    *,
    delivered_paths: Sequence[str] = (),
) -> str:
    """Render `skill` as `actor`, and return the text for the model, which may be an error.

    The model already has the unrendered text of one of the files `delivered_paths`. The result is
    empty if rendering adds nothing to that text.
    """
    try:
        rendered = _render_skill(session, _build_request(session, skill, arguments, actor))
    except SkillsdError as error:
        session.notices.append(f"skillsd: {error.message}")
        return (
            f"The skill `{skill.name}` was not loaded. Do not follow any unrendered copy of it, "
            f"and tell the user why: {error.message}"
        )
    text = _record_load(session, rendered, actor, "typed" if actor == "user" else "loaded")
    if not delivered_paths:
        return text
    if all(_is_same_as_file(rendered, arguments, path) for path in delivered_paths):
        return ""
    if text == _format_repeat_notice(rendered):
        return text
    return f"{_REPLACEMENT_TEXT}\n\n{text}"


def load_activated_skill(session: ClientSession, skill: Skill, max_length: int) -> str:
    """Return the text of `skill`, which a file has activated, or "" if it needs an explicit load.

    That applies to a fork, and to a skill that exceeds `max_length` characters, takes arguments,
    changes permissions or has a command that is not read-only.
    """
    request = RenderRequest(
        skill.name,
        "",
        "model",
        session.event.session_id,
        confirmation_reason="nobody asked for the skill",
        is_unattended=True,
        is_unreviewed=session.is_unreviewed,
    )
    with suppress(SkillsdError):
        plan = make_plan(session.snapshot, request)
        preview, placeholders = preview_plan(plan), plan.document.body.placeholders
        if (
            preview.context == "inline"
            and len(preview.text) <= max_length
            and not (preview.grants or preview.removals)
            and all(placeholder.kind == "variable" for placeholder in placeholders)
            and all(command.verdict == "allow" for command in preview.commands)
        ):
            return _record_load(session, _render_skill(session, request), "model", "fired")
    return ""


def record_native_load(session: ClientSession, skill: Skill, arguments: str, actor: Actor) -> None:
    """Record that the client has rendered `skill` itself. No command runs."""
    session.state.loaded_paths.append(skill.real_path)
    with suppress(SkillsdError):
        preview = preview_plan(
            make_plan(session.snapshot, RenderRequest(skill.name, arguments, actor))
        )
        reason: UsageReason = "typed" if actor == "user" else "loaded"
        record_use(session.snapshot.project.root, preview, actor, reason, session.support.client)


def _build_request(
    session: ClientSession, skill: Skill, arguments: str, actor: Actor
) -> RenderRequest:
    confirmation_reason = ""
    if skill.load_document().body.commands and session.is_read_only():
        confirmation_reason = _READ_ONLY_REASON
    elif actor == "model":
        confirmation_reason = find_unreviewed_reason([skill.real_path], session.is_unreviewed) or ""
    return RenderRequest(
        skill.name,
        arguments,
        actor,
        session.event.session_id,
        grants=() if skill.metadata.fork else to_permission_rules(session.state.grants),
        removals=session.list_removals(),
        confirmation_reason=confirmation_reason,
        is_unattended=True,
        is_unreviewed=session.is_unreviewed,
    )


def _render_skill(session: ClientSession, request: RenderRequest) -> Rendered:
    """Render `request`, and tell the user and the model about each command that was not run."""
    rendered = run_steps(create_render_steps(session.snapshot, request), None)
    invocation = f"/{request.name} {request.arguments.strip()}".rstrip()
    notices = [
        _describe_skipped_command(command, invocation)
        for command in rendered.commands
        if command.verdict != "allow"
    ]
    session.notices += (f"skillsd: /{rendered.name}: {notice}" for notice in notices)
    rendered.notes.extend(f"Tell the user: {notice}" for notice in notices)
    return rendered


def _describe_skipped_command(command: CommandReport, invocation: str) -> str:
    text = f"{format_code_span(command.command)} was not run: {command.reason}."
    if command.reason.endswith((UNREVIEWED_REASON_SUFFIX, UNTRUSTED_DECISION.reason)):
        text += " Only the user may do that."
    elif command.verdict == "ask" and command.reason != _READ_ONLY_REASON:
        command_line = format_command_line(["skillsd", "render", invocation], "posix")
        text += (
            f" To approve it, run {format_code_span(command_line)} in a terminal and answer "
            "`always`, or add it to `allowed-tools` or `permissions.allow`."
        )
    return escape_control_characters(text)


def _record_load(
    session: ClientSession, rendered: Rendered, actor: Actor, reason: UsageReason
) -> str:
    """Add `rendered` to the conversation and the usage record, and return the model's text."""
    state, name = session.state, rendered.name
    record_use(session.snapshot.project.root, rendered, actor, reason, session.support.client)
    state.loaded_paths = list(dict.fromkeys([*state.loaded_paths, rendered.skill.real_path]))
    checksum = compute_checksum(rendered.message)
    is_repeat, state.checksums[name] = state.checksums.get(name) == checksum, checksum
    if rendered.context == "fork":
        tool = session.support.subagent_tool
        instruction = f"Start the subagent with the `{tool}` tool. " if tool else ""
        return instruction + prompt_text.format_subagent_task(rendered)
    state.loaded_texts.pop(name, None)
    state.loaded_texts[name] = prompt_text.truncate_skill_text(rendered.message)
    # The client does not run the skill's guard hooks, which are a condition of its grants.
    has_guard = any(hook.is_guard for hook in parse_document_hooks(rendered.document))
    if not (has_guard or (actor == "model" and session.is_unreviewed(rendered.skill.real_path))):
        state.grants += rendered.grants
    state.removals += rendered.removals
    return _format_repeat_notice(rendered) if is_repeat else rendered.message


def _format_repeat_notice(rendered: Rendered) -> str:
    # No hook reports that the user has rewound the conversation.
    notice = prompt_text.format_repeat_notice(rendered.name)
    return f"{notice} If it is no longer there, read {rendered.skill.path}"


def _is_same_as_file(rendered: Rendered, arguments: str, path: str) -> bool:
    """Return whether the skill file `path` already says all that `rendered` does."""
    if rendered.context == "fork" or rendered.attachments or rendered.notes:
        return False
    body = rendered.document.body
    if body.commands or body.placeholders:
        return False
    text = rendered.text.removesuffix(f"\n\nARGUMENTS: {arguments.strip()}").strip()
    with suppress(OSError):
        return text in read_bytes(path, FILE_LIMIT).decode(errors="replace").replace("\r\n", "\n")
    return False
