"""The registry's data types and protocol, shared by the database store and the HTTP client."""

from collections.abc import Sequence
from typing import Annotated, Literal, Protocol

import msgspec

from skillsd.bundle.files import (
    DIGEST_PATTERN,
    FILE_LIMIT,
    SIZE_LIMIT,
    Bundle,
    BundleFile,
    compute_digest,
    validate_bundle,
)
from skillsd.bundle.names import SkillReference
from skillsd.errors import ErrorCode, SkillsdError

#: Base64 adds a third, and every path may be as long as its limit.
ENCODED_BUNDLE_SIZE_LIMIT = SIZE_LIMIT * 4 // 3 + (8 << 20)
PIN_SECONDS_LIMIT = 3600
PAGE_SIZE = 1000
_LISTING_LIMIT = 1_000_000


class Release(msgspec.Struct, frozen=True):
    """The metadata of one published version of a skill."""

    name: str
    version: str
    digest: Annotated[str, msgspec.Meta(pattern=f"^{DIGEST_PATTERN.pattern}$")]
    description: str
    deprecated: bool
    #: Unix time in seconds.
    published_at: int
    publisher: str

    @property
    def reference(self) -> SkillReference:
        return SkillReference(self.name, self.version)


class PushResult(msgspec.Struct):
    """The published release, and whether this push created it."""

    release: Release
    created: bool


class DeprecationRequest(msgspec.Struct, forbid_unknown_fields=True):
    deprecated: bool


class PinRequest(msgspec.Struct, forbid_unknown_fields=True):
    """The skills to pin, each as `name` or `name@version`, and the pins' lifetime in seconds."""

    skills: Annotated[list[str], msgspec.Meta(max_length=1000)]
    seconds: Annotated[float, msgspec.Meta(gt=0, le=PIN_SECONDS_LIMIT)]


class ErrorDetail(msgspec.Struct):
    code: str
    message: str


class ErrorResponse(msgspec.Struct):
    error: ErrorDetail


class EncodedFile(msgspec.Struct):
    data: bytes
    executable: bool = False


class EncodedBundle(msgspec.Struct):
    """A skill's encoded files, keyed by relative path."""

    format: Literal[1]
    files: Annotated[dict[str, EncodedFile], msgspec.Meta(max_length=FILE_LIMIT)]


def encode_bundle(files: Bundle) -> bytes:
    return msgspec.json.encode(
        EncodedBundle(1, {path: EncodedFile(*files[path]) for path in sorted(files)})
    )


def decode_json[Value](data: bytes, value_type: type[Value]) -> Value:
    try:
        return msgspec.json.decode(data, type=value_type)
    except (ValueError, RecursionError) as error:
        raise SkillsdError(
            ErrorCode.INVALID_REQUEST,
            f"The HTTP body is invalid JSON or violates the API schema: {error}",
        ) from None


def convert_encoded_bundle(encoded_bundle: EncodedBundle) -> Bundle:
    files = {
        path: BundleFile(file.data, file.executable) for path, file in encoded_bundle.files.items()
    }
    validate_bundle(files)
    return files


def decode_verified_bundle(data: bytes, digest: str) -> Bundle:
    """Decode and validate the bundle in `data`, and raise unless its digest equals `digest`."""
    files = convert_encoded_bundle(decode_json(data, EncodedBundle))
    if (actual_digest := compute_digest(files)) != digest:
        message = (
            f"The registry returned content with the digest {actual_digest}; expected {digest}."
        )
        raise SkillsdError(ErrorCode.DIGEST_MISMATCH, f"{message} The content was discarded.")
    return files


class Registry(Protocol):
    def push_bundle(self, files: Bundle, *, allow_tokens: bool = False) -> PushResult:
        """Publish `files` under the name and version in their SKILL.md.

        A token or password in an ordinary file is refused unless `allow_tokens` is set.
        """

    def resolve_release(self, reference: SkillReference) -> Release: ...

    def read_bundle(self, digest: str) -> Bundle:
        """Return the files of the bundle with `digest`, after verifying that digest."""

    def list_skills(self, after: str = "") -> list[Release]:
        """Return a page of the skills whose names sort after `after`.

        Each is the release to which its name resolves, or else its last deprecated version.
        """

    def list_versions(self, name: str) -> list[Release]:
        """Return the releases of the skill `name`, newest first."""

    def set_deprecated(self, reference: SkillReference, deprecated: bool) -> Release: ...

    def delete_releases(self, reference: SkillReference) -> list[Release]: ...

    def pin_releases(
        self, run_id: str, references: Sequence[SkillReference], ttl_seconds: float
    ) -> list[Release]:
        """Resolve `references` and protect them from deletion for `ttl_seconds`, atomically.

        Call again with the same `run_id` to renew the pins.
        """

    def unpin_releases(self, run_id: str) -> None: ...

    def close(self) -> None: ...


def list_all_skills(registry: Registry) -> list[Release]:
    releases = page = registry.list_skills()
    while len(page) == PAGE_SIZE:
        page = registry.list_skills(after=page[-1].name)
        releases = releases + page
        if len(releases) > _LISTING_LIMIT:
            raise SkillsdError(
                ErrorCode.LIMIT_EXCEEDED,
                f"The registry listing exceeds the limit of {_LISTING_LIMIT:,} skills; got at "
                f"least {len(releases):,}. Request a skill by name instead.",
            )
    return releases
