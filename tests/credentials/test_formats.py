"""Tests that `find_credential` detects secrets and `redact_url_passwords` removes passwords."""

import pytest

from skillsd.credentials import redact_url_passwords
from skillsd.credentials.formats import find_credential
from tests.support.credential_samples import CREDENTIALS, PLACEHOLDERS


@pytest.mark.parametrize(("template", "secret"), CREDENTIALS.values(), ids=CREDENTIALS)
def test_find_credential_after_placeholders_returns_offset(template, secret):
    prefix = "\n".join([*PLACEHOLDERS, ""]).encode()
    assert find_credential(prefix + template.format(secret).encode()).offset >= len(prefix)


@pytest.mark.parametrize("text", PLACEHOLDERS)
def test_find_credential_placeholder_returns_none(text):
    assert find_credential(text.encode()) is None


def test_find_credential_public_corpus_matches_at_most_one_file_in_500(corpus):
    paths = list(corpus.rglob("*.md"))
    matched_paths = [path for path in paths if find_credential(path.read_bytes())]
    assert len(paths) > 3000
    assert len(matched_paths) <= len(paths) / 500, matched_paths


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("origin\thttps://me:tulip@host/a (push)", "origin\thttps://me:***@host/a (push)"),
        ("https://tulip@host/a https://b:c@host", "https://***@host/a https://b:***@host"),
        ("https://tulip:x-oauth-basic@host/a", "https://***@host/a"),
        ("https://me@example.test:a@b@host/a@v1", "https://me@example.test:***@host/a@v1"),
        ("redis://:tulip@host", "redis://:***@host"),
        ("https://me:tu/lip+7@host/a", "https://me:***@host/a"),
    ],
)
def test_redact_url_passwords_secret_in_userinfo_is_replaced(text, expected):
    assert redact_url_passwords(text) == expected


@pytest.mark.parametrize(
    "text",
    ["ssh://git@host:22/a", "git@host:a.git", "https://host:8080/a@v1", "https://host?to=a@b.test"],
)
def test_redact_url_passwords_no_secret_returns_input(text):
    assert redact_url_passwords(text) == text
