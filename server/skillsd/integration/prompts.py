"""Handles a prompt: an invocation, or else the listing and suggestions."""

import re

from skillsd.catalog.skill import Skill
from skillsd.integration import listing
from skillsd.integration.edit_requests import record_edit_request
from skillsd.integration.events import ClientReply
from skillsd.integration.session import ClientSession
from skillsd.integration.state import compute_checksum, edit_state, read_state
lazy from skillsd.integration.loading import load_skill, record_native_load
lazy from skillsd.render.plan import split_invocation

_NOTIFICATION_PATTERN = (
    r"\s*(?:\[SYSTEM NOTIFICATION|<[\w-]*(?:notification|message|reminder|event)[\w-]*[\s>])"
)
_RETAINED_MESSAGE_COUNT = 200


def is_notification(prompt: str) -> bool:
    """Return whether `prompt` is a message that the client has generated."""
    return re.match(_NOTIFICATION_PATTERN, prompt) is not None


def is_command(prompt: str) -> bool:
    """Return whether `prompt` starts with a slash command, and not with a path."""
    return re.match(r"\s*/[^\s/]+(?:\s|$)", prompt) is not None


def record_model_message(project_directory: str, text: str) -> None:
    """Record that a model has scheduled or sent `text`, which may become any session's prompt."""
    if is_command(text):
        with edit_state(project_directory) as state:
            state.message_checksums.append(compute_checksum(text.strip()))
            del state.message_checksums[:-_RETAINED_MESSAGE_COUNT]


def _is_model_message(session: ClientSession) -> bool:
    checksum = compute_checksum(session.event.prompt.strip())
    return checksum in read_state(session.workspace.start).message_checksums


def handle_prompt(session: ClientSession) -> ClientReply:
    event, state = session.event, session.state
    if is_notification(event.prompt):
        return ClientReply()
    if event.is_expanded and event.event_id and event.event_id == state.invocation_id:
        return ClientReply(is_duplicate=True)
    sections, skill_text = [listing.restore_context(session)], ""
    if event.author == "user":
        state.grants, state.removals, state.is_plan_turn = [], [], event.starts_plan_turn
        state.edited_names, state.is_editing_all = [], False
    invocation = _parse_invocation(session) if event.author == "user" else None
    if invocation:
        skill_text = _invoke_skill(session, *invocation)
    elif event.author == "user":
        record_edit_request(session)
    is_task = not (invocation or is_command(event.prompt))
    sections.append(listing.format_new_listing(session, event.prompt if is_task else ""))
    if is_task:
        sections.append(listing.suggest_skills(session, event.prompt))
    return ClientReply("\n\n".join(filter(None, sections)), skill_text)


def _parse_invocation(session: ClientSession) -> tuple[Skill, str] | None:
    """Return the skill that the prompt invokes, and the arguments."""
    text, native = session.event.prompt.lstrip(), session.native
    if text[1:2].strip() and text[0] in session.support.invocation_prefixes:
        name, arguments = split_invocation(session.snapshot, f"/{text[1:]}")
        skill = native.find_skill(name)
        return (skill, arguments) if skill else None
    if not (prefix := session.support.mention_prefix):
        return None
    # A later line or a code span is likely to be pasted code, whose variables look the same.
    pattern = rf"`[^`]*+`|(?<!\S){re.escape(prefix)}(\w(?:[\w:-]*\w)?)"
    for match in re.finditer(pattern, text.partition("\n")[0]):
        if match[1] and (skill := native.find_skill(match[1])) and native.list_copies(skill):
            return skill, text[match.end() :].lstrip(".,:;!?")
    return None


def _invoke_skill(session: ClientSession, skill: Skill, arguments: str) -> str:
    native, event = session.native, session.event
    if native.renders_skill(skill):
        if event.is_expanded:
            record_native_load(session, skill, arguments, "user")
        return ""
    if not event.may_invoke:
        return ""
    if not event.is_expanded and _is_model_message(session):
        session.notices.append(
            f"skillsd: /{skill.name} was not invoked, because a model has scheduled or sent the "
            "same text. If you typed it, change its arguments or spacing."
        )
        return ""
    session.state.invocation_id = event.event_id
    is_expanded = event.is_expanded or session.support.expands_invocations
    paths = native.list_delivered_paths(skill) if is_expanded and native.has_skill(skill) else []
    text = load_skill(session, skill, arguments, "user", delivered_paths=paths)
    return text and f"The user invoked the skill `{skill.name}`.\n\n{text}"
