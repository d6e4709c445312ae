"""Tests of `RegistryStore` and `RegistryClient` operations on SQLite and PostgreSQL."""

import re
import time
from contextlib import closing
from functools import partial

import pytest

from skillsd.bundle.files import BundleFile, compute_digest
from skillsd.bundle.names import SkillReference, parse_reference
from skillsd.registry.client import RegistryClient
from skillsd.registry.server import create_app
from skillsd.registry.store import RegistryStore
from skillsd.registry.tokens import create_token
from tests.support.builders import expect_error, make_release_files, make_skill_text
from tests.support.credential_samples import CREDENTIALS
from tests.support.registry_servers import serve_asgi_app

NOTES = SkillReference("notes")
NOTES_V1 = SkillReference("notes", "1.0")
NOTES_V2 = SkillReference("notes", "2.0")


@pytest.fixture(params=["embedded", pytest.param("http", marks=pytest.mark.slow)])
def registry(request, database):
    if request.param == "embedded":
        yield RegistryStore(database, "team")
        return
    token = create_token(database, "team", "publish")
    with (
        serve_asgi_app(create_app(database)) as url,
        closing(RegistryClient(url, token, pytest.fail)) as client,
    ):
        yield client


def get_versions(releases):
    return [release.version for release in releases]


def test_push_new_release_round_trips_files(registry):
    files = make_release_files() | {
        "bin/run": BundleFile(b"#!/bin/sh\r\n", True),
        "é.png": BundleFile(b"\0\xff"),
    }
    result = registry.push_bundle(files)
    assert result.created
    assert registry.resolve_release(NOTES) == result.release
    assert (result.release.digest, result.release.publisher) == (compute_digest(files), "team")
    assert result.release.description == "About notes"
    assert registry.read_bundle(result.release.digest) == files


def test_push_existing_version_accepts_only_same_content(registry):
    release = registry.push_bundle(make_release_files()).release
    registry.push_bundle(make_release_files("2.0"))
    repeated_result = registry.push_bundle(make_release_files())
    assert (repeated_result.created, repeated_result.release) == (False, release)
    with expect_error("version-exists", "notes@1.0", release.digest):
        registry.push_bundle(make_release_files(body="Changed."))
    assert registry.resolve_release(NOTES).version == "2.0"
    assert registry.read_bundle(release.digest) == make_release_files()


def test_push_arbitrary_version_text_is_stored_verbatim(registry):
    versions = ["1.10", "1.1", "010", "2027-01-02", "true"]
    versions += ["a/b", "..", ".", "a/../b", "é ?x#y %2F"]
    for version in versions:
        assert registry.push_bundle(make_release_files(version)).release.version == version
    for version in versions:
        expected_digest = compute_digest(make_release_files(version))
        assert registry.resolve_release(SkillReference("notes", version)).digest == expected_digest
    assert get_versions(registry.list_versions("notes")) == versions[::-1]


def test_push_version_in_metadata_is_stored_verbatim(registry):
    files = {"SKILL.md": BundleFile(make_skill_text(metadata="{version: 3.20}").encode())}
    assert registry.push_bundle(files).release.version == "3.20"


@pytest.mark.parametrize(("name", "expected"), [("cafe\u0301", "café"), ("笔记-2", "笔记-2")])
def test_push_non_ascii_name_that_new_accepts_is_published(registry, name, expected):
    registry.push_bundle(make_release_files(name=name))
    assert registry.resolve_release(parse_reference(name)).name == expected
    assert [release.name for release in registry.list_versions(expected)] == [expected]
    assert registry.list_skills(after=expected) == []


def test_push_invalid_bundle_is_refused_and_not_stored(registry):
    for name in ("Notes", "my_notes", "n" * 65, "-notes", "a/b", "''", "CAFÉ", "a\u200bb"):
        with expect_error("invalid-name"):
            registry.push_bundle(make_release_files(name=name))
    for version in ("1@2", "''", "x" * 257, '"a\\0b"'):
        with expect_error("invalid-version"):
            registry.push_bundle(make_release_files(version))
    with expect_error("no-skill"):
        registry.push_bundle({"README.md": BundleFile(b"")})
    with expect_error("invalid-skill", "UTF-8"):
        registry.push_bundle({"SKILL.md": BundleFile(make_skill_text(version=1).encode("utf-16"))})
    with expect_error("secret-file", ".env"):
        registry.push_bundle(make_release_files() | {".env": BundleFile(b"KEY=1")})
    for path in (".git/config", "../x"):
        with expect_error("unsafe-path", path):
            registry.push_bundle(make_release_files() | {path: BundleFile(b"")})
    assert registry.list_skills() == []
    assert registry.push_bundle(make_release_files(name="n" * 64)).created


def test_resolve_bare_name_returns_highest_version_not_deprecated(registry):
    registry.push_bundle(make_release_files("2.0"))
    registry.push_bundle(make_release_files("1.0"))
    assert registry.resolve_release(NOTES).version == "2.0"
    assert (
        registry.list_skills()
        == registry.pin_releases("run", [NOTES], 1)
        == [registry.resolve_release(NOTES_V2)]
    )
    assert registry.set_deprecated(NOTES_V2, True).deprecated
    assert registry.resolve_release(NOTES).version == "1.0"
    assert registry.resolve_release(NOTES_V2).deprecated
    registry.set_deprecated(NOTES_V1, True)
    with expect_error("unknown-skill", "deprecated", "1.0", "2.0"):
        registry.resolve_release(NOTES)
    registry.set_deprecated(NOTES_V1, False)
    assert registry.resolve_release(NOTES).version == "1.0"


def test_resolve_incomparable_version_returns_last_published_until_deprecated(registry):
    for version in ("2.0", "nightly", "1.0"):
        registry.push_bundle(make_release_files(version))
    assert registry.resolve_release(NOTES).version == "1.0"
    registry.set_deprecated(SkillReference("notes", "nightly"), True)
    assert registry.resolve_release(NOTES).version == "2.0"


def test_push_excluded_paths_raises_naming_each(registry):
    paths = ["api_key.txt", ".claude.json", "a/node_modules/b/index.js", "python-env/pyvenv.cfg"]
    files = make_release_files() | dict.fromkeys(paths, BundleFile(b""))
    expected_paths = ["api_key.txt", ".claude.json", "a/node_modules", "python-env"]
    with expect_error("secret-file", *expected_paths) as error_info:
        registry.push_bundle(files, allow_tokens=True)
    # An excluded directory is named instead of the files in it.
    assert "index.js" not in error_info.value.message
    assert "python-env/pyvenv.cfg" not in error_info.value.message


def test_push_token_in_ordinary_file_requires_allow_tokens(registry):
    template, secret = CREDENTIALS["jwt"]
    files = make_release_files() | {"a.md": BundleFile(template.format(secret).encode())}
    with expect_error("secret-file", "a.md:1"):
        registry.push_bundle(files)
    assert registry.push_bundle(files, allow_tokens=True).created


def test_list_skills_several_versions_returns_current_version_of_each(registry):
    for name, version in [("b", "1"), ("a", "1"), ("a", "2"), ("a", "3"), ("c", "1")]:
        registry.push_bundle(make_release_files(version, name))
    registry.set_deprecated(SkillReference("a", "3"), True)
    registry.set_deprecated(SkillReference("b", "1"), True)
    listing = [(str(release.reference), release.deprecated) for release in registry.list_skills()]
    assert listing == [("a@2", False), ("b@1", True), ("c@1", False)]
    assert [release.name for release in registry.list_skills(after="b")] == ["c"]


def test_operation_unknown_skill_or_version_raises_naming_it(registry):
    with expect_error("unknown-skill", "notes"):
        registry.resolve_release(NOTES)
    registry.push_bundle(make_release_files())
    deprecate_release = partial(registry.set_deprecated, deprecated=True)
    for operation in (registry.resolve_release, registry.delete_releases, deprecate_release):
        with expect_error("unknown-skill", "notes@2.0", "1.0"):
            operation(NOTES_V2)


def test_delete_version_removes_content_and_reserves_version(registry):
    registry.push_bundle(make_release_files())
    digest = registry.push_bundle(make_release_files("2.0")).release.digest
    assert get_versions(registry.delete_releases(NOTES_V2)) == ["2.0"]
    assert registry.resolve_release(NOTES).version == "1.0"
    with expect_error("unknown-skill"):
        registry.read_bundle(digest)
    with expect_error("version-exists", "notes@2.0", digest):
        registry.push_bundle(make_release_files("2.0", body="Changed."))
    assert registry.push_bundle(make_release_files("2.0")).created
    assert registry.read_bundle(digest) == make_release_files("2.0")
    assert len(registry.delete_releases(NOTES)) == 2
    assert registry.list_skills() == []


def test_delete_pinned_version_is_refused_until_every_run_unpins(registry):
    def assert_pinned(reference, run_count):
        with expect_error("pinned", "notes@1.0") as error_info:
            registry.delete_releases(reference)
        assert re.search(rf"\s{run_count}\s", error_info.value.message)

    registry.push_bundle(make_release_files())
    assert get_versions(registry.pin_releases("first", [NOTES], 60)) == ["1.0"]
    registry.pin_releases("second", [NOTES_V1, NOTES_V1], 60)
    registry.push_bundle(make_release_files("2.0"))
    assert_pinned(NOTES_V1, run_count=2)
    assert_pinned(NOTES, run_count=2)
    assert len(registry.list_versions("notes")) == 2
    registry.unpin_releases("first")
    assert_pinned(NOTES_V1, run_count=1)
    registry.unpin_releases("second")
    assert registry.delete_releases(NOTES_V1)


def test_pin_not_renewed_expires(registry):
    registry.push_bundle(make_release_files())
    assert registry.pin_releases("crashed", [NOTES], 0.05)
    time.sleep(0.1)  # A lower bound: a longer delay cannot change the result.
    assert registry.delete_releases(NOTES)


def test_pin_one_skill_unknown_pins_none(registry):
    registry.push_bundle(make_release_files())
    with expect_error("unknown-skill", "absent"):
        registry.pin_releases("run", [NOTES, SkillReference("absent")], 60)
    assert registry.delete_releases(NOTES)
