"""Answers one client-neutral event."""

from skillsd.catalog.workspace import Workspace
from skillsd.integration import listing
from skillsd.integration.events import ClientEvent, ClientReply, NativeSupport
from skillsd.integration.session import ClientSession
from skillsd.integration.state import edit_state, make_state_key, read_state
from skillsd.system.log import log_debug
lazy from skillsd.integration import prompts, tools
lazy from skillsd.integration.call_log import log_calls


def answer_event(workspace: Workspace, support: NativeSupport, event: ClientEvent) -> ClientReply:
    """Return the reply to `event`. A second delivery of an event has no effect."""
    log_debug("client.event", client=support.client, kind=event.kind)
    key = make_state_key(event.session_id or workspace.start, event.agent_id)
    is_query = event.kind == "permission" or (
        event.kind == "before_tool" and not any(map(tools.is_stateful, event.calls))
    )
    if is_query:
        return _build_reply(ClientSession(workspace, support, event, read_state(key)))
    with edit_state(key) as state:
        content = (event.kind, event.prompt, event.is_expanded, event.calls)
        if state.is_duplicate(event.event_id, content):
            return ClientReply(is_duplicate=True)
        session = ClientSession(workspace, support, event, state)
        reply = _build_reply(session)
        state.record_event(event.event_id, content)
    return reply._replace(notice="\n".join(dict.fromkeys(session.notices)))


def _build_reply(session: ClientSession) -> ClientReply:
    event = session.event
    match event.kind:
        case "prompt":
            return prompts.handle_prompt(session)
        case "after_tool":
            log_calls(session.workspace.start, event)
            return tools.handle_completed_calls(session)
        case "before_tool":
            for call in event.calls:
                if call.kind == "message":
                    prompts.record_model_message(session.workspace.start, call.text)
                elif (reply := tools.check_call(session, call)).denial:
                    return reply
            log_calls(session.workspace.start, event)
            return ClientReply()
        case "permission":
            verdicts = {tools.is_call_approved(session, call) for call in event.calls}
            return ClientReply(is_approved=verdicts == {True})
        case "compaction":
            session.state.is_compacted = True
            return ClientReply()
        case "delegation":
            session.state.checksums, session.state.activated_names = {}, []
            return ClientReply()
        case "session_start":
            return ClientReply(
                listing.restore_context(session) or listing.format_new_listing(session, "")
            )
