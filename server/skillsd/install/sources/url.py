"""Downloads over HTTP, with safe redirects, a size limit and an optional SHA-256 check."""

from collections.abc import Mapping
from hashlib import sha256
from typing import NamedTuple
from urllib.parse import urlsplit

lazy import httpx2

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.install.sources.file_tree import TOTAL_SIZE_LIMIT
from skillsd.install.sources.specifier import remove_url_secrets
lazy from skillsd.system import http

#: The limit for a response that declares a text type, and so is no archive.
_TEXT_SIZE_LIMIT = 16 << 20
_REDIRECT_LIMIT = 5


class Download(NamedTuple):
    #: The URL after redirects, against which relative URLs in `data` are resolved.
    url: str
    data: bytes

    @property
    def is_web_page(self) -> bool:
        start = self.data[:1024].removeprefix(b"\xef\xbb\xbf").lstrip().lower()
        return start.startswith((b"<!doctype html", b"<html"))


class RedirectError(SkillsdError):
    """A download failed because of a redirect that is unsafe or beyond the limit."""


def download_file(
    url: str,
    limit: int = TOTAL_SIZE_LIMIT,
    digest: str | None = None,
    headers: Mapping[str, str] = frozendict(),
) -> Download:
    """Download at most `limit` bytes from `url`.

    `digest` is the expected SHA-256 in hexadecimal, with or without the prefix `sha256:`.
    `headers` are not sent to another server that `url` redirects to.
    """
    try:
        with http.create_http_client(url) as client:
            download = _follow_redirects(client, url, limit, headers)
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        message = _format_failure(url, str(error) or type(error).__name__)
        raise SkillsdError(ErrorCode.SOURCE_UNAVAILABLE, message) from None
    if digest is not None:
        actual_digest = sha256(download.data).hexdigest()
        if actual_digest != (expected_digest := digest.lower().removeprefix("sha256:")):
            raise SkillsdError(
                ErrorCode.DIGEST_MISMATCH,
                f"{remove_url_secrets(url)} has the digest sha256:{actual_digest}; expected "
                f"sha256:{expected_digest[:64]}. Retry later, or report it to the publisher.",
            )
    return download


def is_safe_target(url: str, target_url: str) -> bool:
    """Return whether a response from `url` may direct a request to `target_url`.

    The user approved only the first server and scheme. Any other must be non-loopback https.
    """
    try:
        origin, target = httpx2.URL(url), httpx2.URL(url).join(target_url)
    except httpx2.InvalidURL, ValueError:
        return False
    return (origin.scheme, origin.netloc) == (target.scheme, target.netloc) or (
        target.scheme == "https" and not http.is_loopback_url(str(target))
    )


def _follow_redirects(
    client: httpx2.Client, first_url: str, limit: int, headers: Mapping[str, str]
) -> Download:
    url, reason = first_url, f"exceeded the limit of {_REDIRECT_LIMIT} redirects"
    for _ in range(_REDIRECT_LIMIT + 1):
        with client.stream("GET", url, headers=dict(headers)) as response:
            if response.next_request is None:
                return Download(url, _read_response(response, first_url, limit))
            redirect_url = str(response.next_request.url)
        if not is_safe_target(url, redirect_url):
            reason = f"refused an unsafe redirect to {remove_url_secrets(redirect_url)}"
            break
        if urlsplit(redirect_url)[:2] != urlsplit(url)[:2]:
            headers = {}
        url = redirect_url
    raise RedirectError(ErrorCode.SOURCE_UNAVAILABLE, _format_failure(first_url, reason))


def _read_response(response: httpx2.Response, url: str, limit: int) -> bytes:
    if response.status_code != 200:
        message = _format_failure(url, f"HTTP {response.status_code} {response.reason_phrase}")
        raise SkillsdError(ErrorCode.SOURCE_UNAVAILABLE, message, {"status": response.status_code})
    is_text = response.headers.get("content-type", "").startswith(("text/html", "text/markdown"))
    return http.read_body(response, min(limit, _TEXT_SIZE_LIMIT) if is_text else limit)


def _format_failure(url: str, reason: str) -> str:
    return f"Cannot download {remove_url_secrets(url)}: {reason}."
