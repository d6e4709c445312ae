"""The level at which a client is configured, and the commands that its config files run."""

import os
import sys
import sysconfig
from typing import NamedTuple

from skillsd.system.command_line import Shell, format_command_line


class Target(NamedTuple):
    client: str
    #: The project whose committed files are edited, or None for the user's own files.
    project_root: str | None = None

    def get_path(self, user_directory: str, project_directory: str, name: str) -> str:
        """Return the file `name` in `user_directory`, or in the project's `project_directory`."""
        if self.project_root is None:
            return os.path.join(user_directory, *name.split("/"))
        return os.path.join(self.project_root, project_directory, *name.split("/"))

    def build_argv(self, command: str, *options: str) -> list[str]:
        """Return the arguments that run `skillsd COMMAND` for the client.

        A user's files name the program by its path, since a client may have another `PATH`.
        """
        program = ["skillsd"] if self.project_root else _find_own_program()
        return [*program, command, "--client", self.client, *options]

    def build_server_definition(self, *options: str) -> dict[str, object]:
        program, *arguments = self.build_argv("mcp", *options)
        return {"command": program, "args": arguments}

    def format_hook_command(self, *options: str, shell: Shell = "posix") -> str:
        """Return the hook's command line. It is silent and succeeds if skillsd is not installed."""
        argv = self.build_argv("hook", *options)
        if shell == "posix":
            argv[0] = argv[0].replace(os.sep, "/")  # for Git Bash
            program = format_command_line(argv[:1], shell)
            return f"command -v {program} >/dev/null && {format_command_line(argv, shell)} || true"
        return f"try {{ {format_command_line(argv, shell)} }} catch {{}}; exit 0"

    def get_native_shell(self) -> Shell:
        """Return the shell of a client that has one command for all platforms."""
        return "powershell" if sys.platform == "win32" and not self.project_root else "posix"


def _find_own_program() -> list[str]:
    name = "skillsd.exe" if sys.platform == "win32" else "skillsd"
    path = os.path.join(sysconfig.get_path("scripts"), name)
    # `-P` keeps a project's own `skillsd` directory from being imported.
    return [path] if os.path.isfile(path) else [sys.executable, "-P", "-m", "skillsd"]
