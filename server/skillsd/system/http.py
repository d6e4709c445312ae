"""HTTP requests with limits on time and size."""

import ipaddress
import time
from urllib.parse import urlsplit

import httpx2

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.system.files import format_byte_size

_REQUEST_TIMEOUT = httpx2.Timeout(60, connect=5)
_BODY_TIMEOUT_SECONDS = 600


def is_loopback_url(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def create_http_client(url: str) -> httpx2.Client:
    # Compression is off, so that the size limit applies to the content. Loopback bypasses proxies.
    headers = {"user-agent": "skillsd", "accept-encoding": "identity"}
    return httpx2.Client(
        headers=headers, timeout=_REQUEST_TIMEOUT, trust_env=not is_loopback_url(url)
    )


def read_body(response: httpx2.Response, limit: int) -> bytes:
    """Return the body of `response`. Raise if it exceeds `limit` bytes or the overall timeout."""
    deadline = time.monotonic() + _BODY_TIMEOUT_SECONDS
    body = bytearray()
    for chunk in response.iter_raw():
        body += chunk
        if len(body) > limit:
            message = (
                f"The response from {response.url.host} exceeds the limit of "
                f"{format_byte_size(limit)}."
            )
            raise SkillsdError(ErrorCode.LIMIT_EXCEEDED, message)
        if time.monotonic() > deadline:
            raise httpx2.ReadTimeout(
                f"the response from {response.url.host} exceeded the timeout of "
                f"{_BODY_TIMEOUT_SECONDS} s"
            )
    return bytes(body)
