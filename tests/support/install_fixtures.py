"""Fixtures shared by the install, registry and bundle tests."""

import json
import os
import signal
import sys
from contextlib import closing

import pytest

from skillsd.cli import main
from skillsd.registry.database import Database
from tests.support.builders import Repository, write_files
from tests.support.registry_servers import find_postgres_programs, start_postgres_server


class InProcessCli:
    """A runner of `skillsd` commands in the test process, which checks each exit code."""

    def __init__(self, monkeypatch, capsys):
        self._monkeypatch = monkeypatch
        self._capsys = capsys

    def run_json(self, *arguments):
        """Run a command that must succeed, and return its JSON output."""
        result = json.loads(self._run_command([*arguments, "--json"], exit_code=0).out)
        assert "error" not in result
        return result

    def run_failing(self, *arguments):
        """Run a command that must fail, and return its JSON output."""
        result = json.loads(self._run_command([*arguments, "--json"], exit_code=1).out)
        assert "error" in result
        return result

    def run_text(self, *arguments, exit_code=0):
        """Run a command that must exit with `exit_code`, and return stdout followed by stderr."""
        output = self._run_command(arguments, exit_code)
        return output.out + output.err

    def _run_command(self, arguments, exit_code):
        self._monkeypatch.setattr(sys, "argv", ["skillsd", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main.run_cli()
        output = self._capsys.readouterr()
        assert exit_info.value.code == exit_code, output
        return output


@pytest.fixture
def cli(environment, monkeypatch, capsys):
    """Return an `InProcessCli` whose working directory is the scratch project."""
    monkeypatch.chdir(environment.repo)
    # The CLI must not replace pytest's signal handlers.
    monkeypatch.setattr(signal, "signal", lambda *arguments: None)
    return InProcessCli(monkeypatch, capsys)


@pytest.fixture
def source_directory(environment):
    """Return a path outside the project, not yet created, to install or publish from."""
    return environment.root / "source"


@pytest.fixture
def skill_directory(environment):
    """Return the path at which the project skill `notes` is installed."""
    return environment.repo / ".claude/skills/notes"


@pytest.fixture(params=[pytest.param("git", marks=pytest.mark.slow), "directory"])
def source_factory(request, source_directory):
    """Return a function that writes files as a source of each kind and returns its specifier."""

    def create_source(files):
        if request.param == "git":
            return Repository(source_directory, files).source
        return str(write_files(source_directory, files))

    return create_source


@pytest.fixture(scope="session")
def postgres_server():
    if find_postgres_programs() is None:
        reason = "PostgreSQL is not installed; run .ci/install-postgres"
        if os.environ.get("CI"):
            pytest.fail(reason)
        pytest.skip(reason)
    with start_postgres_server() as server:
        yield server


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.postgres)])
def database_location(request, tmp_path):
    """Return the path or URL of an empty database of each kind."""
    if request.param == "sqlite":
        return str(tmp_path / "registry.sqlite")
    return request.getfixturevalue("postgres_server").create_schema_url()


@pytest.fixture
def database(database_location):
    with closing(Database(database_location)) as database:
        yield database
