"""Tests of `has_credential_name`, `is_credential_file` and `may_hold_credentials`."""

import os
import subprocess
import sys

import pytest

from skillsd.credentials import has_credential_name, is_credential_file, may_contain_credentials
from tests.support.credential_samples import generate_text

RANDOM_KEY = generate_text(36)
MANIFEST = "apiVersion: v1\nkind: {}\nmetadata:\n  name: db\n"
PRIVATE_KEY = "-----BEGIN RSA PRIVATE" + " KEY-----\nMIIE\n"
CERTIFICATE = f"-----BEGIN CERTIFICATE-----\n{'Qm9v' * 16}\n-----END CERTIFICATE-----\n"
UNAMBIGUOUS_PATHS = """
    .env app/.env.local .ENV.Production prod.env .dev.vars .ssh/id_rsa .ssh/work .ssh/keys/deploy
    id_ed25519_work .aws/credentials .netrc .pgpass .claude.json .claude/.credentials.json
    .codex/auth.json .config/gh/hosts.yml .docker/config.json .kube/config api_key.txt
    openai-api-key.txt .token .github_token cookies.json store.p12 client_secret_1.json
    .env.bak .env~ #.env# .env.swp .claude.json.backup .claude.json.backup.1767225600
    .aws/credentials.old .cookies.json.swp
""".split()


def write_sample(environment, relative_path, content=""):
    """Write `content` under the scratch root and return the absolute path as a string."""
    return str(environment.write_file(environment.root / relative_path, content))


@pytest.mark.parametrize(
    "path",
    [
        *UNAMBIGUOUS_PATHS,
        *".npmrc tls.pem tls.KEY .envrc .git/config .git/modules/a/config prod.tfvars".split(),
        *"/proc/1/environ /proc/self/task/7/environ /run/secrets/db token.json".split(),
        *".env.sh .env.prod.sh .secrets.sh .secrets.ps1.bak".split(),
        "credentials (1).json",
        "Copy of .env",
        r"C:\Users\me\.ssh\work",
    ],
)
def test_has_credential_name_credential_path_returns_true(path):
    assert has_credential_name(path)
    assert has_credential_name(f"/home/user/projects/a/b/{path.lstrip('/')}")


@pytest.mark.parametrize(
    "path",
    [
        *"""
        .env.example .env.local.sample .env.template example.env .ssh/id_rsa.pub .ssh/known_hosts
        .ssh/known_hosts.old .ssh/config secrets.py credentials.ts token.go secrets.md .env.d.ts
        src/secrets/manager.py /home/secrets/project/config.json secrets/package.json
        .docker/Dockerfile .env/pyvenv.cfg .env/bin/python tokens.json tokenizer.json config.json
        hosts.yml .git/refs/heads/fix-token secrets.py.bak .SKILL.md.swp CLAUDE.local.md .hg/store
        .env.example.sh .env.md .eslintrc.js
        """.split(),
        "",
        "/",
        pytest.param("#" * 100_000, id="long name"),
    ],
)
def test_has_credential_name_ordinary_path_returns_false(path):
    assert not has_credential_name(path)


@pytest.mark.parametrize("path", UNAMBIGUOUS_PATHS)
def test_is_credential_file_unambiguous_name_ignores_content(environment, path):
    assert is_credential_file(write_sample(environment, path))


@pytest.mark.parametrize(
    ("path", "public_content", "secret_content"),
    [
        (".npmrc", "engine-strict=true\n", "//npm.example.test/:_authToken=abc\n"),
        (".npmrc", "//npm.example.test/:_authToken=${NPM_TOKEN}\n", "_auth=dTpw\r\n"),
        (".pypirc", "[pypi]\nusername = __token__\n", "[pypi]\npassword = tulip\n"),
        ("tls.pem", CERTIFICATE, CERTIFICATE + PRIVATE_KEY),
        ("talk.key", b"PK\x03\x04\0\0", b"\x30\x82\x04\xa4\x02\x01"),
        ("config/master.key", "", "0f1e" * 8 + "\n"),
        (".envrc", "dotenv\n", "export API_KEY='tulip'\n"),
        (".envrc", 'export GH_TOKEN="$(gh auth token)"\n', "TOKEN=a".encode("utf-16")),
        (".git/config", "\turl = ssh://git@host/a\n\tsigningkey = A1\n", "url = https://u:p@h/a"),
        (".git/config", "url = https://me@host/a", "extraheader = AUTHORIZATION: basic dTpw"),
        ("prod.tfvars", 'region = "eu"\n', 'db_password = "tulip"\n'),
        ("token.json", '{"symbol":"ABC"}', '{"refresh_token":"tulip"}'),
        (".aws/task.json", '{"cpu": 256}', '{"accessToken": "tulip"}'),
        (".m2/settings.xml", "<password>${env.P}</password>", "<password>tulip</password>"),
        ("secrets/db", "Put one file here for each value.", "tulip\n"),
        (".env.sh", "export PORT=80\n", f"export API_KEY={RANDOM_KEY}\n"),
        (".env.prod.sh", 'export API_KEY="$(pass shop)"\n', "export API_KEY=tulip\n"),
        (".secrets.sh", "", f"export SHOP='{RANDOM_KEY}'\n"),
        (".envrc", f"export STAGE=dev APP_ID={RANDOM_KEY}\n", f"export OPENAI={RANDOM_KEY}\n"),
        ("secrets.yaml", "---\n# Keys\nstripe: ${STRIPE}\n", f"stripe: {RANDOM_KEY}\n"),
        ("secrets.yaml", "a: !env SHOP\nb:\n  - <key>\n  - TODO\n", "a:\n  dHVsaXA=\n"),
        ("secrets.yaml", b"\xef\xbb\xbfa:\r\n  b: changeme\r\n", "a: tulip".encode("utf-16")),
        ("secrets.json", '{"a": {"b": "", "c": null}, "d": []}', '{"a":"","b":["tulip"]}'),
        (".streamlit/secrets.toml", '[db]\npw = "your-key"\n', '[db]\npw = "tulip"\n'),
        ("db-credentials.ini", "[db]\n; Fill in\npw =\n", "[db]\npw = tulip\n"),
        ("credentials.xml", '<?xml version="1.0"?>\n<a>${A}</a>', "<a>tulip</a>"),
        ("credentials.yml", "password:\n  <%= ENV['A'] %>\n", "password:\n  tulip\n"),
        ("token.yml", "token:\n  symbol: ABC\n", "password:\r\n  tulip\r\n"),
        ("design-token.json", '{"color": "#ff0000"}', f'{{"shop": "{RANDOM_KEY}"}}'),
        (".github/workflows/secrets.yml", "name: Scan\non: push\n", f"shop: {RANDOM_KEY}"),
        ("locales/en/credentials.json", '{"title": "Sign in"}', f'{{"a": "{RANDOM_KEY}"}}'),
        (
            "templates/secret.yaml",
            MANIFEST.format("Secret")
            + "data:\n{{- if .a }}\n  db: {{ .a | b64enc }}\ntype: Opaque",
            MANIFEST.format("Secret") + "data:\n  db: dHVsaXA=\n",
        ),
        (
            "external-secrets.yaml",
            MANIFEST.format("ExternalSecret") + "spec:\n  data:\n  - secretKey: db\n",
            MANIFEST.format("Secret") + "stringData: {db: tulip}\n",
        ),
    ],
)
def test_is_credential_file_ambiguous_name_depends_on_content(
    environment, path, public_content, secret_content
):
    assert not is_credential_file(write_sample(environment, path, public_content))
    assert is_credential_file(write_sample(environment, path, secret_content))


@pytest.mark.parametrize(
    "path",
    """
    .mcp.json .mcp.json.bak .cursor/mcp.json .codeium/windsurf/mcp_config.json opencode.jsonc
    claude_desktop_config.json cline_mcp_settings.json .claude/settings.json .gemini/settings.json
    .codex/config.toml .continue/mcpServers/a.yaml env.sh set-env.sh .zshrc src/secrets.py
    """.split(),
)
def test_is_credential_file_ordinary_name_depends_only_on_content(environment, path):
    template = '{{"command": "npx", "key": "ctrl+c", "env": {{"GITHUB_TOKEN": "{}"}}}}'
    assert may_contain_credentials(path) and not has_credential_name(path)
    for value in ("${GITHUB_TOKEN}", "${input:token}", "<token>", "YOUR_TOKEN", ""):
        assert not is_credential_file(write_sample(environment, path, template.format(value)))
    assert is_credential_file(write_sample(environment, path, template.format(f"ghp_{RANDOM_KEY}")))


@pytest.mark.parametrize(
    "content",
    [
        '{"env": {"DB_PASSWORD": "tulip"}}',
        f'{{"env": {{"OPENAI": "{RANDOM_KEY}"}}}}',
        f'{{"args": ["--api-key", "{RANDOM_KEY}"]}}',
    ],
)
def test_is_credential_file_mcp_secret_of_unknown_format_returns_true(environment, content):
    assert is_credential_file(write_sample(environment, ".mcp.json", content))


@pytest.mark.parametrize("path", ["secrets.example.yaml", "env.sample.sh", "tokens.json", "a.py"])
def test_is_credential_file_example_or_unrelated_name_returns_false(environment, path):
    assert not is_credential_file(write_sample(environment, path, f"shop: {RANDOM_KEY}"))


def test_is_credential_file_content_past_limit_returns_true(environment):
    assert is_credential_file(write_sample(environment, "all.pem", CERTIFICATE * 10_000))


@pytest.mark.parametrize(
    "create_entry", [os.mkdir, os.mkfifo, lambda path: None], ids=["directory", "fifo", "absent"]
)
def test_is_credential_file_not_regular_file_returns_false(tmp_path, create_entry):
    create_entry(tmp_path / ".env")
    assert not is_credential_file(str(tmp_path / ".env"))


@pytest.mark.slow
def test_has_credential_name_first_call_does_not_import_re2():
    program = (
        "import sys; from skillsd.credentials import has_credential_name; "
        "has_credential_name('.npmrc'); sys.exit('re2' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
