"""Extracts the shell transcripts of a Markdown page and replays them on a pseudo-terminal.

In a `console` block, a line that starts with `$ ` is a command and the other lines are its output.
`…` matches any text within a line or, alone on a line, any lines. An HTML comment is a directive:

- `file: PATH` writes the next block to PATH.
- `setup: COMMANDS` runs commands that the page does not show.
- `server` runs the next block's command in the background, and reads its first line.
- `not tested: REASON` skips the next block. A shell block that is not a transcript requires it.
"""

import os
import re
import select
import shlex
import signal
import subprocess
from contextlib import suppress
from typing import NamedTuple

_TIMEOUT_SECONDS = 180
_ELEMENT_PATTERN = re.compile(
    r"^<!-- (?P<directive>file|setup|server|not tested):?\s*(?P<argument>.*?)\s*-->"
    r"|^```(?P<language>\w*)\n(?P<content>.*?)^```$",
    re.MULTILINE | re.DOTALL,
)
_SHELL_LANGUAGES = ("", "sh", "bash", "shell", "powershell")
#: The end of a question, with the answer that the page shows.
_ANSWER_PATTERN = re.compile(r"\[(?:y/N|no)\]: (.*)$", re.MULTILINE)
_QUESTION_ENDINGS = (b"[y/N]: ", b"[no]: ")
_SEPARATOR = "\x1e"
_SERVER_TEMPLATE = 'exec 3< <(exec {} 2>&1); read -r line <&3; echo "$line"'


class Step(NamedTuple):
    command: str
    #: None for a step that the page does not show, which only has to succeed.
    expected_output: str | None = None


class StepResult(NamedTuple):
    output: str
    exit_code: int


def parse_steps(markdown):
    """Return the steps of the page `markdown`. Raise ValueError for an unmarked shell block."""
    steps, directive, argument = [], None, None
    for element in _ELEMENT_PATTERN.finditer(markdown):
        language, content = element["language"], element["content"]
        if element["directive"] == "setup":
            steps.append(Step(f"(set -e\n{element['argument']}\n)"))
            continue
        if element["directive"]:
            directive, argument = element["directive"], element["argument"]
            continue
        if directive == "file":
            write_command = f"printf %s {shlex.quote(content)} > {argument}"
            steps.append(Step(f'mkdir -p "$(dirname {argument})" && {write_command}'))
        elif directive != "not tested" and language == "console":
            template = _SERVER_TEMPLATE if directive == "server" else "{}"
            for entry in re.split(r"^\$ ", content, flags=re.MULTILINE)[1:]:
                command, _, output = entry.partition("\n")
                steps.append(Step(template.format(command), output))
        elif directive != "not tested" and language in _SHELL_LANGUAGES:
            raise ValueError(f"Make this a `console` block, or mark it `not tested`:\n{content}")
        directive = None
    return steps


def run_steps(steps, directory, variables):
    """Run `steps` in one bash, answer its questions as the page does, and return the results."""
    script = "\n".join(
        f'{step.command}\ncode=$?; printf "{_SEPARATOR}%d{_SEPARATOR}" $code; (exit $code)'
        for step in steps
    )
    answers = [
        answer for step in steps for answer in _ANSWER_PATTERN.findall(step.expected_output or "")
    ]
    controller, terminal = os.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    process = subprocess.Popen(
        ["bash", "-c", script], cwd=directory, env=variables, start_new_session=True, **streams
    )
    screen = b""
    try:
        while screen.count(_SEPARATOR.encode()) < 2 * len(steps):
            is_readable = select.select([controller], [], [], _TIMEOUT_SECONDS)[0]
            assert is_readable, f"No output for {_TIMEOUT_SECONDS} s after:\n{screen.decode()}"
            screen += os.read(controller, 1 << 16)
            if screen.endswith(_QUESTION_ENDINGS):
                os.write(controller, f"{answers.pop(0) if answers else ''}\n".encode())
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        os.close(controller)
        os.close(terminal)
    fields = screen.decode().split(_SEPARATOR)
    return [
        StepResult(output, int(code))
        for output, code in zip(fields[:-1:2], fields[1::2], strict=True)
    ]


def normalize_output(text):
    """Return `text` without terminal control sequences, trailing spaces and outer blank lines."""
    lines = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", text).splitlines()
    text = "\n".join(line.rstrip() for line in lines).strip("\n")
    return text and text + "\n"


def matches_output(expected, actual):
    """Return whether `actual` equals `expected`, in which `…` is a wildcard."""
    pattern = "".join(
        r"(?:.*\n)*?" if line == "…" else ".*".join(map(re.escape, line.split("…"))) + "\n"
        for line in normalize_output(expected).splitlines()
    )
    return re.fullmatch(pattern, normalize_output(actual)) is not None
