"""Command lines for each shell. Those of the native shell are also run."""

import json
import subprocess
import sys

import pytest

from skillsd.errors import SkillsdError
from skillsd.system.command_line import format_command_line

PROGRAM = r"C:\Program Files\O'Neil\skillsd.exe"


@pytest.mark.parametrize(
    ("shell", "expected"),
    [
        ("posix", r"""'C:\Program Files\O'"'"'Neil\skillsd.exe' hook --client"""),
        ("powershell", r"& 'C:\Program Files\O''Neil\skillsd.exe' hook --client"),
        ("cmd", r""""C:\Program Files\O'Neil\skillsd.exe" hook --client"""),
    ],
)
def test_program_path_with_a_space_is_quoted(shell, expected):
    assert format_command_line([PROGRAM, "hook", "--client"], shell) == expected
    assert format_command_line(["skillsd", "hook"], shell) == "skillsd hook"


def test_powershell_arguments_stay_text():
    command_line = format_command_line(["run", "$HOME", "1kb", "-a.b", "O’Neil"], "powershell")
    assert command_line == "run '$HOME' '1kb' '-a.b' 'O’’Neil'"


@pytest.mark.parametrize("shell", ["powershell", "cmd"])
@pytest.mark.parametrize("argument", ["", 'a"b', "a\nb", "a b\\"])
def test_argument_that_the_shell_would_alter_is_rejected(shell, argument):
    with pytest.raises(SkillsdError, match=f"An argument for {shell}"):
        format_command_line(["run", argument], shell)


def test_native_shell_passes_the_arguments_unchanged():
    arguments = ["a b", "a&b|c", "(x86)", "$PATH", "%PATH%", "a^b", "it's", "a;b,c=d", "(a)\\"]
    program = "import json, sys; print(json.dumps(sys.argv[1:]))"
    shell = "cmd" if sys.platform == "win32" else "posix"
    command_line = format_command_line([sys.executable, "-c", program, *arguments], shell)
    assert json.loads(subprocess.check_output(command_line, shell=True)) == arguments
