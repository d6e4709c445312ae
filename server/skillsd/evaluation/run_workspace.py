"""The temporary workspace of one run, and the sandbox for the commands that run in it."""

import os
import sys
from collections.abc import Mapping, Sequence
from functools import cache

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.evaluation.cases import Case
from skillsd.evaluation.file_sets import ENTRY_LIMIT, FileSet, copy_files, list_files, prefix_paths
from skillsd.sandbox.confinement import SYSTEM_PATH, build_sandbox_command
from skillsd.sandbox.file_transfer import SIZE_LIMIT, is_windows_text
from skillsd.sandbox.interpreters import Interpreter, find_interpreter
from skillsd.sandbox.mounts import SandboxMounts
from skillsd.system import directories
from skillsd.system.files import read_bytes
from skillsd.system.paths import is_inside, make_relative_posix_path
from skillsd.system.processes import ProcessSpec, run_process_async
from skillsd.system.programs import require_bash
from skillsd.system.text import collapse_to_line
from skillsd.system.walk import DirectoryWalk

_SETUP_TIMEOUT_SECONDS = 120
_READ_LIMIT = 16 << 20
_LIMIT_PREFIX = ("/bin/sh", "-c", f'ulimit -c 0; ulimit -f {SIZE_LIMIT // 512}; "$@"; exit', "sh")


def list_input_files(case: Case) -> FileSet:
    """Return the files that the workspace of `case` starts with."""
    files: dict[str, str] = {}
    for path, source in case.input_paths.items():
        if os.path.isdir(source):
            files |= prefix_paths(path, list_files(source, case.subject.tested_directories[0]))
        elif os.path.isfile(source):
            files[path] = source
    return files


@cache
def _find_interpreters() -> list[Interpreter]:
    """Return the interpreters for the agent's commands, and the one that runs skillsd's filters."""
    programs = (("python3", ""), ("node", ""), ("bash", ""), ("python3", sys.executable))
    return list(filter(None, (find_interpreter(*program) for program in programs)))


class RunWorkspace:
    """The directories of one run, below `root`."""

    def __init__(self, root: str) -> None:
        self.directory, self.state_directory, self._temporary_directory = (
            os.path.join(root, name) for name in ("workspace", "state", "tmp")
        )
        for directory in (self.directory, self.state_directory, self._temporary_directory):
            os.mkdir(directory)
        self._initial_files: dict[str, tuple[int, int]] = {}

    async def set_up_case(self, case: Case) -> None:
        """Copy the input files of `case` and run its set-up script, which must be trusted."""
        copy_files(list_input_files(case), self.directory)
        if script := case.setup_script:
            bash, root = require_bash(), case.subject.source_root
            argv = [bash, script]
            if is_windows_text(script):
                argv = [bash, "-c", 'eval "$(tr -d \'\\r\' <"$0" | sed 1s/^\ufeff//)"', script]
            spec = ProcessSpec(argv, self.directory, {}, _SETUP_TIMEOUT_SECONDS, merge_stderr=True)
            result = await run_process_async(self.confine_process(spec, [root], {}))
            if result.exit_code or result.stop_reason:
                cause = result.stop_reason or f"exit code {result.exit_code}"
                output = collapse_to_line(result.stdout[-400:].decode(errors="replace"))
                message = f"The set-up script {script} failed ({cause}). {output}"
                raise SkillsdError(ErrorCode.COMMAND_FAILED, message.rstrip())
        self._initial_files = self._scan_files()

    def confine_process(
        self, spec: ProcessSpec, readable_paths: Sequence[str], variables: Mapping[str, str]
    ) -> ProcessSpec:
        """Return `spec` in a sandbox that has no network and can write only to the workspace.

        Its environment has `variables` and those that skillsd set, but none of the user's.
        """
        interpreters = _find_interpreters()
        paths = [
            *readable_paths,
            *(path for interpreter in interpreters for path in interpreter.required_paths),
            directories.PACKAGE_DIRECTORY,
            *filter(os.path.isdir, [directories.get_managed_directory()]),
        ]
        mounts = SandboxMounts(
            self.directory,
            self._temporary_directory,
            {path: path for path in paths},
            {path: real_path for path, real_path, _ in interpreters if path != real_path},
        )
        home = "/tmp" if sys.platform == "linux" else self._temporary_directory
        program_directories = [os.path.dirname(interpreter.path) for interpreter in interpreters]
        plugin_directories = [
            directory
            for directory in spec.env.get("PATH", "").split(os.pathsep)
            if any(is_inside(directory, path) for path in readable_paths)
        ]
        environment = {
            **{name: value for name, value in spec.env.items() if os.environ.get(name) != value},
            **variables,
            "PATH": os.pathsep.join([*program_directories, SYSTEM_PATH, *plugin_directories]),
            "HOME": home,
            "TMPDIR": home,
            "LANG": "C.UTF-8",
            "TERM": "dumb",
        }
        if "CLAUDE_PLUGIN_DATA" in environment:
            environment["CLAUDE_PLUGIN_DATA"] = home
        argv = build_sandbox_command(mounts, [*_LIMIT_PREFIX, *spec.argv])
        return spec._replace(argv=argv, env=environment, is_sandboxed=True)

    def _scan_files(self) -> dict[str, tuple[int, int]]:
        """Return the size and modification time of each file, by relative path."""
        walk = DirectoryWalk(self.directory, ENTRY_LIMIT)
        statuses = ((entry.path, entry.stat(follow_symlinks=False)) for entry in walk.iter_files())
        return {
            make_relative_posix_path(path, self.directory): (status.st_size, status.st_mtime_ns)
            for path, status in statuses
        }

    def list_changes(self) -> tuple[list[str], list[str]]:
        """Return the files created and the files modified since the set-up."""
        files, initial_files = self._scan_files(), self._initial_files
        changed_paths = [path for path in files if files[path] != initial_files.get(path)]
        return (
            [path for path in changed_paths if path not in initial_files],
            [path for path in changed_paths if path in initial_files],
        )

    def read_file(self, relative_path: str) -> bytes | None:
        """Return the content of a workspace file, or None if it is unreadable or links outside."""
        path = os.path.realpath(os.path.join(self.directory, relative_path))
        try:
            return read_bytes(path, _READ_LIMIT) if is_inside(path, self.directory) else None
        except OSError:
            return None
