"""Protocol version detection, error conversion and pagination for MCP."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from mcp.server.context import ServerRequestContext
from mcp.shared.exceptions import MCPError
from mcp_types import INTERNAL_ERROR, INVALID_PARAMS
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from skillsd.api.types import Skill
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.system.log import log_debug
from skillsd.system.text import replace_surrogates

type RequestContext = ServerRequestContext[Any, Any]

_INVALID_PARAMS_CODES = (
    ErrorCode.UNKNOWN_SKILL,
    ErrorCode.UNKNOWN_TOOL,
    ErrorCode.UNKNOWN_QUESTION,
    ErrorCode.NOT_INVOCABLE,
    ErrorCode.INVALID_ARGUMENT,
)
_CURSOR_PREFIX = "after:"
_MIN_PAGE_SIZE = 500
# The SDK's client aborts a listing of more than 100 pages.
_TARGET_PAGE_COUNT = 50


def is_stateless(context: RequestContext) -> bool:
    """Return whether the request uses version 2026-07-28 or later, which has no handshake."""
    return context.protocol_version in MODERN_PROTOCOL_VERSIONS


def to_skillsd_error(error: SkillsdError | OSError) -> SkillsdError:
    return error if isinstance(error, SkillsdError) else SkillsdError.from_os_error(error)


@contextmanager
def translate_errors() -> Iterator[None]:
    """Convert `SkillsdError` and `OSError` to `MCPError`, with the error code in its data."""
    try:
        yield
    except (SkillsdError, OSError) as cause:
        error = to_skillsd_error(cause)
        log_debug("mcp.request_failed", code=error.code)
        rpc_code = INVALID_PARAMS if error.code in _INVALID_PARAMS_CODES else INTERNAL_ERROR
        raise MCPError(rpc_code, replace_surrogates(error.message), {"code": error.code}) from None


def _make_cursor_error(cursor: str) -> MCPError:
    message = f"Invalid `cursor` {cursor[:100]!r}. Omit it, or pass the previous `nextCursor`."
    return MCPError(INVALID_PARAMS, message)


def require_first_page(cursor: str | None) -> None:
    """Raise `MCPError` if `cursor` is set, for a list that has only one page."""
    if cursor:
        raise _make_cursor_error(cursor)


def paginate_skills(
    sorted_skills: Sequence[Skill], cursor: str | None
) -> tuple[Sequence[Skill], str | None]:
    """Return the page of `sorted_skills` after `cursor`, and the next cursor or None.

    A cursor contains a skill name, not an index, so it stays valid when the catalog changes.
    """
    if cursor and not cursor.startswith(_CURSOR_PREFIX):
        raise _make_cursor_error(cursor)
    previous_name = (cursor or "").removeprefix(_CURSOR_PREFIX)
    start = bisect_right(sorted_skills, previous_name, key=lambda skill: skill.name)
    end = start + max(_MIN_PAGE_SIZE, len(sorted_skills) // _TARGET_PAGE_COUNT)
    return sorted_skills[start:end], _CURSOR_PREFIX + sorted_skills[end - 1].name if end < len(
        sorted_skills
    ) else None
