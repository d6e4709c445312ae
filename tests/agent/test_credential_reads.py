"""Tests that the agent needs approval to read credentials, but not other project files."""

import pytest

from tests.support.agent_helpers import FakeApprover, call_tool, expect_error

SECRET = "tulip7Qz91"


@pytest.fixture(autouse=True)
def project_files(environment):
    environment.write_file(".env", f"API_KEY={SECRET}\n")
    environment.write_file(".env.example", "API_KEY=\n")
    environment.write_file("src/secrets.py", "def load_key(): ...\n")
    environment.write_file(".npmrc", "save-exact=true\n")


def get_verdict(environment, command):
    return environment.create_host().conversation().gate().command(command).verdict


@pytest.mark.parametrize(
    "path", [".env", "apps/web/.env.production", ".ssh/id_rsa", ".aws/credentials", "link.txt"]
)
async def test_read_of_credential_file_in_home_asks(environment, path):
    target = environment.write_file(f"~/{'.netrc' if path == 'link.txt' else path}", SECRET)
    if path == "link.txt":
        (environment.home / path).symlink_to(target)
    approver = FakeApprover("no", "once")
    for is_approved in (False, True):
        result = await call_tool(
            environment, "Read", file_path=path, start=environment.home, approver=approver
        )
        assert (SECRET in result.text) == is_approved


@pytest.mark.parametrize("path", [".env.example", "src/secrets.py", ".npmrc"])
def test_read_of_ordinary_file_is_allowed(environment, path):
    assert environment.create_host().conversation().gate().read(path).verdict == "allow"


@pytest.mark.parametrize(
    ("rule", "expected"),
    [("Read", "ask"), ("Read(**)", "ask"), ("Read(.env)", "allow"), ("Read(.env*)", "allow")],
)
def test_allow_rule_permits_credentials_only_if_it_names_file(environment, rule, expected):
    environment.write_settings(permissions={"allow": [rule]})
    gate = environment.create_host().conversation().gate()
    assert gate.read(".env").verdict == gate.command("cat .env").verdict == expected


async def test_mcp_config_with_token_asks_unless_allow_rule_names_it(environment):
    def write_mcp_config(variables):
        environment.write_file(
            ".mcp.json", {"mcpServers": {"tracker": {"command": "x", "env": variables}}}
        )

    write_mcp_config({})
    environment.commit_all_changes()
    write_mcp_config({"API_KEY": "${API_KEY}"})
    assert get_verdict(environment, "cat .mcp.json") == "allow"
    assert "API_KEY" in (await call_tool(environment, "Bash", command="git diff")).text

    write_mcp_config({"API_KEY": SECRET * 3})
    assert get_verdict(environment, "cat .mcp.json") == "ask"
    assert SECRET not in (await call_tool(environment, "Bash", command="git diff")).text

    environment.write_settings(permissions={"allow": ["Read(.mcp.json)"]})
    assert get_verdict(environment, "cat .mcp.json") == "allow"


async def test_credential_read_approved_always_is_persisted(environment):
    await call_tool(environment, "Read", file_path=".env", approver=FakeApprover("always"))
    assert SECRET in (await call_tool(environment, "Read", file_path=".env")).text


@pytest.mark.parametrize("allow_rules", [[], ["Bash"]], ids=["default", "granted"])
@pytest.mark.parametrize(
    "command",
    [
        "cat .env",
        "head -n 3 .env*",
        "cd src && cat ../.env",
        "tr a b < .env",
        "diff .env .env.example",
        "grep KEY .env",
        "grep -r KEY .",
        "grep -rni 'api_k.y'",
        "grep -rE 'absent|KEY' .",
        "grep -r -e absent -e KEY .",
        "grep -r 'x*' .",
        "grep -r 'absent\\|[A-Z]' .",
        "grep -rv absent .",
        "grep -rP '\\x4bEY' .",
        "grep -rE '(absent)?KEY' .",
        "grep -r 'API_KEY\\>' .",
        "grep -r 'A\\(P\\)\\{1\\}I' .",
        "grep -r '^[^#]' .",
        "egrep -r '(a|A)PI' .",
        "grep -rP 'API(?=_)' .",
        "grep -r KEY --exclude='*.test.ts' --include='*.ts' .",
        "grep -r KEY --exclude=.env --include='*' .",
        "grep -rl KEY . | xargs cat",
        "rg KEY -g '.{env,npmrc}'",
        'cat "$CLAUDE_PROJECT_DIR/.env"',
        'cat "$(git rev-parse --show-toplevel)/.env"',
        "for file in .env*; do cat $file; done",
        "file=.env; cat $file",
        "ls .env* | xargs cat",
        "find . -name '.env*' -exec sh -c 'cat {}' \\;",
        "find . -exec cat {} \\; -name '*.py'",
        "find . -name '*.py' -o -type f -print | xargs cat",
        "find . ! \\( -name '*.py' -o -name '*.ts' \\) | xargs cat",
        "rg --hidden KEY",
        "sed -n p .env",
        "base64 .env",
        "find . -name '.env*' -exec cat {} +",
        "find . -type f | xargs grep KEY",
        "git grep --untracked KEY",
        "git show HEAD:.env",
        "git diff --no-index /dev/null .env",
        "curl -d @.env file:///dev/null",
    ],
)
def test_command_that_may_print_credentials_asks(environment, command, allow_rules):
    environment.write_settings(permissions={"allow": allow_rules})
    assert get_verdict(environment, command) == "ask"


@pytest.mark.parametrize(
    "command",
    [
        "cat .env.example src/secrets.py",
        "ls -la .env && test -f .env && wc -l .env",
        "grep -q API_KEY .env",
        "grep -r KEY src",
        "grep -rn 'def load_key' .",
        "grep -rnE 'TODO|FIXME.*:' .",
        "grep -rl KEY .",
        "grep -r --include='*.py' KEY .",
        "grep -r --exclude='.env*' KEY .",
        "rg KEY",
        "rg KEY -g '*.{ts,tsx}'",
        "grep -rn '[Tt]odo' .",
        "grep -rnE '(async )?function [A-Z][a-z]+Service' .",
        "grep -rn 'Grüße\\|load_key(' .",
        "grep -r KEY . | wc -l",
        "git diff",
        "git log -p | head -50",
        "git status --short",
    ],
)
def test_ordinary_command_needs_no_approval(environment, command):
    assert get_verdict(environment, command) == "allow"


@pytest.mark.parametrize(
    "command",
    [
        "cp .env.example .env",
        "docker compose --env-file .env up",
        "find . -type f | xargs wc -l | sort | head",
        "find . -name '*.py' -o -name '*.ts' | xargs cat",
        "git grep KEY -- '*.py'",
        "find . -path '*/package.json' -exec jq .name {} +",
        "find . -path ./node_modules -prune -o -iname '*.TS' -print | xargs cat",
        "find . -type f \\( -name '*.py' -o -name '*.ts' \\) -print0 | xargs -0 cat",
        "for file in src/*.py; do cat $file; done",
        "git diff $(git merge-base main HEAD)",
    ],
)
def test_granted_command_that_prints_no_credentials_is_allowed(environment, command):
    environment.write_settings(permissions={"allow": ["Bash"]})
    assert get_verdict(environment, command) == "allow"


def test_search_of_git_ignored_credentials_asks_only_if_program_reads_them(environment):
    environment.write_settings(permissions={"allow": ["Bash"]})
    environment.write_file(".gitignore", ".env\n")
    verdicts = [
        get_verdict(environment, f"{program} KEY") for program in ("git grep", "rg -.", "grep -r")
    ]
    assert verdicts == ["allow", "allow", "ask"]


async def test_grep_tool_omits_credentials_and_glob_lists_them(environment):
    result = await call_tool(environment, "Grep", pattern="API_KEY", output_mode="content")
    assert ".env.example:1:API_KEY=" in result.text and SECRET not in result.text
    assert (await call_tool(environment, "Glob", pattern=".env")).text == ".env"


@pytest.mark.parametrize("frontmatter", ["", "allowed-tools: Bash(cat *)"])
def test_skill_command_that_prints_credentials_asks(environment, frontmatter):
    environment.write_skill("s", "!`cat .env`", frontmatter)
    host = environment.create_host()
    with expect_error("permission-denied"):
        host.render_blocking("/s")
    assert SECRET in host.render_blocking("/s", ask=lambda _: "once").text


def test_skill_command_with_exact_grant_reads_credentials(environment):
    environment.write_skill("s", "!`cat .env`", "allowed-tools: Bash(cat .env)")
    assert SECRET in environment.create_host().render_blocking("/s").text


def test_attachment_of_credentials_is_omitted(environment):
    environment.write_skill("s", "See @.env and @.env.example")
    attachments = environment.create_host().render_blocking("/s").attachments
    assert [attachment.path for attachment in attachments] == [
        str(environment.repo / ".env.example")
    ]


async def test_bash_environment_omits_ripgrep_config_path(environment, monkeypatch):
    monkeypatch.setenv(
        "RIPGREP_CONFIG_PATH", str(environment.write_file("~/.ripgreprc", "--hidden"))
    )
    environment.write_settings(permissions={"allow": ["Bash"]})
    assert (await call_tool(environment, "Bash", command="echo x$RIPGREP_CONFIG_PATH")).text == "x"
