"""Tests that an unusable stream, limit, message or database gives an error without a traceback."""

import json
import subprocess
import sys

import pytest

from skillsd.errors import SkillsdError
from skillsd.registry.database import Database
from tests.support.environment import SKILLSD
from tests.support.install_fixtures import postgres_server  # noqa: F401 (a fixture)

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform == "win32", reason="needs sh")]


def run_in_shell(environment, script, *, stdin=""):
    """Run the shell `script`, in which `"$@"` is the skillsd command."""
    result = subprocess.run(
        ["sh", "-c", script, "sh", *SKILLSD],
        cwd=environment.repo,
        input=stdin,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert "Traceback" not in result.stderr, result.stderr[-2000:]
    return result


@pytest.mark.parametrize("arguments", ["list", "check --json"])
def test_cli_closed_stdout_is_error(environment, arguments):
    result = run_in_shell(environment, f'"$@" {arguments} >&-')
    assert result.returncode == 1
    assert "stdout is closed" in result.stderr


def test_cli_closed_stdin_and_stderr_are_empty_streams(environment):
    result = run_in_shell(environment, '"$@" match --batch <&- 2>&-')
    assert (result.returncode, result.stdout) == (0, "")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces `ulimit -v`")
def test_render_without_address_space_for_threads_is_error(environment):
    environment.write_skill("many", "\n".join(f"!`echo {index}`" for index in range(16)))
    environment.trust_project()
    # Each thread reserves a stack of this size, so the limit is reached on any machine.
    result = run_in_shell(environment, 'ulimit -s 65536; ulimit -v 1000000; "$@" render /many')
    assert result.returncode == 1
    assert "ulimit" in result.stderr


def test_acp_deeply_nested_message_is_error(environment):
    result = run_in_shell(environment, '"$@" acp', stdin="[" * 200_000 + "\n")
    assert result.returncode == 0
    assert json.loads(result.stdout)["error"]["code"] == -32700


@pytest.mark.postgres
def test_registry_sql_ascii_database_is_error(postgres_server):  # noqa: F811
    postgres_server.execute_statement(
        "CREATE DATABASE legacy ENCODING 'SQL_ASCII' LOCALE 'C' TEMPLATE template0"
    )
    url = postgres_server.create_schema_url().partition("/postgres?")[0] + "/legacy"
    with pytest.raises(SkillsdError, match=r"SQL_ASCII.*UTF8"):
        Database(url)
