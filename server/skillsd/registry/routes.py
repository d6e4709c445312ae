"""The table of HTTP operations, from which the server and its OpenAPI document are built."""

import re
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

import msgspec

from skillsd.bundle.files import DIGEST_PATTERN
from skillsd.bundle.names import (
    PUBLISHED_NAME_PATTERN,
    SkillReference,
    create_reference,
    parse_reference,
)
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.registry import models
from skillsd.registry.models import (
    DeprecationRequest,
    EncodedBundle,
    PinRequest,
    PushResult,
    Release,
)
from skillsd.registry.store import RegistryStore

HTTP_STATUS_BY_CODE: dict[str, int] = {
    ErrorCode.UNAUTHORIZED: 401,
    ErrorCode.FORBIDDEN: 403,
    ErrorCode.UNKNOWN_SKILL: 404,
    ErrorCode.VERSION_EXISTS: 409,
    ErrorCode.PINNED: 409,
    ErrorCode.LIMIT_EXCEEDED: 413,
    ErrorCode.REGISTRY_UNAVAILABLE: 503,
}
#: The pattern of each path or query parameter, in syntax that Python and JavaScript share.
PARAMETER_PATTERNS = {
    "name": PUBLISHED_NAME_PATTERN,
    "version": r"[^@\x00-\x1f\x7f]{1,256}",
    "digest": DIGEST_PATTERN.pattern,
    "after": r"(?:[a-z0-9-]|[^\x00-\x7f]){0,64}",
    "allow_tokens": "(?:true|false)?",
    "run": "[A-Za-z0-9_-]{1,64}",
}


class OperationRequest(NamedTuple):
    store: RegistryStore
    #: The path and query parameters, by name.
    parameters: Mapping[str, str]
    body: Any

    def get_reference(self) -> SkillReference:
        return create_reference(self.parameters["name"], self.parameters.get("version"))

    def get_validated_parameter(self, parameter: str) -> str:
        value, pattern = self.parameters.get(parameter, ""), PARAMETER_PATTERNS[parameter]
        if not re.fullmatch(pattern, value):
            raise SkillsdError(
                ErrorCode.INVALID_REQUEST,
                f"`{parameter}` must match {pattern}; got {value[:100]!r}.",
            )
        return value


class Operation(NamedTuple):
    #: The public `operationId` in the OpenAPI document.
    id: str
    method: str
    path: str
    #: `pin` is granted to any token, and never to an anonymous reader.
    required_access: Literal["read", "pin", "publish"]
    handler: Callable[[OperationRequest], object]
    response_type: object
    request_type: type | None = None
    query_parameters: tuple[str, ...] = ()


def list_skills(request: OperationRequest) -> list[Release]:
    """List the current version of up to 1,000 skills whose names sort after `after`."""
    return request.store.list_skills(request.get_validated_parameter("after"))


def publish_skill(request: OperationRequest) -> PushResult:
    """Publish files under the name and version in their SKILL.md. The operation is idempotent."""
    allow_tokens = request.get_validated_parameter("allow_tokens") == "true"
    return request.store.push_bundle(
        models.convert_encoded_bundle(request.body), allow_tokens=allow_tokens
    )


def resolve_latest_version(request: OperationRequest) -> Release:
    """Return the highest non-deprecated version, or the last published if they are unordered."""
    return request.store.resolve_release(request.get_reference())


def resolve_version(request: OperationRequest) -> Release:
    """Return the requested version, even if it is deprecated."""
    return request.store.resolve_release(request.get_reference())


def list_versions(request: OperationRequest) -> list[Release]:
    """List every version of a skill, newest first."""
    return request.store.list_versions(request.get_reference().name)


def deprecate_version(request: OperationRequest) -> Release:
    """Set whether a version is deprecated, which excludes it from resolving as the latest."""
    return request.store.set_deprecated(request.get_reference(), request.body.deprecated)


def delete_skill(request: OperationRequest) -> list[Release]:
    """Delete every version, unless an unfinished run has one pinned."""
    return request.store.delete_releases(request.get_reference())


def delete_version(request: OperationRequest) -> list[Release]:
    """Delete one version, unless an unfinished run has it pinned."""
    return request.store.delete_releases(request.get_reference())


def download_bundle(request: OperationRequest) -> msgspec.Raw:
    """Return the files of the bundle that has `digest`."""
    return msgspec.Raw(request.store.read_encoded_bundle(request.get_validated_parameter("digest")))


def pin_skills(request: OperationRequest) -> list[Release]:
    """Resolve skills for a run and protect them from deletion. Repeat the request to renew."""
    references = [parse_reference(text) for text in request.body.skills]
    return request.store.pin_releases(
        request.get_validated_parameter("run"), references, request.body.seconds
    )


def unpin_skills(request: OperationRequest) -> None:
    """Release the pins of a finished run."""
    request.store.unpin_releases(request.get_validated_parameter("run"))


OPERATIONS = (
    Operation(
        "list_skills",
        "GET",
        "/skills",
        "read",
        list_skills,
        list[Release],
        query_parameters=("after",),
    ),
    Operation(
        "publish",
        "POST",
        "/skills",
        "publish",
        publish_skill,
        PushResult,
        EncodedBundle,
        query_parameters=("allow_tokens",),
    ),
    Operation("resolve_latest", "GET", "/skills/{name}", "read", resolve_latest_version, Release),
    Operation("delete_skill", "DELETE", "/skills/{name}", "publish", delete_skill, list[Release]),
    Operation(
        "resolve_version", "GET", "/skills/{name}/{version}", "read", resolve_version, Release
    ),
    Operation(
        "deprecate",
        "PATCH",
        "/skills/{name}/{version}",
        "publish",
        deprecate_version,
        Release,
        DeprecationRequest,
    ),
    Operation(
        "delete_version",
        "DELETE",
        "/skills/{name}/{version}",
        "publish",
        delete_version,
        list[Release],
    ),
    Operation("list_versions", "GET", "/versions/{name}", "read", list_versions, list[Release]),
    Operation("download", "GET", "/bundles/{digest}", "read", download_bundle, EncodedBundle),
    Operation("pin", "PUT", "/pins/{run}", "pin", pin_skills, list[Release], PinRequest),
    Operation("unpin", "DELETE", "/pins/{run}", "pin", unpin_skills, None),
)
