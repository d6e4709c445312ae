"""Tests of the arguments that the `seatbelt` module builds for `sandbox-exec`, which is not run.

Enforcement is tested in test_scripts.py, which uses Seatbelt when it runs on macOS.
"""

import os
import re

import pytest

from skillsd.sandbox import resource_monitor, seatbelt
from skillsd.sandbox.interpreters import find_interpreter
from skillsd.sandbox.mounts import SandboxMounts
from skillsd.system.processes import ProcessBatch, ProcessSpec
from tests.support.environment import require_program


def test_seatbelt_options_pass_path_as_parameter_not_profile_text():
    path = '/a") (allow default'
    *parameters, profile = seatbelt.build_command(
        SandboxMounts("/work", "/temporary", {path: path}), []
    )
    assert "allow default" not in profile
    assert any(parameter.endswith(f"={path}") for parameter in parameters)


def list_rule_paths(command):
    return [argument.partition("=")[2] for argument in command if re.match(r"P\d+=", argument)]


@pytest.mark.parametrize("has_restricted_file", [False, True])
def test_input_directory_with_a_restricted_name_cannot_be_listed(environment, has_restricted_file):
    directory = str(environment.write_file("data/a.txt").parent)
    copy_path = str(environment.write_file("copy/a.txt").parent)
    if has_restricted_file:
        environment.write_file("data/salaries.txt")
    mounts = SandboxMounts("/work", "/temporary", filtered_copies={directory: copy_path})
    command = seatbelt.build_command(mounts, ["ls", f"{directory}/", f"--in={directory}", "other"])
    assert (directory in list_rule_paths(command)) is not has_restricted_file
    assert f"{directory}/a.txt" in list_rule_paths(command)
    if has_restricted_file:
        assert command[-3:] == [copy_path, f"--in={copy_path}", "other"]
        assert copy_path in list_rule_paths(command)


def test_framework_build_of_python_is_readable(tmp_path):
    version_directory = tmp_path / "Python.framework/Versions/3.15"
    (version_directory / "bin").mkdir(parents=True)
    (version_directory / "bin/python3.15").touch(0o755)
    (tmp_path / "python3").symlink_to(version_directory / "bin/python3.15")
    required_paths = find_interpreter("python3", str(tmp_path / "python3")).required_paths
    assert str(version_directory) in required_paths
    assert str(tmp_path) not in required_paths


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "memory_limit", "expected"),
    [("sleep 60", 1, "MiB of memory"), ("sleep 60 & sleep 60 & sleep 60", 1 << 40, "2 processes")],
)
def test_process_group_is_stopped_at_a_limit(tmp_path, monkeypatch, script, memory_limit, expected):
    require_program("ps")
    monkeypatch.setattr(resource_monitor, "PROCESS_LIMIT", 2)
    report_path = str(tmp_path / "report")
    command = seatbelt.build_command(SandboxMounts("/work", "/temporary"), [], report_path)
    argv = [*command[: command.index(seatbelt.EXECUTABLE)], "sh", "-c", script]
    monitor = resource_monitor.ResourceMonitor(str(tmp_path), report_path, memory_limit)
    batch = ProcessBatch([ProcessSpec(argv, str(tmp_path), os.environ, 60)])
    with monitor.enforce_limits(batch.stop_processes):
        batch.wait_for_results()
    assert expected in monitor.exceeded_limit
