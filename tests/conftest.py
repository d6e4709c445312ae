"""Fixtures and pytest hooks shared by all tests."""

import gc
import os
import re
import signal
import sys
import tarfile

import pytest
from hypothesis import HealthCheck, settings

from skillsd.system import directories
from tests.support.environment import TestEnvironment, require_shared_data
from tests.support.model_server import each_model, model  # noqa: F401

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A worker holds thousands of modules and tests, which frequent collections would traverse.
gc.set_threshold(100_000)

# A background job ignores SIGINT, and so would the processes that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

_SLOW_FIXTURES = frozenset({"model", "each_model", "corpus"})
_INHERITED_VARIABLE_PATTERN = re.compile(
    r"XDG_|CODEX_|CLAUDE_|ANTHROPIC_|OPENAI_|GIT_|SKILLSD_(?!SHARED|TEST_)"
)


@pytest.fixture(autouse=True)
def environment(tmp_path_factory, monkeypatch):
    """Give every test a scratch home directory and a clean process environment."""
    for name in filter(_INHERITED_VARIABLE_PATTERN.match, list(os.environ)):
        monkeypatch.delenv(name)
    root = tmp_path_factory.mktemp("environment").resolve()
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(root / "home"))
    if sys.platform == "win32":
        for name in ("LOCALAPPDATA", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
            monkeypatch.setenv(name, str(root / "home" / "AppData" / "Local"))
    monkeypatch.setenv("SKILLSD_MANAGED_DIR", str(root / "managed"))
    monkeypatch.setenv("SKILLSD_DAEMON", "off")
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.test")
    if directories.get_managed_directory() != str(root / "managed"):
        pytest.exit("This machine has managed settings. Run the tests in a container.", 1)
    environment = TestEnvironment(root)
    environment.write_settings()
    return environment


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """Return a directory of public skill and command files."""
    directory = tmp_path_factory.mktemp("corpus")
    with tarfile.open(require_shared_data("corpus/skills.tar.xz")) as archive:
        archive.extractall(directory, filter="data")
    return directory


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark as `slow` each test that needs an editor, a client, a server or the corpus.

    CI reruns a failed editor or client test once: those programs can drop a key under load.
    """
    for item in items:
        markers = {marker.name for marker in item.iter_markers()}
        if markers & {"editors", "clients", "postgres"} or _SLOW_FIXTURES.intersection(
            item.fixturenames
        ):
            item.add_marker(pytest.mark.slow)
        if markers & {"editors", "clients"} and os.environ.get("CI"):
            item.add_marker(pytest.mark.flaky(reruns=1))
