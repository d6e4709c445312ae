"""Makes the ACP SDK answer a too deeply nested message with a parse error."""

from typing import Any

from acp import RequestError, _jsonrpc, _transport


def _decode_message(payload: str | bytes) -> dict[str, Any] | None:
    try:
        return _jsonrpc.decode_message(payload)
    except RecursionError:
        raise RequestError.parse_error({"details": "The JSON is nested too deeply."}) from None


def install_message_decoder() -> None:
    """Replace the SDK's decoder, whose `RecursionError` ends every session. It has no hook."""
    vars(_transport)["decode_message"] = _decode_message
