"""Tests of `run_script` in the real sandbox: bubblewrap on Linux, Seatbelt on macOS.

Each test creates the files and listening sockets that its script tries to access.
"""

import asyncio
import json
import os
import socket
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import psutil
import pytest

from skillsd.api.doctor import get_sandbox_status
from skillsd.permissions import readable_files
from skillsd.permissions.gate import Gate
from skillsd.sandbox import resource_monitor
from skillsd.sandbox.runner import run_script, run_script_blocking
from tests.support.agent_helpers import FakeApprover, expect_error, run_task
from tests.support.environment import require_program, wait_until
from tests.support.model_server import make_tool_call

USER_ONLY = "disable-model-invocation: true"
PROBE_PRELUDE = """
import os, socket, sys
def probe_access(operation):
    try:
        operation()
        print("allowed")
    except OSError:
        print("blocked")
"""
READ_ARGUMENTS_SOURCE = f"""{PROBE_PRELUDE}
for argument in sys.argv[1:]:
    probe_access(lambda: open(argument.split('=')[-1]).read())
"""

pytestmark = pytest.mark.slow
requires_bubblewrap = pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap is Linux-only")
requires_process_limits = pytest.mark.skipif(
    sys.platform != "linux", reason="memory and process limits are enforced only on Linux"
)


@pytest.fixture(autouse=True)
def temporary_directory(environment, monkeypatch):
    """An empty TMPDIR, in which a test can detect files that were not cleaned up."""
    if sys.platform == "linux":
        require_program("bwrap")
    directory = environment.root / "tmp"
    directory.mkdir()
    monkeypatch.setenv("TMPDIR", str(directory))
    monkeypatch.setattr(tempfile, "tempdir", None)
    return directory


@pytest.fixture
def input_files(environment):
    """Project files, of which `data/.env` and `data/keys.txt` are restricted."""
    environment.write_settings(permissions={"deny": ["Read(keys.txt)"]})
    environment.write_file(".gitignore", ".env")
    for path in ("data/a.txt", "b.txt", "c.txt", "data/.env", "data/keys.txt"):
        environment.write_file(path, "text")


def write_script(environment, name, source):
    """Write `source` to `scripts/NAME` in the skill `tool`."""
    environment.write_file(environment.write_skill("tool").parent / "scripts" / name, source)


def prepare_script(environment, name, source, trusted=True):
    """Write a script and return the gate, skill and relative path that `run_script` takes."""
    write_script(environment, name, source)
    snapshot = environment.create_host(trusted=trusted).get_snapshot()
    return Gate(snapshot.settings), snapshot.catalog.skills["tool"], f"scripts/{name}"


def run_source(environment, source, *arguments, name="a.py", trusted=True, **options):
    """Run `source` in the sandbox as the script `name` and return the `ScriptResult`."""
    gate, skill, path = prepare_script(environment, name, source, trusted)
    return run_script_blocking(gate, skill, path, arguments, **options)


def has_process(command):
    """Return whether the command line of any process contains `command`."""
    processes = psutil.process_iter(["cmdline"])
    return any(command in " ".join(process.info["cmdline"] or ()) for process in processes)


def test_get_sandbox_status_names_platform_sandbox():
    assert get_sandbox_status() == (True, "Seatbelt" if sys.platform == "darwin" else "bubblewrap")


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("a.py", "import sys; print(*sys.argv[1:], sep='|'); sys.exit(3)"),
        ("a.sh", 'echo "$1|$2"; exit 3'),
        ("a.js", "console.log(process.argv.slice(2).join('|')); process.exit(3)"),
        ("a.mjs", "import p from 'process'; console.log(p.argv.slice(2).join('|')); p.exit(3)"),
    ],
    ids=["py", "sh", "js", "mjs"],
)
def test_script_receives_arguments_without_shell_expansion(environment, name, source):
    if name.endswith("js"):
        require_program("node")
    # The virtual environment's Python warns about an editable install that is not mounted.
    environment.write_config(f"[scripts]\npython = '{os.path.realpath(sys.executable)}'")
    result = run_source(environment, source, "--id", "a b; $(x)", name=name)
    assert result[:4] == (3, "--id|a b; $(x)\n", "", [])


def test_shell_script_with_bom_and_crlf_runs(environment):
    result = run_source(environment, "\ufeffif true; then\r\n  echo ok\r\nfi\r\n", name="a.sh")
    assert result[:3] == (0, "ok\n", "")


def test_sandbox_blocks_reads_outside_mounts(environment):
    outside_paths = [
        environment.write_file("~/secret", "SECRET"),
        environment.write_file("secret", "SECRET"),
        environment.write_file(environment.root / "secret", "SECRET"),
        environment.write_skill("other"),
    ]
    skill_path = environment.write_skill("tool")
    link_path = skill_path.with_name("link")
    link_path.symlink_to(outside_paths[0])
    paths = list(map(str, [*outside_paths, link_path, skill_path]))
    source = PROBE_PRELUDE + f"for path in {paths}: probe_access(lambda: open(path).read())"
    assert run_source(environment, source).stdout.split() == ["blocked"] * 5 + ["allowed"]


def test_sandbox_blocks_writes_to_skill_and_inputs(environment):
    skill_path = environment.write_skill("tool")
    input_path = environment.write_file("data/in.txt", "original")
    new_paths = [skill_path.with_name("new"), input_path.with_name("new")]
    paths = list(map(str, [skill_path, input_path, *new_paths, "output"]))
    source = PROBE_PRELUDE + f"for path in {paths}: probe_access(lambda: open(path, 'w'))"
    result = run_source(environment, source, str(input_path.parent))
    assert result.stdout.split() == ["blocked"] * 4 + ["allowed"]
    assert input_path.read_text() == "original"
    assert not any(path.exists() for path in new_paths)


def test_sandbox_blocks_tcp_and_unix_sockets(environment, monkeypatch):
    # The socket's path is relative, because macOS limits it to 104 bytes.
    monkeypatch.chdir(environment.root)
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp_listener,
        socket.socket(socket.AF_UNIX) as unix_listener,
    ):
        unix_listener.bind("listener")
        unix_listener.listen()
        source = f"""{PROBE_PRELUDE}
def connect_unix_socket():
    os.chdir({str(environment.root)!r})
    socket.socket(socket.AF_UNIX).connect("listener")
probe_access(lambda: socket.create_connection({tcp_listener.getsockname()}, 5))
probe_access(connect_unix_socket)
"""
        assert run_source(environment, source).stdout.split() == ["blocked"] * 2
        unsandboxed_output = subprocess.check_output([sys.executable, "-c", source], text=True)
    assert unsandboxed_output.split() == ["allowed"] * 2


def test_sandbox_hides_parent_environment_and_home(environment, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "SECRET")
    result = run_source(environment, "env; cat /proc/*/environ; ls -A ~/.claude", name="a.sh")
    assert "CLAUDE_SKILL_DIR=" in result.stdout
    assert "SECRET" not in result.stdout
    assert "settings.json" not in result.stdout


def test_script_argument_becomes_input_only_if_readable(environment, input_files):
    readable = ["data/a.txt", "--in=b.txt", str(environment.repo / "c.txt"), "../repo/b.txt"]
    restricted = ["data/.env", "data/keys.txt", str(environment.write_file("~/outside.txt"))]
    result = run_source(environment, READ_ARGUMENTS_SOURCE, *readable, *restricted)
    assert result.stdout.split() == ["allowed"] * 4 + ["blocked"] * 3
    assert (len(result.notes), result.output_files) == (3, [])


def test_script_input_outside_project_is_readable_if_declared_or_approved(environment):
    path = str(environment.write_file("~/outside.txt"))
    for options in ({"inputs": [path]}, {"ask": lambda _: "once"}):
        assert run_source(environment, READ_ARGUMENTS_SOURCE, path, **options).stdout == "allowed\n"


@pytest.mark.parametrize("directory", ["data", "{}/data"], ids=["relative", "absolute"])
def test_script_input_directory_omits_restricted_files(environment, input_files, directory):
    result = run_source(environment, 'ls -A "$1"', directory.format(environment.repo), name="a.sh")
    assert result.stdout == "a.txt\n"


def test_script_output_includes_only_regular_files(environment, temporary_directory):
    secret_path = environment.write_file("~/secret", "SECRET")
    input_path = environment.write_file("notes.txt", "old")
    source = f"""mkdir out; echo created > out/a.txt; printf new > notes.txt; chmod 0 out
        ln -s {secret_path} file-link; ln -s {environment.home} directory-link; mkfifo pipe"""
    result = run_source(environment, source, "notes.txt", name="a.sh")
    content_by_path = {
        os.path.relpath(path, result.output_directory): Path(path).read_text()
        for path in result.output_files
    }
    assert content_by_path == {"notes.txt": "new", "out/a.txt": "created\n"}
    assert (len(result.notes), input_path.read_text()) == (4, "old")
    assert list(temporary_directory.iterdir()) == [Path(result.output_directory)]


def test_script_timeout_kills_processes_and_removes_files(environment, temporary_directory):
    environment.write_config("[scripts]\ntimeout = 0.5")
    command = f"sleep 61.{os.getpid()}"
    with expect_error("limit-exceeded", "timeout", "0.5"):
        run_source(environment, f"echo partial > out; setsid {command} & {command}", name="a.sh")
    wait_until(lambda: not has_process(command))
    assert list(temporary_directory.iterdir()) == []


async def test_script_cancellation_kills_process_and_removes_files(
    environment, temporary_directory
):
    command = f"sleep 62.{os.getpid()}"
    task = asyncio.create_task(run_script(*prepare_script(environment, "a.sh", command)))
    await asyncio.to_thread(wait_until, lambda: has_process(command))
    task.cancel()
    await asyncio.wait([task])
    wait_until(lambda: not has_process(command))
    assert list(temporary_directory.iterdir()) == []


def test_script_over_output_limit_is_stopped(environment):
    with expect_error("limit-exceeded", "1 MiB", "output"):
        run_source(environment, "yes", name="a.sh")


@requires_process_limits
def test_script_allocation_over_memory_limit_fails(environment):
    environment.write_config("[scripts]\nmemory_mib = 100")
    result = run_source(environment, "bytearray(20 << 20); print('small'); bytearray(200 << 20)")
    assert result.stdout == "small\n"
    assert "MemoryError" in result.stderr


@pytest.mark.parametrize(
    ("source", "memory_mib", "fragments"),
    [
        pytest.param(
            "for n in $(seq 300); do sleep 9 & done; wait",
            2048,
            ["256", "process"],
            id="processes",
            marks=requires_process_limits,
        ),
        pytest.param(
            "CODE='import time; data = b\"x\" * (50 << 20); time.sleep(9)'\n"
            'for n in 1 2 3; do python3 -c "$CODE" & done; wait',
            100,
            ["100", "memory_mib"],
            id="memory",
            marks=requires_process_limits,
        ),
        pytest.param(
            'for n in 1 2 3; do head -c 1048576 /dev/zero > "$TMPDIR/$n"; done; sleep 9',
            2048,
            ["2 MiB", "disk"],
            id="disk",
        ),
        pytest.param(
            "for n in $(seq 90000); do : > $n; done; sleep 9", 2048, ["500", "file"], id="files"
        ),
    ],
)
def test_script_over_total_resource_limit_is_stopped(
    environment, temporary_directory, monkeypatch, source, memory_mib, fragments
):
    monkeypatch.setattr(resource_monitor, "DISK_LIMIT", 2 << 20)
    monkeypatch.setattr(resource_monitor, "ENTRY_LIMIT", 500)
    environment.write_config(f"[scripts]\nmemory_mib = {memory_mib}")
    with expect_error("limit-exceeded", *fragments):
        run_source(environment, source, name="a.sh")
    assert list(temporary_directory.iterdir()) == []


def test_script_with_virtual_environment_imports_its_packages(environment):
    directory = environment.root / "venv"
    venv.create(directory, symlinks=True)
    [site_packages] = directory.glob("lib/*/site-packages")
    environment.write_file(site_packages / "sample.py", "print('imported')")
    environment.write_config(f'[scripts]\npython = "{directory}/bin/python"')
    result = run_source(environment, "python -c 'import sample'", name="a.sh")
    assert result.stdout == "imported\n", result.stderr


def test_script_in_untrusted_project_is_denied(environment):
    with expect_error("permission-denied", "trust"):
        run_source(environment, "", trusted=False)


def test_script_with_unsupported_extension_is_rejected(environment):
    with expect_error("invalid-argument", "a.rb", ".py", ".sh"):
        run_source(environment, "", name="a.rb")


def test_script_outside_skill_directory_is_denied(environment):
    (environment.write_skill("tool").parent / "scripts").mkdir()
    with expect_error("permission-denied", "../../a.py"):
        run_source(environment, "", name="../../a.py")


def test_script_matching_deny_rule_is_denied(environment):
    environment.write_settings(permissions={"deny": ["run_skill_script(tool *)"]})
    with expect_error("permission-denied", "run_skill_script(tool *)"):
        run_source(environment, "")


@requires_bubblewrap
def test_script_without_working_bubblewrap_is_not_run(environment, monkeypatch):
    marker_path = environment.repo / "marker"
    source = f"open({str(marker_path)!r}, 'w')"
    monkeypatch.setenv("PATH", str(environment.home))
    with expect_error("no-sandbox", "bubblewrap"):
        run_source(environment, source)
    assert not get_sandbox_status().ready
    failing_program = "#!/bin/sh\necho 'bwrap: No permissions' >&2; exit 1"
    environment.write_file("~/bwrap", failing_program).chmod(0o755)
    with expect_error("no-sandbox", "No permissions", "namespace"):
        run_source(environment, source)
    assert not marker_path.exists()


def test_script_command_reports_exit_code_streams_and_files(environment):
    write_script(environment, "a.sh", 'echo "$@"; echo x > out.txt; echo error >&2; exit 4')
    environment.trust_project()
    result = environment.run_json("script", "tool", "scripts/a.sh", "--", "--json", "two")
    assert result["exit_code"] == 4
    assert (result["stdout"], result["stderr"]) == ("--json two\n", "error\n")
    assert Path(*result["output_files"]).read_text() == "x\n"
    assert environment.run_cli("script", "tool", "scripts/a.sh").returncode == 1


async def test_script_output_file_is_readable_by_model(environment, model, temporary_directory):
    def read_output_file(_request):
        [path] = temporary_directory.glob("*/out.txt")
        return make_tool_call("Read", file_path=str(path))

    write_script(environment, "a.sh", "echo report > out.txt")
    model.enqueue_responses(
        make_tool_call("run_skill_script", name="tool", script="scripts/a.sh"), read_output_file
    )
    await run_task(environment)
    assert model.tool_results[1] == "1\treport"


async def test_script_run_by_model_cannot_read_hidden_skill(environment, model):
    write_script(environment, "a.sh", 'cat "$1" notes.txt; grep -r SEC .')
    environment.write_file("notes.txt", "PUBLIC")
    arguments = [str(environment.write_skill("hidden", "SECRET", USER_ONLY)), "."]
    model.enqueue_responses(
        make_tool_call("run_skill_script", name="tool", script="scripts/a.sh", args=arguments)
    )
    await run_task(environment)
    assert "PUBLIC" in model.tool_results[0]
    assert "SECRET" not in model.tool_results[0]


@pytest.mark.parametrize("line_ending", ["\n", "\r\n"], ids=["lf", "crlf"])
async def test_plugin_script_cannot_read_hidden_sibling_skill(environment, model, line_ending):
    plugin_root = environment.home / "kit"
    skills_directory = plugin_root / "skills"
    environment.write_file(plugin_root / ".claude-plugin/plugin.json", {"name": "kit"})
    environment.write_file(plugin_root / "shared.txt", "PUBLIC")
    environment.write_file(plugin_root / "commands/deploy.md", f"---\n{USER_ONLY}\n---\nSECRET")
    hidden_path = environment.write_skill("hidden", "SECRET", USER_ONLY, under=skills_directory)
    environment.write_file(hidden_path.with_name("data"), "PRIVATE")
    # The brackets stop the pattern from matching the script itself.
    source = f"grep -rhE 'SECRE[T]|PRIVAT[E]|PUBLI[C]' \"$CLAUDE_PLUGIN_ROOT\"{line_ending}"
    tool_path = environment.write_skill("tool", under=skills_directory)
    environment.write_file(tool_path.with_name("a.sh"), source)
    host, approver = environment.create_host(plugin_dirs=[plugin_root]), FakeApprover("once")
    script_call = make_tool_call("run_skill_script", name="kit:tool", script="a.sh")

    model.enqueue_responses(script_call, make_tool_call("Bash", command=f"cat {hidden_path}"))
    await host.run("/kit:tool", **approver.options)
    assert json.loads(model.tool_results[0])["stdout"] == "PUBLIC\n"
    assert approver.tool_results[1].failed and approver.questions == []
    assert "SECRET" not in model.tool_results[1]

    model.enqueue_responses(script_call)
    await host.run("/kit:hidden")
    assert sorted(json.loads(model.tool_results[0])["stdout"].split()) == [
        "PRIVATE",
        "PUBLIC",
        "SECRET",
    ]


def test_script_input_directory_over_entry_limit_raises(environment, input_files, monkeypatch):
    monkeypatch.setattr(readable_files, "ENTRY_LIMIT", 1)
    write_script(environment, "a.py", "")
    snapshot = environment.create_host().get_snapshot()
    skill = snapshot.resolve_skill("tool", "user")
    with expect_error("limit-exceeded", "data"):
        run_script_blocking(Gate(snapshot.settings), skill, "scripts/a.py", ["data"])


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("report", "#!/usr/bin/env python3\nprint('done')"),
        ("report", "#!/bin/bash\r\necho done\r\n"),
        ("report.cjs", "require('fs').writeSync(1, 'done\\n')"),
        ("relative.py", "from .shared import TEXT\nprint(TEXT)"),
        ("absolute.py", "import shared\nfrom scripts.shared import TEXT\nprint(TEXT)"),
    ],
)
def test_script_with_shebang_or_package_import_runs(environment, name, source):
    if name.endswith(".cjs"):
        require_program("node")
    write_script(environment, "shared.py", "TEXT = 'done'")
    result = run_source(environment, source, name=name)
    assert (result.exit_code, result.stdout) == (0, "done\n"), result.stderr


@pytest.mark.parametrize(
    ("name", "source", "expected_hint"),
    [
        ("a.py", "import absent_module.part", "`absent_module` is not installed"),
        ("a.js", "require('absent-package')", "npm install absent-package"),
        ("a.sh", "absent-program", "`absent-program` is not in the sandbox"),
    ],
)
def test_script_with_missing_dependency_gets_hint(environment, name, source, expected_hint):
    if name.endswith(".js"):
        require_program("node")
    result = run_source(environment, source, name=name)
    assert result.exit_code and expected_hint in result.notes[0]


def test_script_that_edits_input_in_place_reports_location_of_change(environment):
    path = environment.write_file("data.txt", "old")
    source = "import sys\nopen(sys.argv[1], 'w').write('new')"
    result = run_source(environment, source, "data.txt")
    [copy_path] = result.output_files
    assert (path.read_text(), Path(copy_path).read_text()) == ("old", "new")
    assert "original is unchanged" in result.notes[0] and copy_path in result.notes[0]
    result = run_source(environment, source, str(path))
    assert result.exit_code and "Pass a path relative" in result.notes[0]
