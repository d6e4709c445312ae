"""Puts the model's questions to the user as ACP form elicitations."""

from typing import Any

import acp
from acp import schema

from skillsd.api.types import UserQuestion
from skillsd.system.text import escape_control_characters


async def ask_user(client: acp.Client, session_id: str, question: UserQuestion) -> str | None:
    """Return the user's answer to `question`, or None if the user or the editor declines."""
    choices = [
        {"const": option.label, "title": escape_control_characters(option.display_text)}
        for option in question.options
    ]
    choice_schema: dict[str, Any] = {"type": "string", "oneOf": choices}
    if question.allows_multiple:
        choice_schema = {"type": "array", "items": {"anyOf": choices}}
    properties = {
        "choice": choice_schema | {"title": escape_control_characters(question.header) or "Answer"},
        "other": {"type": "string", "title": "Other"},
    }
    mode = schema.ElicitationFormSessionMode.model_validate(
        {"sessionId": session_id, "requestedSchema": {"properties": properties}}
    )
    try:
        response = await client.create_elicitation(escape_control_characters(question.text), mode)
    except acp.RequestError, ValueError:  # an error response or a malformed response
        return None
    if not isinstance(response, schema.AcceptElicitationResponse):
        return None
    content = response.model_dump().get("content") or {}
    choice = content.get("choice")
    answers = [*(choice if isinstance(choice, list) else [choice]), content.get("other")]
    return ", ".join(str(answer) for answer in answers if answer) or None
