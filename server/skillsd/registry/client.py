"""The HTTP registry client, which verifies every digest and falls back to a cache when offline."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from hashlib import sha256
from urllib.parse import quote

import httpx2
import msgspec

from skillsd.bundle.files import Bundle, compute_digest
from skillsd.bundle.names import SkillReference
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.registry import models
from skillsd.registry.models import (
    DeprecationRequest,
    ErrorResponse,
    PinRequest,
    PushResult,
    Release,
)
from skillsd.system import directories, http
from skillsd.system.files import read_bytes, write_file_atomically
from skillsd.system.log import IgnoreOSError, log_debug


class RegistryClient:
    def __init__(
        self,
        url: str,
        token: str | None,
        warn: Callable[[str], None],
        *,
        use_offline_cache: bool = True,
    ) -> None:
        self._url, self._warn, self._use_offline_cache = url, warn, use_offline_cache
        self._http_client = http.create_http_client(url)
        if token:
            self._http_client.headers["authorization"] = f"Bearer {token}"
        self._cache_directory = os.path.join(directories.get_cache_directory(), "registry")
        self._connection_error: SkillsdError | None = None

    def close(self) -> None:
        self._http_client.close()

    def push_bundle(self, files: Bundle, *, allow_tokens: bool = False) -> PushResult:
        path = "/skills?allow_tokens=true" if allow_tokens else "/skills"
        result = self._request_json(
            "POST", path, PushResult, msgspec.Raw(models.encode_bundle(files))
        )
        if result.release.digest != (expected_digest := compute_digest(files)):
            raise SkillsdError(
                ErrorCode.DIGEST_MISMATCH,
                f"The registry {self._url} stored the upload with the digest "
                f"{result.release.digest}; expected {expected_digest}.",
            )
        return result

    def resolve_release(self, reference: SkillReference) -> Release:
        """Resolve `reference` on the server, or from the offline cache if it is unreachable."""
        if self._connection_error is None:  # do not wait for an unreachable server twice
            try:
                return self._accept_release(
                    reference, self._request_json("GET", _build_skill_path(reference), Release)
                )
            except SkillsdError as error:
                if error.code == ErrorCode.UNKNOWN_SKILL:
                    self._evict_release(reference)
                if error.code != ErrorCode.REGISTRY_UNAVAILABLE:
                    raise
                self._connection_error = error
                if self._use_offline_cache:
                    self._warn(f"{error} Using cached responses.")
        if not self._use_offline_cache:
            raise self._connection_error
        with suppress(OSError, SkillsdError):
            return models.decode_json(self._read_cache(self._make_cache_key(reference)), Release)
        raise SkillsdError(
            self._connection_error.code,
            f"{self._connection_error} Skill {reference} is not in the cache.",
        )

    def read_bundle(self, digest: str) -> Bundle:
        name = digest.replace(":", "-")
        with suppress(OSError, SkillsdError):
            return models.decode_verified_bundle(self._read_cache(name), digest)
        encoded_bundle = self._send_request("GET", f"/bundles/{digest}")
        files = models.decode_verified_bundle(encoded_bundle, digest)
        self._write_cache(name, encoded_bundle)
        return files

    def list_skills(self, after: str = "") -> list[Release]:
        return self._request_json("GET", f"/skills?after={quote(after)}", list[Release])

    def list_versions(self, name: str) -> list[Release]:
        return self._request_json("GET", f"/versions/{name}", list[Release])

    def set_deprecated(self, reference: SkillReference, deprecated: bool) -> Release:
        release = self._request_json(
            "PATCH", _build_skill_path(reference), Release, DeprecationRequest(deprecated)
        )
        self._evict_release(SkillReference(reference.name))
        return release

    def delete_releases(self, reference: SkillReference) -> list[Release]:
        deleted_releases = self._request_json("DELETE", _build_skill_path(reference), list[Release])
        for stale_reference in (
            SkillReference(reference.name),
            *(release.reference for release in deleted_releases),
        ):
            self._evict_release(stale_reference)
        return deleted_releases

    def pin_releases(
        self, run_id: str, references: Sequence[SkillReference], ttl_seconds: float
    ) -> list[Release]:
        pin_request = PinRequest([str(reference) for reference in references], ttl_seconds)
        releases = self._request_json("PUT", f"/pins/{run_id}", list[Release], pin_request)
        if len(releases) != len(references):
            raise self._make_invalid_response_error(
                f"expected {len(references)} pinned releases, got {len(releases)}"
            )
        return list(map(self._accept_release, references, releases, strict=True))

    def unpin_releases(self, run_id: str) -> None:
        self._send_request("DELETE", f"/pins/{run_id}")

    def _accept_release(self, requested_reference: SkillReference, release: Release) -> Release:
        """Verify that `release` matches `requested_reference`, then cache and return it."""
        if release.name != requested_reference.name or requested_reference.version not in (
            None,
            release.version,
        ):
            raise self._make_invalid_response_error(
                f"requested {requested_reference}, got {release.reference}"
            )
        for reference in {requested_reference, release.reference}:
            self._write_cache(self._make_cache_key(reference), msgspec.json.encode(release))
        return release

    def _request_json[Value](
        self, method: str, path: str, response_type: type[Value], body: object = None
    ) -> Value:
        response_body = self._send_request(method, path, body)
        try:
            return models.decode_json(response_body, response_type)
        except SkillsdError as error:
            raise self._make_invalid_response_error(error.message) from None

    def _send_request(self, method: str, path: str, body: object = None) -> bytes:
        """Send a request for `path` with the JSON `body`, and return the response body.

        Redirects are not followed, so the token is sent only to this server.
        """
        content = None if body is None else msgspec.json.encode(body)
        headers = {"content-type": "application/json"} if content else None
        try:
            with self._http_client.stream(
                method, self._url + path, content=content, headers=headers
            ) as response:
                response_body = http.read_body(response, models.ENCODED_BUNDLE_SIZE_LIMIT)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            log_debug("registry.request_failed", method=method, error_type=type(error).__name__)
            raise self._make_unavailable_error(str(error) or type(error).__name__) from None
        log_debug("registry.response", method=method, status=response.status_code)
        if response.is_success:
            return response_body
        status = f"{response.status_code} {response.reason_phrase}"
        if response.is_server_error:
            raise self._make_unavailable_error(status)
        try:
            error_detail = models.decode_json(response_body, ErrorResponse).error
        except SkillsdError:
            raise self._make_invalid_response_error(status) from None
        if error_detail.code == ErrorCode.UNAUTHORIZED:
            error_detail.message += (
                f" Set SKILLSD_REGISTRY={self._url} and SKILLSD_REGISTRY_TOKEN, or `url` and "
                "`token` under [registry] in your user config.toml."
            )
        raise SkillsdError(error_detail.code, error_detail.message)

    def _make_unavailable_error(self, reason: str) -> SkillsdError:
        message = f"The registry {self._url} cannot be reached: {reason.rstrip('.')}."
        return SkillsdError(ErrorCode.REGISTRY_UNAVAILABLE, message)

    def _make_invalid_response_error(self, reason: str) -> SkillsdError:
        message = f"{self._url} returned an invalid registry response: {reason}."
        return SkillsdError(ErrorCode.INVALID_RESPONSE, message)

    def _make_cache_key(self, reference: SkillReference) -> str:
        return f"answer-{sha256(f'{self._url} {reference}'.encode()).hexdigest()}"

    def _read_cache(self, name: str) -> bytes:
        return read_bytes(
            os.path.join(self._cache_directory, name), models.ENCODED_BUNDLE_SIZE_LIMIT
        )

    def _write_cache(self, name: str, data: bytes) -> None:
        # A full disk or a read-only home directory only prevents working offline.
        with IgnoreOSError("registry.cache_write_failed"):
            os.makedirs(self._cache_directory, mode=0o700, exist_ok=True)
            write_file_atomically(os.path.join(self._cache_directory, name), data, durable=False)

    def _evict_release(self, reference: SkillReference) -> None:
        with suppress(OSError):
            os.unlink(os.path.join(self._cache_directory, self._make_cache_key(reference)))


def _build_skill_path(reference: SkillReference) -> str:
    if reference.version is None:
        return f"/skills/{reference.name}"
    # A version of `..` must not be interpreted as the parent path segment.
    version = quote(reference.version, safe="")
    return f"/skills/{reference.name}/{version if version.strip('.') else '%2E' * len(version)}"
