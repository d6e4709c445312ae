"""Fixtures for the tests of the resident process."""

import json
import os
import subprocess
import sys

import pytest

from skillsd.daemon.lifecycle import get_daemon_status, stop_daemon
from tests.support.environment import SKILLSD, wait_until


class DaemonDriver:
    """Runs real hook processes in a project, with the resident process enabled."""

    def __init__(self, environment):
        self._environment = environment

    def build_event(self, event_name, **fields):
        payload = {"hook_event_name": event_name, "session_id": "session"}
        return json.dumps(payload | {"cwd": str(self._environment.repo)} | fields)

    def spawn_hook(self, event, *options, env=None):
        """Start a hook for `event`, and return its `Popen` without waiting for it."""
        read_descriptor, write_descriptor = os.pipe()
        os.write(write_descriptor, event.encode())
        os.close(write_descriptor)
        with open(read_descriptor) as stdin:
            return subprocess.Popen(
                [*SKILLSD, "hook", *options],
                cwd=self._environment.repo,
                env=os.environ | (env or {}),
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )

    def send_prompt(self, prompt, *options, env=None, **fields):
        """Return the output of a hook for `prompt`. This hangs if the daemon holds its pipes."""
        event = self.build_event("UserPromptSubmit", prompt=prompt, **fields)
        return self.spawn_hook(event, *options, env=env).communicate(timeout=120)[0]

    def get_status(self):
        """Return the status, after waiting until the resident process is not busy."""
        return wait_until(lambda: (status := get_daemon_status())["state"] != "busy" and status)

    def start_process(self):
        """Start the resident process through a hook, and return its pid."""

        def get_pid():
            self.send_prompt("start")
            return self.get_status().get("pid")

        return wait_until(get_pid)

    def call_until_counted(self, function, counter="answered_count"):
        """Return the result of a call of `function` that has increased the status's `counter`.

        On a loaded machine, a call may time out and run in-process instead.
        """

        def call_function():
            previous_count = self.get_status()[counter]
            result = function()
            return self.get_status()[counter] > previous_count and [result]

        return wait_until(call_function)[0]


@pytest.fixture
def daemon(environment, monkeypatch):
    """Return a `DaemonDriver` for a trusted project with the skill `deploy`."""
    if sys.platform == "win32":
        pytest.skip("Windows has no resident process")
    monkeypatch.delenv("SKILLSD_DAEMON")
    for name in ("SANDBOX", "SANDBOX_RUNTIME", "CURSOR_SANDBOX"):
        monkeypatch.delenv(name, raising=False)
    environment.write_skill("deploy", "Deploy $0", "description: Deploy a service to production")
    environment.trust_project()
    yield DaemonDriver(environment)
    stop_daemon()
