"""Generation of the OpenAPI document from the table of operations."""

import re
from typing import Any

import msgspec

from skillsd.registry.models import (
    DeprecationRequest,
    EncodedBundle,
    EncodedFile,
    ErrorDetail,
    ErrorResponse,
    PinRequest,
    PushResult,
    Release,
)
from skillsd.registry.routes import OPERATIONS, PARAMETER_PATTERNS, Operation

_REFERENCE_PREFIX = "#/components/schemas/"
#: The public name of each schema, by the class name under which msgspec generates it.
_SCHEMA_NAMES = {
    DeprecationRequest.__name__: "Deprecation",
    ErrorResponse.__name__: "Failure",
    ErrorDetail.__name__: "Fault",
    EncodedBundle.__name__: "Packed",
    EncodedFile.__name__: "PackedFile",
    PinRequest.__name__: "PinRequest",
    PushResult.__name__: "Pushed",
    Release.__name__: "Release",
}


def build_openapi_document(*, anonymous_read: bool) -> dict[str, Any]:
    used_types = (
        body_type
        for operation in OPERATIONS
        for body_type in (operation.response_type, operation.request_type)
    )
    body_types = list(dict.fromkeys([ErrorResponse, *used_types]))
    schemas, components = msgspec.json.schema_components(body_types, ref_template="{name}")
    bodies = {
        body_type: {"content": {"application/json": {"schema": _resolve_references(schema)}}}
        for body_type, schema in zip(body_types, schemas, strict=True)
    }
    paths: dict[str, dict[str, Any]] = {}
    for operation in OPERATIONS:
        operation_object = _describe_operation(operation, bodies)
        if anonymous_read and operation.required_access == "read":
            operation_object["security"] = [{}, {"token": []}]
        paths.setdefault(operation.path, {})[operation.method.lower()] = operation_object
    return {
        "openapi": "3.1.0",
        "info": {"title": "skillsd registry", "version": "1"},
        "paths": paths,
        "security": [{"token": []}],
        "components": {
            "schemas": {
                _SCHEMA_NAMES[name]: _resolve_references(schema) | {"title": _SCHEMA_NAMES[name]}
                for name, schema in components.items()
            },
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _resolve_references(schema: Any) -> Any:
    """Return a copy of `schema` in which each `$ref` to a class name points to its component."""
    if isinstance(schema, list):
        return list(map(_resolve_references, schema))
    if not isinstance(schema, dict):
        return schema
    resolved = {key: _resolve_references(value) for key, value in schema.items()}
    if "$ref" in schema:
        resolved["$ref"] = _REFERENCE_PREFIX + _SCHEMA_NAMES[schema["$ref"]]
    return resolved


def _describe_operation(
    operation: Operation, bodies: dict[object, dict[str, Any]]
) -> dict[str, Any]:
    """Return the OpenAPI object for `operation`. `bodies` has the content object of each type."""
    parameter_locations = [(name, "path") for name in re.findall(r"{(\w+)}", operation.path)]
    parameter_locations += [(name, "query") for name in operation.query_parameters]
    responses = {
        "200": {"description": "Success", **bodies[operation.response_type]},
        "default": {"description": "Error, with its code and message", **bodies[ErrorResponse]},
    }
    if operation.response_type is PushResult:
        responses["201"] = {"description": "Stored for the first time", **bodies[PushResult]}
    token_kind = "publish token" if operation.required_access == "publish" else "token"
    operation_object: dict[str, Any] = {
        "operationId": operation.id,
        "summary": operation.handler.__doc__,
        "description": f"Requires a {token_kind}.",
        "parameters": [
            {
                "name": name,
                "in": location,
                "required": location == "path",
                "schema": {"type": "string", "pattern": f"^{PARAMETER_PATTERNS[name]}$"},
            }
            for name, location in parameter_locations
        ],
        "responses": responses,
    }
    if operation.request_type:
        operation_object["requestBody"] = {"required": True, **bodies[operation.request_type]}
    return operation_object
