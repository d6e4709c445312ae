"""Tests of digest checks, caching and token scoping in `RegistryClient` and `RegistryResolver`."""

from contextlib import closing
from pathlib import Path

import msgspec
import pytest

from skillsd.bundle.files import compute_digest
from skillsd.bundle.names import SkillReference
from skillsd.registry.client import RegistryClient
from skillsd.registry.models import Release, encode_bundle
from skillsd.registry.resolver import RegistryResolver
from skillsd.settings.config import Config, ConfigFile
from skillsd.system import directories
from tests.support.builders import expect_error, make_release_files
from tests.support.registry_servers import serve_http

NOTES = SkillReference("notes")
DIGEST = compute_digest(make_release_files())
RELEASE = Release("notes", "1.0", DIGEST, "", False, 0, "team")
RESPONSES = {
    "/skills/notes": msgspec.json.encode(RELEASE),
    f"/bundles/{DIGEST}": encode_bundle(make_release_files()),
}
MODIFIED_BUNDLE = encode_bundle(make_release_files(body="Changed."))


def open_client(url, token=None, warn=pytest.fail):
    return closing(RegistryClient(url, token, warn))


def create_resolver(user_table=None, project_table=None, *, trusted=True, registry_option=""):
    """Return a registry resolver for the user's and the project's `[registry]` tables."""
    user_file = ConfigFile("/config/config.toml", {"registry": user_table or {}})
    project_file = ConfigFile("skillsd.toml", {"registry": project_table or {}})
    return RegistryResolver(Config(user_file, project_file, trusted), pytest.fail, registry_option)


@pytest.mark.slow
def test_client_content_with_other_digest_is_refused_and_not_cached():
    responses = RESPONSES | {f"/bundles/{DIGEST}": MODIFIED_BUNDLE}
    with serve_http(responses) as (url, _), open_client(url) as client:
        with expect_error("digest-mismatch"):
            client.read_bundle(DIGEST)
        responses.update(RESPONSES)
        assert client.read_bundle(DIGEST) == make_release_files()


@pytest.mark.slow
@pytest.mark.parametrize("overrides", [{"name": "other"}, {"name": "../x"}, {"digest": "../../x"}])
def test_client_release_with_unexpected_name_or_digest_is_refused(overrides):
    body = msgspec.json.encode(msgspec.structs.replace(RELEASE, **overrides))
    with (
        serve_http({"/skills/notes": body}) as (url, _),
        open_client(url) as client,
        expect_error("invalid-response"),
    ):
        client.resolve_release(NOTES)


@pytest.mark.slow
def test_client_outage_uses_cache_and_warns_once():
    responses, warnings = dict(RESPONSES), []
    with serve_http(responses) as (url, request_headers):
        with open_client(url) as client:
            client.read_bundle(client.resolve_release(NOTES).digest)
        responses["/skills/notes"] = (503, {}, b"")
        with open_client(url, warn=warnings.append) as client:
            assert (
                client.resolve_release(NOTES)
                == client.resolve_release(SkillReference("notes", "1.0"))
                == RELEASE
            )
            assert client.read_bundle(DIGEST) == make_release_files()
            with expect_error("registry-unavailable", "notes@2.0"):
                client.resolve_release(SkillReference("notes", "2.0"))
    assert (len(request_headers), len(warnings)) == (3, 1)


@pytest.mark.slow
@pytest.mark.parametrize("cache_content", [b"", MODIFIED_BUNDLE], ids=["empty", "other bundle"])
def test_client_corrupt_cache_returns_correct_content(cache_content):
    with serve_http(RESPONSES) as (url, _), open_client(url) as client:
        client.read_bundle(DIGEST)
        [cache_path] = Path(directories.get_cache_directory(), "registry").iterdir()
        cache_path.write_bytes(cache_content)
        assert client.read_bundle(DIGEST) == make_release_files()


@pytest.mark.slow
@pytest.mark.parametrize(("status", "code"), [(401, "unauthorized"), (404, "unknown-skill")])
def test_client_error_response_is_not_replaced_by_cache(status, code):
    responses = dict(RESPONSES)
    with serve_http(responses) as (url, _), open_client(url) as client:
        client.resolve_release(NOTES)
        body = msgspec.json.encode({"error": {"code": code, "message": "Refused."}})
        responses["/skills/notes"] = (status, {}, body)
        with expect_error(code):
            client.resolve_release(NOTES)


@pytest.mark.slow
def test_client_redirect_is_not_followed():
    with serve_http(RESPONSES) as (other_url, request_headers):
        redirect = (307, {"location": f"{other_url}/skills/notes"}, b"")
        with (
            serve_http({"/skills/notes": redirect}) as (url, _),
            open_client(url, "secret") as client,
            expect_error("invalid-response", "307"),
        ):
            client.resolve_release(NOTES)
    assert request_headers == []


@pytest.mark.slow
@pytest.mark.parametrize("token_source", ["file", "environment"])
def test_resolver_token_is_sent_only_to_user_registry(monkeypatch, token_source):
    with (
        serve_http(RESPONSES) as (user_url, user_requests),
        serve_http(RESPONSES) as (other_url, other_requests),
    ):
        user_table = {"url": f"{user_url}/"}
        if token_source == "file":
            user_table["token"] = "secret"
        else:
            monkeypatch.setenv("SKILLSD_REGISTRY_TOKEN", "secret\n")
        for client in (
            create_resolver(user_table).open_registry(),
            create_resolver(user_table, {"url": user_url}, trusted=False).open_registry(),
            create_resolver(user_table, {"url": other_url, "token": "project"}).open_registry(),
            create_resolver(user_table | {"url": ""}, {"url": other_url}).open_registry(),
            create_resolver(user_table).open_registry(recorded=other_url),
            create_resolver(user_table, registry_option=other_url).open_registry(),
        ):
            with closing(client):
                client.resolve_release(NOTES)
    assert [headers["authorization"] for headers in user_requests] == ["Bearer secret"] * 2
    assert [headers["authorization"] for headers in other_requests] == [None] * 4


def test_resolver_untrusted_project_registry_is_denied():
    resolver = create_resolver({}, {"url": "https://registry.example.test"}, trusted=False)
    with expect_error("permission-denied", "skillsd trust"):
        resolver.resolve_location()


@pytest.mark.parametrize("location", ["postgresql://db.example.test/x", "/tmp/registry.sqlite"])
def test_resolver_database_in_project_config_or_lock_file_is_refused(location):
    with expect_error("invalid-settings", "skillsd.toml", "http"):
        create_resolver(project_table={"url": location}).resolve_location()
    with expect_error("invalid-lock", "http"):
        create_resolver().resolve_location(recorded=location)


def test_resolver_token_over_plain_http_requires_user_allow_http():
    user_table = {"url": "http://registry.example.test", "token": "secret"}
    with expect_error("invalid-settings", "allow_http"):
        create_resolver(user_table, {"allow_http": True}).open_registry()
    with closing(create_resolver(user_table | {"allow_http": True}).open_registry()) as client:
        assert isinstance(client, RegistryClient)
