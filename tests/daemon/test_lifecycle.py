"""Tests of when the resident process starts and exits, and of who can reach it."""

import os
import shutil
import signal
import stat
import subprocess
from pathlib import Path

import psutil
import pytest

from skillsd.catalog.workspace import Workspace
from skillsd.daemon import client, protocol, workspaces
from skillsd.daemon.environment import CallerEnvironment
from skillsd.system.directories import PACKAGE_DIRECTORY
from tests.support.environment import SKILLSD, is_running, wait_until

PROMPT = "deploy the service to production"


@pytest.mark.slow
def test_hook_starts_a_private_detached_process_that_stop_ends(environment, daemon, monkeypatch):
    monkeypatch.setenv("EXAMPLE_TOKEN", "secret")
    assert environment.run_json("daemon status") == {"state": "stopped", "reason": ""}
    pid = daemon.start_process()
    assert os.getsid(pid) == pid
    assert "EXAMPLE_TOKEN" not in psutil.Process(pid).environ()
    assert stat.S_IMODE(os.stat(protocol.get_socket_directory()).st_mode) == 0o700
    wait_until(
        lambda: f"{environment.repo} (skills: 1)" in environment.run_cli("daemon", "status").stdout
    )

    variables = {"PYTHONPROFILEIMPORTTIME": "1"}
    output = daemon.call_until_counted(lambda: daemon.send_prompt(PROMPT, env=variables))
    modules = {line.rpartition("|")[2].strip() for line in output.splitlines()}
    assert "skillsd.daemon.client" in modules
    assert not modules & {"json", "typing", "re", "socket", "skillsd.errors"}

    assert environment.run_json("daemon stop") == {"stopped": True, "pid": pid}
    assert not is_running(pid)
    assert environment.run_json("daemon stop") == {"stopped": False, "pid": None}


@pytest.mark.slow
@pytest.mark.parametrize("variable", ["SKILLSD_DAEMON=off", "CODEX_SANDBOX=seatbelt"])
def test_variable_prevents_the_start(environment, daemon, variable):
    name, value = variable.split("=")
    assert "deploy" in daemon.send_prompt(PROMPT, env={name: value})
    assert daemon.get_status()["state"] == "stopped"
    assert name in environment.run_json("daemon status", env={name: value})["reason"]


@pytest.mark.slow
def test_setting_ends_the_process_and_prevents_the_start(environment, daemon):
    pid = daemon.start_process()
    environment.write_config("[daemon]\nenabled = false\n")
    assert "deploy" in daemon.send_prompt(PROMPT)
    wait_until(lambda: not is_running(pid))
    assert daemon.get_status()["state"] == "disabled"
    for line, expected_text in [("enabeld = 1", "`enabled`"), ("idle_timeout = 0", "got 0")]:
        environment.write_config(f"[daemon]\n{line}\n")
        assert expected_text in daemon.get_status()["reason"]


@pytest.mark.slow
@pytest.mark.parametrize("cause", ["idle", "deleted home"])
def test_unused_process_exits(environment, daemon, cause):
    pid = daemon.start_process()
    if cause == "idle":
        environment.write_config("[daemon]\nidle_timeout = 0.1\n")
    else:
        shutil.rmtree(environment.home)
    wait_until(lambda: not is_running(pid))
    assert not os.path.exists(protocol.get_socket_path())


@pytest.mark.slow
def test_upgrade_replaces_the_process(environment, daemon):
    package = Path(shutil.copytree(PACKAGE_DIRECTORY, environment.root / "site" / "skillsd"))
    variables = {"PYTHONPATH": str(package.parent)}

    def get_running_status():
        daemon.send_prompt(PROMPT, env=variables)
        status = environment.run_json("daemon status", env=variables)
        return status["state"] == "running" and status

    try:
        pid = wait_until(get_running_status)["pid"]
        (package / "version.py").write_text('__version__ = "99.0"\n')
        assert wait_until(get_running_status)["version"] == "99.0"
        assert not is_running(pid)
    finally:
        environment.run_cli("daemon", "stop", env=variables)


@pytest.mark.slow
def test_hung_process_is_replaced(daemon):
    pid = daemon.start_process()
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: psutil.Process(pid).status() == psutil.STATUS_STOPPED)
    os.utime(protocol.get_socket_path(), (0, 0))
    assert "deploy" in daemon.send_prompt(PROMPT)
    assert not is_running(pid)
    assert daemon.get_status()["pid"] != pid


@pytest.mark.slow
def test_directory_that_others_can_access_is_not_used(daemon):
    os.makedirs(protocol.get_socket_directory())
    os.chmod(protocol.get_socket_directory(), 0o777)
    assert "deploy" in daemon.send_prompt(PROMPT)
    assert not os.listdir(protocol.get_socket_directory())
    assert "chmod 700" in daemon.get_status()["reason"]


@pytest.mark.slow
def test_caller_with_other_mounts_answers_in_process(environment, daemon):
    if not shutil.which("unshare") or subprocess.run(["unshare", "--mount", "true"]).returncode:
        pytest.skip("`unshare --mount` needs root on Linux")
    daemon.start_process()
    script = 'mount -t tmpfs none .claude/skills && exec "$@" list'
    command = ["unshare", "--mount", "sh", "-c", script, "sh", *SKILLSD]
    result = subprocess.run(command, cwd=environment.repo, capture_output=True, check=True)
    assert b"deploy" not in result.stdout


@pytest.mark.slow
def test_process_declines_everything_but_queries(environment, daemon):
    daemon.start_process()

    def send_request(*arguments, **variables):
        request = (list(arguments), str(environment.repo), dict(os.environ) | variables, b"", None)
        daemon.get_status()
        return client.exchange_messages(protocol.get_socket_path(), ("run", request))

    assert send_request("check")[0] == 0
    assert send_request("disable", "deploy") is None
    assert send_request("check", "--fix") is None
    assert send_request("list", XDG_CACHE_HOME=str(environment.root)) is None


def test_cache_evicts_the_least_recently_used_workspaces(environment, monkeypatch):
    monkeypatch.setattr(workspaces, "MAX_WORKSPACE_COUNT", 3)
    monkeypatch.setattr(workspaces, "MAX_SKILL_COUNT", 4)
    monkeypatch.chdir(environment.root)
    cache = workspaces.WorkspaceCache(CallerEnvironment())

    def use_project(name, skill_count):
        for index in range(skill_count):
            environment.write_skill(f"skill-{index}", under=f"{name}/.claude/skills")
        with cache.enter_caller(str(environment.repo), {}):
            cache.reuse_workspace(Workspace(name)).get_snapshot()
        return [os.path.basename(workspace.start) for workspace in cache.list_workspaces()]

    for name in "abca":
        use_project(name, 1)
    assert use_project("d", 1) == ["d", "a", "c"]
    assert use_project("e", 3) == ["e", "d"]
    assert use_project("f", 5) == ["f"]
