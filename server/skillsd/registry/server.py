"""The registry's HTTP server."""

import logging
import socket
from collections.abc import Callable

import msgspec
import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.registry import models, openapi
from skillsd.registry.database import Database
from skillsd.registry.models import EncodedBundle, ErrorDetail, ErrorResponse, PushResult
from skillsd.registry.routes import HTTP_STATUS_BY_CODE, OPERATIONS, Operation, OperationRequest
from skillsd.registry.store import RegistryStore
from skillsd.registry.tokens import find_token, list_tokens
from skillsd.system.files import format_byte_size

_DEFAULT_BODY_SIZE_LIMIT = 1 << 20
_logger = logging.getLogger(__name__)


def create_app(database: Database, *, anonymous_read: bool = False) -> Starlette:
    """Build the ASGI application for `database`. With `anonymous_read`, reads need no token."""

    def authorize_request(operation: Operation, request: Request) -> RegistryStore:
        """Check the token of `request` for `operation`, and return a store for its owner."""
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        if not scheme and anonymous_read and operation.required_access == "read":
            return RegistryStore(database, "anonymous")
        token = find_token(database, secret.strip()) if scheme.lower() == "bearer" else None
        if token is None:
            reason = (
                "does not recognize the bearer token in the Authorization header"
                if scheme
                else f"requires a bearer token with {operation.required_access} access"
            )
            raise SkillsdError(ErrorCode.UNAUTHORIZED, f"The registry {reason}.")
        if operation.required_access == "publish" and token.access != "publish":
            raise SkillsdError(
                ErrorCode.FORBIDDEN,
                f"The token {token.name} has read access only. Use a token created with --publish.",
            )
        return RegistryStore(database, token.name)

    def run_operation(
        operation: Operation,
        request: Request,
        store: RegistryStore | None = None,
        body: bytes = b"",
    ) -> Response:
        store = store or authorize_request(operation, request)
        query_parameters = {
            name: request.query_params.get(name, "") for name in operation.query_parameters
        }
        decoded_body = (
            models.decode_json(body, operation.request_type) if operation.request_type else None
        )
        result = operation.handler(
            OperationRequest(store, query_parameters | request.path_params, decoded_body)
        )
        return _build_json_response(
            result, 201 if isinstance(result, PushResult) and result.created else 200
        )

    def build_route(path: str) -> Route:
        operations_by_method = {
            operation.method: operation for operation in OPERATIONS if operation.path == path
        }

        async def handle_request(request: Request) -> Response:
            operation = operations_by_method["GET" if request.method == "HEAD" else request.method]
            if operation.request_type is None:
                return await run_in_threadpool(run_operation, operation, request)
            # Authorize first, so that an unauthorized client cannot make the server buffer a body.
            store = await run_in_threadpool(authorize_request, operation, request)
            limit = (
                models.ENCODED_BUNDLE_SIZE_LIMIT
                if operation.request_type is EncodedBundle
                else _DEFAULT_BODY_SIZE_LIMIT
            )
            body = await _read_request_body(request, limit)
            return await run_in_threadpool(run_operation, operation, request, store, body)

        # A version may contain a slash.
        return Route(
            path.replace("{version}", "{version:path}"),
            handle_request,
            methods=list(operations_by_method),
        )

    def check_health(request: Request) -> Response:
        find_token(database, "")
        return _build_json_response({"status": "ok"})

    openapi_document = openapi.build_openapi_document(anonymous_read=anonymous_read)
    routes = [
        build_route(path) for path in dict.fromkeys(operation.path for operation in OPERATIONS)
    ]
    routes += [
        Route("/health", check_health),
        Route("/openapi.json", lambda request: _build_json_response(openapi_document)),
    ]
    handlers = dict.fromkeys((SkillsdError, HTTPException, ClientDisconnect), _handle_error)
    return Starlette(routes=routes, exception_handlers=handlers)


async def _read_request_body(request: Request, limit: int) -> bytes:
    size_error = SkillsdError(
        ErrorCode.LIMIT_EXCEEDED,
        f"The body of the {request.method} request exceeds the limit of "
        f"{format_byte_size(limit)}. Reduce the size of the body.",
    )
    if int(request.headers.get("content-length", 0)) > limit:
        raise size_error
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise size_error
    return bytes(body)


def _build_json_response(value: object, status: int = 200) -> Response:
    headers = {"x-content-type-options": "nosniff"}
    if status == 401:
        headers["www-authenticate"] = "Bearer"
    return Response(msgspec.json.encode(value), status, headers, "application/json")


async def _handle_error(request: Request, error: Exception) -> Response:
    """Convert `error` to a JSON error response, hiding the details of a database failure."""
    if isinstance(error, HTTPException):
        response = _build_json_response(
            ErrorResponse(ErrorDetail(ErrorCode.INVALID_REQUEST, error.detail)), error.status_code
        )
        response.headers.update(error.headers or {})
        return response
    if not isinstance(error, SkillsdError):
        return _build_json_response(
            ErrorResponse(
                ErrorDetail(
                    ErrorCode.INVALID_REQUEST,
                    "The client disconnected before sending the whole request body.",
                )
            ),
            400,
        )
    message = error.message
    if error.code == ErrorCode.REGISTRY_UNAVAILABLE:
        _logger.error("%s", message)
        message = "The registry cannot reach its database."
    return _build_json_response(
        ErrorResponse(ErrorDetail(error.code, message)), HTTP_STATUS_BY_CODE.get(error.code, 400)
    )


def serve_registry(
    database: Database,
    host: str,
    port: int,
    anonymous_read: bool,
    print_message: Callable[[str], None],
) -> None:
    """Serve `database` on `host` and `port` until interrupted.

    `print_message` receives the address once the socket accepts connections.
    """
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        message = (
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another port with --port."
        )
        raise SkillsdError(ErrorCode.REGISTRY_UNAVAILABLE, message) from None
    # Accepted connections inherit this. Without it, each reply's body waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    app = create_app(database, anonymous_read=anonymous_read)
    config = uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=30)
    display_host = f"[{host}]" if ":" in host else host
    print_message(f"Serving the registry at http://{display_host}:{listener.getsockname()[1]}")
    if not list_tokens(database):
        print_message(
            "The registry has no tokens. Create one: skillsd registry token create NAME --publish"
        )
    with listener:
        uvicorn.Server(config).run([listener])
