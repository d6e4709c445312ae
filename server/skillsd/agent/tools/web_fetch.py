"""The `WebFetch` tool. The gate decides on each host that a request or a redirect reaches."""

import asyncio
import re
import socket
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple
lazy from urllib.request import getproxies, proxy_bypass

lazy import httpx2
lazy from markdownify import markdownify

from skillsd.agent.tools.base import PreparedToolCall, create_tool
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.permissions.approval import Decision, Question
from skillsd.permissions.gate import Gate
from skillsd.permissions.web_access import (
    decide_fetch,
    decide_private_fetch,
    is_public_address,
    normalize_host,
    parse_literal_address,
)
from skillsd.render.hooks.events import ToolOutput
from skillsd.runtime.conversation import Conversation
from skillsd.runtime.tool_definitions import Parameter, ToolDefinition
from skillsd.system.files import format_byte_size

_TIMEOUT_SECONDS = 60
_REDIRECT_LIMIT = 10
_BODY_SIZE_LIMIT = 5 << 20
_TEXT_LENGTH_LIMIT = 100_000
_URL_LENGTH_LIMIT = 4000
_TEXT_TYPE_PATTERN = r"|text/.*|application/(?:.*\+)?(?:json|xml|yaml|x-yaml|javascript|toml)"
_HEADERS = {"user-agent": "skillsd", "accept": "text/markdown, text/html;q=0.9, */*;q=0.8"}
_DEFINITION = ToolDefinition(
    "WebFetch",
    "Get a web page as Markdown, or another text resource as it is.",
    (
        Parameter("url", "An http or https URL."),
        Parameter("prompt", "What you need from the page. All of it is returned.", required=False),
    ),
)

#: Runs the hooks for a call with the given arguments, and authorizes it, or raises.
type CallAuthorizer = Callable[[str, dict[str, Any], PreparedToolCall], Awaitable[None]]


class _Response(NamedTuple):
    status_code: int
    redirect_location: str
    media_type: str
    text: str


class WebFetchTool:
    def __init__(self, conversation: Conversation, authorize_redirect: CallAuthorizer) -> None:
        self._conversation, self._authorize_redirect = conversation, authorize_redirect
        self.tool = create_tool(_DEFINITION, self._prepare_first_call)

    def _prepare_first_call(self, _gate: Gate, url: str, prompt: str = "") -> PreparedToolCall:
        return self._prepare_call(_parse_url(url.strip()), None)

    def _prepare_call(self, url: httpx2.URL, previous_url: httpx2.URL | None) -> PreparedToolCall:
        def check_permission(gate: Gate) -> Decision:
            if previous_url and _is_same_site(previous_url, url):
                return Decision("allow", "the redirect stays on the permitted host")
            return decide_fetch(gate, _get_host(url), is_redirect=previous_url is not None)

        title = f"{_DEFINITION.name} {url}"
        return PreparedToolCall(
            title, "read", "tool", title, check_permission, lambda: self._fetch_page(url)
        )

    async def _fetch_page(self, url: httpx2.URL) -> ToolOutput:
        addresses = await self._resolve_permitted_addresses(url)
        for _ in range(_REDIRECT_LIMIT + 1):
            response = await _send_request(url, addresses)
            if not response.redirect_location:
                text = await asyncio.to_thread(_format_response, url, response)
                return ToolOutput(text, response.status_code >= 400, response.status_code)
            previous_url, url = url, _parse_url(response.redirect_location, url)
            redirect_call = self._prepare_call(url, previous_url)
            await self._authorize_redirect(_DEFINITION.name, {"url": str(url)}, redirect_call)
            if url.raw_host != previous_url.raw_host or not addresses:
                addresses = await self._resolve_permitted_addresses(url)
        message = f"The request exceeded the limit of {_REDIRECT_LIMIT} redirects at {url}."
        raise SkillsdError(ErrorCode.LIMIT_EXCEEDED, message)

    async def _resolve_permitted_addresses(self, url: httpx2.URL) -> list[str]:
        """Return the addresses to connect to, or none if a proxy resolves the host.

        The request uses these addresses, so that a second DNS answer cannot bypass the check.
        """
        host = _get_host(url)
        literal_address = parse_literal_address(host)
        is_local = literal_address and not is_public_address(literal_address)
        if not is_local and _find_proxy(url):
            return []
        try:
            records = await asyncio.get_running_loop().getaddrinfo(
                host, None, type=socket.SOCK_STREAM
            )
        except (OSError, UnicodeError) as error:
            message = f"The host `{host}` cannot be resolved: {error}."
            raise SkillsdError(ErrorCode.TOOL_FAILED, message) from None
        addresses = list(dict.fromkeys(str(record[4][0]) for record in records))
        for address in addresses if literal_address is None else ():
            if not is_public_address(address):
                decision = decide_private_fetch(self._conversation.gate(), host, address)
                question = Question("tool", f"{_DEFINITION.name} {url}", "The model", decision)
                await self._conversation.confirm_question(question)
        return addresses


def _parse_url(text: str, base_url: httpx2.URL | None = None) -> httpx2.URL:
    """Return `text`, resolved against `base_url`, or raise `invalid-argument`."""
    try:
        url = base_url.join(text) if base_url else httpx2.URL(text)
        is_valid = url.scheme in ("http", "https") and url.host and not url.userinfo
        is_valid = is_valid and (url.port or 0) in range(1 << 16)
    except httpx2.InvalidURL, ValueError:
        is_valid = False
    if not is_valid or len(text) > _URL_LENGTH_LIMIT:
        message = (
            f"{'The redirect target' if base_url else '`url`'} must be an http or https URL of at "
            f"most {_URL_LENGTH_LIMIT:,} characters, with no user name; got {text[:200]!r}."
        )
        raise SkillsdError(ErrorCode.INVALID_ARGUMENT, message)
    return url


def _get_host(url: httpx2.URL) -> str:
    return normalize_host(url.raw_host.decode())


def _find_proxy(url: httpx2.URL) -> str | None:
    """Return the URL of the proxy that the environment selects for `url`, or None."""
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(_get_host(url)):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _is_same_site(first_url: httpx2.URL, second_url: httpx2.URL) -> bool:
    return (first_url.raw_host, first_url.port) == (second_url.raw_host, second_url.port)


async def _send_request(url: httpx2.URL, addresses: list[str]) -> _Response:
    """Send a GET request for `url` to the first of `addresses` that accepts a connection."""
    headers = _HEADERS | {"host": url.netloc.decode()}
    targets = [url.copy_with(host=address) for address in addresses] or [url]
    try:
        # With an explicit transport, the client cannot connect directly to an unchecked host.
        transport = httpx2.AsyncHTTPTransport(proxy=None if addresses else _find_proxy(url))
        async with (
            asyncio.timeout(_TIMEOUT_SECONDS),
            httpx2.AsyncClient(
                transport=transport, timeout=httpx2.Timeout(None, connect=10)
            ) as client,
        ):
            for target in targets[:-1]:
                try:
                    return await _read_response(client, target, url, headers)
                except httpx2.ConnectError, httpx2.ConnectTimeout:
                    continue
            return await _read_response(client, targets[-1], url, headers)
    except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError, ImportError) as error:
        is_timeout = isinstance(error, TimeoutError)
        cause = f"it exceeded the timeout of {_TIMEOUT_SECONDS} s" if is_timeout else repr(error)
        raise SkillsdError(
            ErrorCode.TOOL_FAILED, f"The request to {url} failed: {cause}."
        ) from None


async def _read_response(
    client: httpx2.AsyncClient, target: httpx2.URL, url: httpx2.URL, headers: dict[str, str]
) -> _Response:
    extensions = {"sni_hostname": url.raw_host.decode()}
    async with client.stream("GET", target, headers=headers, extensions=extensions) as response:
        if response.has_redirect_location:
            return _Response(response.status_code, response.headers["location"], "", "")
        media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
        if not re.fullmatch(_TEXT_TYPE_PATTERN, media_type):
            message = f"{url} has the type `{media_type[:80]}`. WebFetch returns only text."
            raise SkillsdError(ErrorCode.UNSUPPORTED, message)
        body = bytearray()
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > _BODY_SIZE_LIMIT:
                message = f"{url} exceeds the limit of {format_byte_size(_BODY_SIZE_LIMIT)}."
                raise SkillsdError(ErrorCode.LIMIT_EXCEEDED, message)
        text = body.decode(response.encoding or "utf-8", "replace").removeprefix("\ufeff")
        return _Response(response.status_code, "", media_type, text)


def _format_response(url: httpx2.URL, response: _Response) -> str:
    text = response.text
    if "html" in response.media_type:
        try:
            text = markdownify(text, heading_style="ATX", strip=["img"]).strip()
        except RecursionError:
            message = f"The HTML of {url} is nested too deeply to convert."
            raise SkillsdError(ErrorCode.LIMIT_EXCEEDED, message) from None
    if len(text) > _TEXT_LENGTH_LIMIT:
        notice = f"[Truncated to the limit of {_TEXT_LENGTH_LIMIT:,} characters.]"
        text = f"{text[:_TEXT_LENGTH_LIMIT]}\n{notice}"
    return f"HTTP {response.status_code} from {url}\n\n{text}"
