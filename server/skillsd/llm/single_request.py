"""Sends one request without tools to an open model. The import is slow, so keep it lazy."""

from collections.abc import Sequence

from pydantic_ai.direct import model_request
from pydantic_ai.messages import BinaryContent, ModelRequest, UserPromptPart
from pydantic_ai.models import Model

from skillsd.llm.config import ModelConfig
from skillsd.llm.events import Usage
from skillsd.llm.provider import build_request_settings
from skillsd.system.text import replace_surrogates


async def send_single_request(
    model: Model,
    model_config: ModelConfig,
    instructions: str,
    message: str,
    images: Sequence[tuple[bytes, str]] = (),
) -> tuple[str, Usage]:
    """Return the text of the reply to `message` and its usage. Raises pydantic-ai's errors.

    `images` are pairs of data and media type.
    """
    text = replace_surrogates(message)
    parts = [BinaryContent(data, media_type=media_type) for data, media_type in images]
    prompt = UserPromptPart([text, *parts] if parts else text)
    request = ModelRequest([prompt], instructions=instructions)
    request_settings = build_request_settings(model_config)
    request_settings["request_timeout"] = model_config.timeout
    response = await model_request(model, [request], model_settings=request_settings)
    return response.text or "", Usage(1, response.usage.input_tokens, response.usage.output_tokens)
