"""Runs one task, forked skill or agent to completion in a new session."""

from collections.abc import Callable, Iterable
from uuid import uuid4

from skillsd.agent.conversation_store import ConversationStore
from skillsd.agent.definitions import resolve_agent_definition
from skillsd.agent.pinned_workspace import open_pinned_workspace
from skillsd.agent.session import AgentSession
from skillsd.agent.stored_session import StoredSession
from skillsd.catalog.workspace import StrPath, Workspace
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.llm.events import EventListener, QuestionCallback, RunResult
from skillsd.permissions.approval import Approver
from skillsd.render.result import Rendered


async def run_task(
    workspace: Workspace,
    task: str,
    *,
    model: str | None = None,
    files: Iterable[StrPath] = (),
    approver: Approver | None = None,
    on_event: EventListener | None = None,
    session_id: str | None = None,
    entrypoint: str | None = None,
    replay: str | None = None,
    on_answer: Callable[[RunResult], object] | None = None,
    ask_user: QuestionCallback | None = None,
    store: bool = False,
    resume: str | bool = False,
) -> RunResult:
    """Run `task`, which is plain text or `/name args`, as the user and return the result.

    Cancellation terminates every process that the run started. With `entrypoint`, or the id of an
    earlier run in `replay`, the agent has only the pinned skills. `on_answer` is called with the
    result as soon as it exists. Only if it is set is the turn then reviewed for lessons, before
    this function returns. With `store` or `resume` the conversation is saved, unless it is pinned.
    `resume` is the id of the conversation to continue, or True for the latest.
    """
    is_pinned = entrypoint is not None or replay is not None
    if resume and is_pinned:
        message = "A run with `entrypoint` or `replay` cannot continue a conversation. Omit one."
        raise SkillsdError(ErrorCode.INVALID_ARGUMENT, message)
    conversation_store, stored = ConversationStore(workspace.start), None
    if resume:
        session_id = resume if isinstance(resume, str) else conversation_store.find_latest_id()
        stored = conversation_store.load_conversation(session_id)
    elif store:
        session_id = str(uuid4())
    async with (
        open_pinned_workspace(workspace, entrypoint, replay, on_event) as (
            workspace,
            definition,
            run_id,
        ),
        AgentSession(
            workspace,
            model=model,
            files=files,
            approver=approver,
            ask_user=ask_user,
            on_event=on_event,
            session_id=session_id,
            agent_definition=definition,
            reviews_turns=on_answer is not None,
        ) as session,
    ):
        is_stored = stored or (store and not is_pinned)
        sender = StoredSession(session, conversation_store, stored) if is_stored else session
        result = (await sender.send_message(task))._replace(run_id=run_id)
        if on_answer:
            on_answer(result)
            await session.wait_for_reviews()
        return result


async def run_fork(
    workspace: Workspace,
    rendered: Rendered,
    *,
    model: str | None = None,
    files: Iterable[StrPath] = (),
    approver: Approver | None = None,
    on_event: EventListener | None = None,
) -> RunResult:
    """Run the already rendered `context: fork` skill `rendered` and return the result."""
    async with AgentSession(
        workspace,
        model=model,
        files=files,
        approver=approver,
        on_event=on_event,
        session_id=rendered.variables.get("CLAUDE_SESSION_ID"),
    ) as session:
        await session.begin_turn()
        return session.build_result(await session.run_fork(rendered))


async def run_agent(
    workspace: Workspace,
    agent: str,
    task: str,
    *,
    model: str | None = None,
    files: Iterable[StrPath] = (),
    approver: Approver | None = None,
    on_event: EventListener | None = None,
) -> RunResult:
    """Run `task`, as plain text, on the built-in or file-defined agent named `agent`."""
    definition = resolve_agent_definition(workspace.get_snapshot().catalog, agent)
    async with AgentSession(
        workspace, model=model, files=files, approver=approver, on_event=on_event
    ) as session:
        await session.begin_turn()
        return await session.delegate_task(definition, task)
