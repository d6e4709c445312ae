"""Sends a single request to a model, and validates its JSON reply."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable
from importlib import import_module

import msgspec

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.llm.config import choose_permitted_model, read_model_config
from skillsd.settings.layers import Settings
from skillsd.system.text import collapse_to_line
lazy from skillsd.llm.provider import convert_model_errors, open_model
lazy from skillsd.llm.single_request import send_single_request

#: Accepts `(instructions, message)` and returns the text of the model's reply.
type CompletionFunction = Callable[[str, str], Awaitable[str]]

_MAX_REPLY_LENGTH = 1 << 20
_OBJECT_START_PATTERN = re.compile(r'\{\s*["}]')


def create_completion_function(
    settings: Settings, requested_model: str | None = None
) -> CompletionFunction:
    """Return a function that sends one request, without tools, to the selected model.

    The provider is imported and the configuration validated only at the first call.
    """

    async def request_completion(instructions: str, message: str) -> str:
        name = choose_permitted_model(settings, requested_model)
        model_config = read_model_config(settings.config)
        # The import takes about a second, so it runs off the event loop.
        await asyncio.to_thread(import_module, "skillsd.llm.single_request")
        with convert_model_errors(name):
            async with await asyncio.to_thread(open_model, name, model_config) as model:
                text, _ = await send_single_request(model, model_config, instructions, message)
                return text

    return request_completion


async def request_json[Reply](
    completion_function: CompletionFunction,
    instructions: str,
    data: object,
    reply_type: type[Reply],
    reply_name: str,
) -> Reply:
    """Send `data` to the model and return its JSON reply as `reply_type`.

    `data` is sent as JSON, so that its content cannot be mistaken for `instructions`. An unusable
    reply raises `invalid-reply`, with `reply_name` in the message.
    """
    text = await completion_function(instructions, json.dumps(data, ensure_ascii=False))
    if len(text) > _MAX_REPLY_LENGTH:
        raise make_invalid_reply_error(
            reply_name,
            f"The reply exceeds the limit of {_MAX_REPLY_LENGTH:,} characters; got {len(text):,}",
        )
    # Models may surround the JSON object with reasoning, prose or a code fence.
    text = text.rpartition("</think>")[2]
    start_match = _OBJECT_START_PATTERN.search(text)
    try:
        value, _ = json.JSONDecoder().raw_decode(text, start_match.start() if start_match else 0)
        return msgspec.convert(value, reply_type, strict=False)
    except msgspec.ValidationError as error:
        raise make_invalid_reply_error(reply_name, collapse_to_line(str(error), 200)) from None
    except ValueError, RecursionError:
        raise make_invalid_reply_error(reply_name, "The reply is not a JSON object") from None


def make_invalid_reply_error(reply_name: str, cause: str) -> SkillsdError:
    message = f"The model's {reply_name} was invalid and was not stored. {cause}."
    return SkillsdError(
        ErrorCode.INVALID_REPLY, f"{message} Retry, or configure a different model."
    )


def truncate_middle(text: str, limit: int) -> str:
    """Return `text`, with its middle replaced by a marker if it exceeds `limit` characters."""
    if len(text) <= limit:
        return text
    return f"{text[: limit * 2 // 3]} […] {text[-(limit // 3) :]}"
