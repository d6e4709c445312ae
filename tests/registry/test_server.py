"""Tests of the registry server's authorization, OpenAPI document, validation and replicas."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import httpx2
import jsonschema
import pytest
import sqlalchemy as sql

from skillsd.bundle.files import compute_digest
from skillsd.bundle.names import SkillReference
from skillsd.errors import SkillsdError
from skillsd.registry import models
from skillsd.registry.client import RegistryClient
from skillsd.registry.database import Database
from skillsd.registry.routes import OPERATIONS
from skillsd.registry.server import create_app
from skillsd.registry.store import RegistryStore
from skillsd.registry.tokens import create_token, revoke_token
from tests.support.builders import expect_error, make_release_files
from tests.support.registry_servers import serve_asgi_app, start_replica

PATH_PARAMETERS = {
    "name": "notes",
    "version": "1.0",
    "run": "run",
    "digest": compute_digest(make_release_files()),
}
REQUEST_BODIES = {
    "POST": models.encode_bundle(make_release_files()),
    "PATCH": b'{"deprecated": true}',
    "PUT": b'{"skills": ["notes@1.0"], "seconds": 0.001}',
}
CLIENT_COUNT = 50


@contextmanager
def start_server(database, **options):
    """Publish notes@1.0, serve `database` and yield a plain HTTP client for the server."""
    RegistryStore(database, "team").push_bundle(make_release_files())
    with (
        serve_asgi_app(create_app(database, **options)) as url,
        httpx2.Client(base_url=url, trust_env=False) as http_client,
    ):
        yield http_client


@pytest.fixture
def http_client(database):
    with start_server(database) as http_client:
        yield http_client


def send_request(http_client, operation, token=None):
    """Send a valid request for `operation` and return the response."""
    headers = {"authorization": f"Bearer {token}"} if token else {}
    path, body = operation.path.format(**PATH_PARAMETERS), REQUEST_BODIES.get(operation.method)
    return http_client.request(operation.method, path, content=body, headers=headers)


@pytest.mark.slow
@pytest.mark.parametrize("anonymous_read", [False, True])
def test_server_each_operation_requires_matching_token(database, anonymous_read):
    read_token = create_token(database, "ci", "read")
    with start_server(database, anonymous_read=anonymous_read) as http_client:

        def get_status(operation, token=None):
            return send_request(http_client, operation, token).status_code

        for operation in OPERATIONS:
            is_public = anonymous_read and operation.method == "GET"
            assert get_status(operation) == (200 if is_public else 401)
            assert get_status(operation, "skillsd_wrong") == 401
            allows_reader = operation.method == "GET" or operation.path.startswith("/pins")
            assert get_status(operation, read_token) == (200 if allows_reader else 403)
        revoke_token(database, "ci")
        assert get_status(OPERATIONS[0], read_token) == 401
    assert not RegistryStore(database, "team").resolve_release(SkillReference("notes")).deprecated


def test_create_token_stores_no_plaintext(database):
    token = create_token(database, "ci", "publish")
    [row] = database.read_rows(sql.text("SELECT * FROM tokens"))
    assert token.removeprefix("skillsd_") not in repr(tuple(row))


def test_unpin_by_other_token_keeps_pin(database):
    owner_store, other_store = (
        RegistryStore(database, "pin-owner"),
        RegistryStore(database, "other"),
    )
    owner_store.push_bundle(make_release_files())
    owner_store.pin_releases("run", [SkillReference("notes")], 60)
    other_store.pin_releases("run", [], 60)
    other_store.unpin_releases("run")
    with expect_error("pinned", "pin-owner"):
        other_store.delete_releases(SkillReference("notes"))


@pytest.mark.slow
def test_server_responses_match_openapi_document(http_client, database):
    token, store = create_token(database, "ci", "publish"), RegistryStore(database, "team")
    document = http_client.get("/openapi.json").json()
    assert "patch" in document["paths"]["/skills/{name}/{version}"]
    for operation in OPERATIONS:
        store.push_bundle(make_release_files())
        store.set_deprecated(SkillReference("notes", "1.0"), False)
        specification = document["paths"][operation.path][operation.method.lower()]
        parameters = specification["parameters"]
        path_names = [parameter["name"] for parameter in parameters if parameter["in"] == "path"]
        assert path_names == re.findall(r"{(\w+)}", operation.path)
        for parameter in parameters:
            jsonschema.validate(PATH_PARAMETERS.get(parameter["name"], ""), parameter["schema"])
            assert not re.search(parameter["schema"]["pattern"], "a@b")
        for status, request_token in (("default", None), ("200", token)):
            response = send_request(http_client, operation, request_token)
            schema = specification["responses"][status]["content"]["application/json"]["schema"]
            jsonschema.validate(response.json(), schema | {"components": document["components"]})


@pytest.mark.slow
def test_server_invalid_request_returns_status_and_message(http_client, database):
    http_client.headers["authorization"] = f"Bearer {create_token(database, 'ci', 'publish')}"
    for method, path, body, expected_status in [
        ("PATCH", "/skills/notes/1.0", b'{"deprecated": "yes"}', 400),
        ("PATCH", "/skills/notes/1.0", b'{"digest": "x", "deprecated": true}', 400),
        ("PATCH", "/skills/notes/1.0", b"\xff", 400),
        ("PATCH", "/skills/notes/1.0", b" " * (2 << 20), 413),
        ("PATCH", "/skills/notes/1.0", iter([b" " * (1 << 20)] * 2), 413),
        ("POST", "/skills", b'{"format": 1, "x": ' + b"[" * 100_000, 400),
        ("POST", "/skills", b'{"format": 2, "files": {}}', 400),
        ("PUT", "/pins/run", b'{"skills": ["notes"], "seconds": 1e9}', 400),
        ("DELETE", "/skills/notes/", None, 400),
        ("GET", "/skills/a%00b", None, 400),
        ("GET", "/skills?after=%00", None, 400),
        ("GET", "/bundles/%00", None, 400),
        ("GET", "/nothing", None, 404),
    ]:
        response = http_client.request(method, path, content=body)
        assert response.status_code == expected_status, f"{method} {path}: {response.text}"
        assert response.json()["error"]["message"]
    assert http_client.get("/skills/notes").json()["deprecated"] is False
    allowed_methods = http_client.put("/skills/notes/1.0").headers["allow"].split(", ")
    assert sorted(allowed_methods) == ["DELETE", "GET", "HEAD", "PATCH"]
    assert http_client.get("/health").json() == {"status": "ok"}


@pytest.mark.slow
def test_replicas_concurrent_pushes_of_one_version_exactly_one_succeeds(database_location):
    bundles = [make_release_files(body=f"Content {index}.") for index in range(CLIENT_COUNT)]

    def try_push(client, files):
        try:
            return client.push_bundle(files)
        except SkillsdError as error:
            return error

    with ExitStack() as stack, ThreadPoolExecutor(CLIENT_COUNT) as pool:
        # The replicas start together on an empty database, so they also race to migrate it.
        replicas = [start_replica(database_location) for _ in range(2)]
        urls = list(pool.map(stack.enter_context, replicas))
        database = stack.enter_context(closing(Database(database_location)))
        token = create_token(database, "ci", "publish")
        clients = [
            stack.enter_context(closing(RegistryClient(urls[index % 2], token, pytest.fail)))
            for index in range(CLIENT_COUNT)
        ]
        results = list(pool.map(try_push, clients, bundles))
        [success_index] = [
            index for index, result in enumerate(results) if not isinstance(result, SkillsdError)
        ]
        expected_files = bundles[success_index]
        assert results.pop(success_index).created
        assert {error.code for error in results} == {"version-exists"}
        assert all(compute_digest(expected_files) in error.message for error in results)
        for client in clients[:2]:
            [release] = client.list_versions("notes")
            assert client.read_bundle(release.digest) == expected_files
