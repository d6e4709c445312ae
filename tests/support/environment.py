"""A scratch home directory and project for tests that use real directories and processes."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import time
from functools import cached_property
from pathlib import Path

import psutil
import pytest

from skillsd import Host
from skillsd.system.files import read_fingerprint
lazy from skillsd.settings.config import get_user_config_path

REPOSITORY_ROOT = Path(__file__).parent.parent.parent
#: Public data that is not part of the project. Tests that need it skip if it is absent.
SHARED_DATA_DIRECTORY = Path(os.environ.get("SKILLSD_SHARED") or REPOSITORY_ROOT.parent / "shared")
SKILLSD = [sys.executable, "-m", "skillsd"]

_POLL_INTERVAL_SECONDS = 0.02


class TestEnvironment:
    """A home directory (`home`), a managed directory (`managed`) and a project (`repo`)."""

    __test__ = False

    def __init__(self, root):
        self.root = root
        self.home, self.managed = root / "home", root / "managed"
        self.home.mkdir()

    @cached_property
    def repo(self):
        """An untrusted git repository, created on first access."""
        path = self.root / "repo"
        if shutil.which("git"):
            subprocess.run(["git", "init", "-q", "--template=", str(path)], check=True)
        else:  # under Wine
            (path / ".git").mkdir(parents=True)
        return path

    def write_file(self, path, content=""):
        """Write `content` to `path`, which is absolute, relative to `repo` or starts with `~/`."""
        path = Path(path).expanduser()
        if not path.is_absolute():
            path = self.repo / path
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict | list):
            content = json.dumps(content)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def write_skill(self, name, body="Body", frontmatter="", *, under=".claude/skills"):
        """Write a SKILL.md, adding a description if `frontmatter` has none."""
        if "description:" not in frontmatter:
            frontmatter = f"description: About {name}\n{frontmatter}"
        text = f"---\n{frontmatter.rstrip()}\n---\n{body}\n"
        return self.write_file(f"{under}/{name}/SKILL.md", text)

    def write_settings(self, **values):
        """Write the user's settings, with bundled skills disabled unless `values` enables them."""
        self.write_layer("user", values)

    def write_layer(self, tier, values):
        """Write the settings file of `tier`, with bundled skills disabled."""
        path = {
            "user": "~/.claude/settings.json",
            "project": ".claude/settings.json",
            "local": ".claude/settings.local.json",
            "managed": self.managed / "managed-settings.json",
        }[tier]
        return self.write_file(path, {"disableBundledSkills": True, **values})

    def write_config(self, text):
        return self.write_file(get_user_config_path(), text)

    def wait_for_stable_files(self):
        """Wait until the files written so far are old enough for skillsd to cache their content."""
        path = str(self.write_file(self.root / "timestamp"))
        wait_until(lambda: read_fingerprint(path) == read_fingerprint(path))

    def run_git(self, *arguments, cwd="."):
        command = ["git", *map(str, arguments)]
        return subprocess.run(command, cwd=self.repo / cwd, check=True, capture_output=True).stdout

    def commit_all_changes(self, cwd="."):
        self.run_git("add", "--all", cwd=cwd)
        self.run_git("commit", "--allow-empty", "-m", "Change files", cwd=cwd)

    def trust_project(self):
        Host(self.repo).trust()

    def create_host(self, start=".", *, trusted=True, **options):
        """Return a `Host` for `start`, after granting or revoking trust in its project."""
        host = Host(self.repo / start, **options)
        host.trust(trusted)
        return host

    def run_cli(self, *arguments, cwd=".", stdin="", env=None):
        """Run `skillsd` in a new process and return the `CompletedProcess`."""
        return subprocess.run(
            [*SKILLSD, *map(str, arguments)],
            cwd=self.repo / cwd,
            env=os.environ | (env or {}),
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            timeout=120,
        )

    def run_json(self, command, *arguments, **options):
        """Run `skillsd COMMAND --json` and return the parsed stdout."""
        result = self.run_cli(*command.split(), "--json", *arguments, **options)
        assert "Traceback" not in result.stderr, result.stderr
        return json.loads(result.stdout)


def require_program(name):
    """Return the path of the program `name`. If it is missing, skip the test, or fail it in CI."""
    path = shutil.which(name)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path


def require_shared_data(relative_path):
    """Return a shared test data path, or skip the test. Fail if SKILLSD_SHARED is invalid."""
    path = SHARED_DATA_DIRECTORY / relative_path
    if not path.exists():
        if os.environ.get("SKILLSD_SHARED"):
            pytest.fail(f"SKILLSD_SHARED is set, but {path} does not exist")
        pytest.skip(f"public data {relative_path} is absent; set SKILLSD_SHARED to its directory")
    return path


def wait_until(condition, timeout_seconds=30):
    """Return the first truthy result of `condition`. The timeout only detects a hang."""
    deadline = time.monotonic() + timeout_seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"condition still false after {timeout_seconds} s"
        time.sleep(_POLL_INTERVAL_SECONDS)
    return value


async def wait_until_async(condition, timeout_seconds=30):
    """Return the first truthy result of `condition`, which may return a coroutine."""
    async with asyncio.timeout(timeout_seconds):
        while True:
            value = condition()
            if asyncio.iscoroutine(value):
                value = await value
            if value:
                return value
            await asyncio.sleep(_POLL_INTERVAL_SECONDS)


def is_running(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
