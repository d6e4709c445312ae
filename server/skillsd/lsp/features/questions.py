"""Asks the user a question: with `skillsd/question`, in a dialog, or through code actions."""

import asyncio
from collections.abc import Sequence
from typing import Literal, NamedTuple
from uuid import uuid4

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from skillsd.lsp.features.window import show_text
from skillsd.lsp.state import ServerState, escape_links
from skillsd.system.text import collapse_to_line, escape_control_characters
lazy from skillsd.api.editor_conversation import format_unified_diff
lazy from skillsd.api.types import Answer, Diff, Question, UserQuestion

QUESTION_METHOD = "skillsd/question"
WITHDRAW_METHOD = "skillsd/didWithdrawQuestion"

# VS Code truncates a message at 1,000 characters, which could hide the end of a command.
_MAX_MESSAGE_LENGTH = 700
# Helix truncates a menu at the edge of the terminal, so a longer subject also opens as a file.
_MAX_ACTION_SUBJECT_LENGTH = 56
_ACTION_TIMEOUT_SECONDS = 600


class Prompt(NamedTuple):
    """A question in the form that an editor displays."""

    #: Only `question`, which the model asks, accepts an answer that is not one of `choices`.
    kind: Literal["approval", "question", "selection", "review"]
    text: str
    #: The label and the description of each choice.
    choices: Sequence[tuple[str, str]]
    allows_multiple: bool = False
    #: The edit to approve.
    diff: Diff | None = None
    #: The scan report to review.
    report: str = ""


async def ask_question(state: ServerState, prompt: Prompt, conversation_id: str = "") -> list[str]:
    """Return the user's answers to `prompt`, or none if it is dismissed.

    Raise `JsonRpcException` if the editor cannot show it.
    """
    # The editor displays and returns the escaped labels.
    labels = {escape_control_characters(label): label for label, _ in prompt.choices}
    if state.options.shows_questions:
        answers = await _send_question(state, prompt, conversation_id)
    else:
        answers = await _show_dialog(state, prompt, list(labels))
    if prompt.kind != "question":
        answers = [answer for answer in answers if answer in labels]
    return [labels.get(answer, answer) for answer in answers]


async def _send_question(state: ServerState, prompt: Prompt, conversation_id: str) -> list[str]:
    params = {
        "id": str(uuid4()),
        "conversation": conversation_id,
        "kind": prompt.kind,
        "text": escape_control_characters(prompt.text),
        "choices": [
            {"label": escape_control_characters(label), "detail": escape_control_characters(detail)}
            for label, detail in prompt.choices
        ],
        "multiple": prompt.allows_multiple,
        "diff": prompt.diff and prompt.diff._asdict(),
        "report": prompt.report,
    }
    try:
        response = await state.protocol.send_request_async(QUESTION_METHOD, params)
    except asyncio.CancelledError:
        state.protocol.notify(WITHDRAW_METHOD, {"id": params["id"]})
        raise
    answers = response.get("answers") if isinstance(response, dict) else None
    return [str(answer) for answer in answers] if isinstance(answers, list) else []


async def _show_dialog(state: ServerState, prompt: Prompt, labels: list[str]) -> list[str]:
    if prompt.diff:
        diff_text = format_unified_diff(prompt.diff, state.get_workspace_folder().directory)
        await show_text(state, "edit", diff_text, suffix=".diff")
    elif prompt.report:
        await show_text(state, "scan", prompt.report, suffix=".txt")
    text = prompt.text
    if prompt.kind == "question":
        details = (f"{label}: {detail}" for label, detail in prompt.choices if detail)
        text = collapse_to_line(" • ".join([f"The model asks: {text}", *details]))
    message = _format_message(text)
    if len(message) > _MAX_MESSAGE_LENGTH:
        path = await show_text(state, "question", escape_control_characters(text))
        message = (
            f"The question is truncated to {_MAX_MESSAGE_LENGTH} characters. "
            f"Read {path} before you answer. {message[:_MAX_MESSAGE_LENGTH]}…"
        )
    actions = [types.MessageActionItem(label) for label in labels]
    request = types.ShowMessageRequestParams(types.MessageType.Warning, message, actions)
    action = await state.window_show_message_request_async(request)
    return [action.title] if action else []


def _format_message(text: str) -> str:
    """Return `text` on one line, marking the line breaks inside a command, which affect it."""
    heading, *lines = escape_links(text).split("\n")
    return " ".join([heading, " ⏎ ".join(lines[:-1]), *lines[-1:]]).rstrip()


async def ask_model_question(
    state: ServerState, conversation_id: str, question: UserQuestion
) -> str | None:
    """Return the user's answer to the model's `question`, or None."""
    prompt = Prompt("question", question.text, question.options, question.allows_multiple)
    try:
        return ", ".join(await ask_question(state, prompt, conversation_id)) or None
    except JsonRpcException:
        return None


async def request_approval(
    state: ServerState, question: Question, *, conversation_id: str = "", in_actions: bool = False
) -> Answer:
    """Return the user's answer to `question`, or `no` if it is dismissed or cannot be shown.

    With `in_actions`, an editor that has no dialog gets the answers as code actions.
    """
    answers = {question.get_answer_label(answer): answer for answer in question.answers}
    choices = [(label, "") for label in answers]
    prompt = Prompt("approval", question.text, choices, diff=question.diff)
    try:
        labels = await ask_question(state, prompt, conversation_id)
    except JsonRpcException:
        if in_actions and state.get_capability("text_document.code_action"):
            labels = await _offer_code_actions(state, question, list(answers))
        else:
            # Helix shows only the latest message, so send this one after the command's error.
            warning = (
                "The editor rejected `window/showMessageRequest`, so approval cannot be requested. "
                f"Run `skillsd trust` or add an allow rule. {_format_message(question.text)}"
            )
            asyncio.get_running_loop().call_later(0.2, state.show_message, warning)
            labels = []
    return answers.get(labels[0], "no") if labels else "no"


async def _offer_code_actions(
    state: ServerState, question: Question, labels: list[str]
) -> list[str]:
    """Offer each of `labels` as a code action in every file, and wait until one is executed."""
    question_id, subject = str(uuid4()), escape_control_characters(question.subject)
    subject = subject.replace("\n", " ⏎ ")
    if len(subject) > _MAX_ACTION_SUBJECT_LENGTH and question.kind != "trust":
        await show_text(state, "question", question.text)
    # The refusal comes first, because the editor preselects the first action.
    actions = [
        types.Command(
            f"{label}: {subject}", "skillsd.answer", arguments=[{"id": question_id, "label": label}]
        )
        for label in (labels[-1], *labels[:-1])
    ]
    answer: asyncio.Future[str] = asyncio.get_running_loop().create_future()
    state.action_questions[question_id] = (actions, answer)
    state.show_message(f"Answer with a code action. {_format_message(question.text)}")
    try:
        return [await asyncio.wait_for(answer, _ACTION_TIMEOUT_SECONDS)]
    except TimeoutError:
        return []
    finally:
        del state.action_questions[question_id]
