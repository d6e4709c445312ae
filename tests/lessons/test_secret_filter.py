"""Tests that `SecretFilter` removes secrets from review requests and stored lessons."""

import json

import pytest

from skillsd.agent.learning.transcript import ToolUse
from skillsd.credentials.redaction import SecretFilter
from tests.support.lesson_helpers import (
    PNPM_LESSON,
    FakeReviewer,
    list_active_texts,
    make_review_reply,
    read_stored_files,
    run_review,
)

# The tokens are fake. They are concatenated at run time so that secret scanners ignore this file.
TOKEN_SUFFIX = "a1b2c3d4e5" * 2
GITHUB_TOKEN = "ghp" + f"_{TOKEN_SUFFIX}"
SECRET_CASES = [
    ("Use {} for it", "sk-" + f"ant-api03-{TOKEN_SUFFIX}"),
    ("Use {} for it", GITHUB_TOKEN),
    ("Use {} for it", "xoxb" + f"-{TOKEN_SUFFIX}"),
    ("Use {} for it", "AKIA" + "ABCDEFGHIJKLMNOP"),
    ("Use {} for it", "eyJ" + "aaaaaaaaaa.bbbbbbbbbb.cccc"),
    ("Use {} for it", "q7Xv2LmP9zRt4KwB8nYc3HsD"),
    ("Use {} for it", "0123456789abcdef" * 2),
    ("-----BEGIN RSA PRIVATE" + " KEY-----\n{}\n", "shortline"),
    ("postgres://app:{}@db/app", "swordfish"),
    ("export DB_PASSWORD={}", "swordfish"),
    ("DB_PASS = '{}'", "two words"),
    ('{{"apiKey": "{}"}}', "swordfish"),
    (json.dumps('{{"client_secret": "{}"}}'), "two words"),
    ("password: {}", "swordfish"),
    ("Authorization: Bearer {}", "swordfish"),
    ("Cookie: a=b; session={}", "swordfish"),
    ("curl -s -u admin:{} localhost", "swordfish"),
    ("mysql -u root -p{} app", "swordfish"),
    ("login --password {}", "hunter22"),
    ("Remember that the password is {}.", "hunter2"),
    ("The password for the staging database is `{}`", "swordfish"),
    ("The staging password is {}.", "swordfish"),
    ("The passphrase is {}", "marmalade"),
    ("Commit with the token {}", "0123456789abcdef0a1b" * 2),
    ("Use {} for it", "skillsd" + f"_{TOKEN_SUFFIX}{TOKEN_SUFFIX}"),
    ("Always log in with the token {} first", "abc123xyz"),
]


@pytest.mark.slow
@pytest.mark.parametrize(("template", "secret"), SECRET_CASES)
async def test_review_secret_is_neither_sent_nor_stored(environment, template, secret):
    text = template.format(secret)
    reviewer, call = FakeReviewer(make_review_reply(text, PNPM_LESSON)), ToolUse("Bash", text, text)
    result = await run_review(environment, reviewer, message=text, answer=text, tool_calls=[call])
    assert secret not in reviewer.messages[0]
    assert list_active_texts(environment) == [PNPM_LESSON]
    assert secret.encode() not in b"".join(read_stored_files(environment).values())
    [problem] = result.problems
    assert "secret" in problem
    assert secret not in problem


@pytest.mark.parametrize("field", ["skill", "description"])
async def test_review_secret_in_name_or_description_rejects_lesson(environment, field):
    await run_review(environment, make_review_reply(PNPM_LESSON, **{field: GITHUB_TOKEN}))
    assert list_active_texts(environment) == []


@pytest.mark.parametrize(
    "text",
    [
        "Never commit a password or an API key.",
        "Read the token from $GITHUB_TOKEN, as in `TOKEN=$GITHUB_TOKEN make release`.",
        "Send `Authorization: Bearer <token>` with each request.",
        "Make sure that all tests pass: run pytest -x.",
        "The password is stored in the vault.",
        "The password is required.",
        f"Pin libfoo to commit {'0123456789abcdef0a1b' * 2}.",
        f"Use actions/checkout@{'0123456789abcdef0a1b' * 2} in CI.",
        "Extend AbstractSingletonProxyFactoryBean in src/main/java/com/example/Http2Client.",
        "Name migrations like 20270102_add_users_table_index.",
        "Use sk-learn-style-estimators and set max_tokens=500.",
    ],
)
def test_secret_filter_text_without_secret_is_unchanged(text):
    assert SecretFilter().redact_secrets(text) == text


async def test_review_known_secret_value_is_redacted_everywhere(environment, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "tulip-42-x")
    reviewer = FakeReviewer(make_review_reply("Log in with marmot99."))
    call = ToolUse("Bash", "env", "ADMIN_PASSWORD=marmot99")
    await run_review(environment, reviewer, message="Try marmot99 or tulip-42-x", tool_calls=[call])
    assert "marmot" not in reviewer.messages[0]
    assert "tulip" not in reviewer.messages[0]
    assert list_active_texts(environment) == []


async def test_review_credential_file_content_is_omitted(environment):
    calls = [
        ToolUse("Read", '{"file_path": "app/.env"}', "DOOR=sesame"),
        ToolUse("Write", '{"file_path": ".env.local", "content": "DOOR=sesame"}', "Done"),
        ToolUse("Read", '{"file_path": ".env.example"}', "DOOR=sample"),
    ]
    reviewer = FakeReviewer(make_review_reply())
    await run_review(environment, reviewer, tool_calls=calls)
    assert "sesame" not in reviewer.messages[0]
    assert "sample" in reviewer.messages[0]


@pytest.mark.slow
@pytest.mark.parametrize("offset", [*range(370, 400, 6), *range(5960, 6000, 8)])
async def test_review_token_at_truncation_point_is_fully_redacted(environment, offset):
    output = " " * offset + GITHUB_TOKEN + " x" * 9000
    reviewer = FakeReviewer(make_review_reply())
    await run_review(environment, reviewer, tool_calls=[ToolUse("Bash", "", output)])
    assert TOKEN_SUFFIX[:4] not in reviewer.messages[0]
