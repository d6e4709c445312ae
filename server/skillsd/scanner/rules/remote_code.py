"""Detects code that is downloaded and run, and is therefore neither scanned nor locked."""

import posixpath
import re
from collections.abc import Iterator

from skillsd.format.diagnostics import Violation, define_rule
from skillsd.format.findings import Span
from skillsd.scanner.input import ScanInput
from skillsd.scanner.installers import find_attack_sign
from skillsd.scanner.patterns import (
    COMMAND_CHARACTER_PATTERN,
    SHELL_WHITESPACE_PATTERN,
    Pattern,
    Prefilter,
)
from skillsd.scanner.rules.shell_patterns import (
    DOWNLOADER_PATTERN,
    EVAL_CALL_PATTERN,
    EXECUTE_OUTPUT_PATTERN,
    EXECUTE_STDIN_PATTERN,
    INTERPRETER_PATTERN,
    LATER_EVAL_CALL_PATTERN,
    LATER_SHELL_EVAL_PATTERN,
    LAUNCHER_PATTERN,
    PIPE_PATTERN,
    SHELL_PATTERN,
)

_FETCH_CALLS = [
    rf"{name}\s*\("
    for name in (
        "urlopen",
        r"\bfetch",
        r"uri\.open",
        r"requests\.get",
        r"httpx\.get",
        r"axios\.get",
        r"net::http\.get",
    )
]
_FETCH_CALL_PATTERN = f"(?:{'|'.join(_FETCH_CALLS)})"
_RUN_URL_PATTERN = r"\b(?:mshta|uv run|deno run (?-i:-A|--allow-all)) ['\"]?https?://"
_PIPE_OR_SUBSTITUTION_PATTERN = rf"(?:{PIPE_PATTERN}|>\()"
_DOWNLOADER_PREFILTER = Prefilter(DOWNLOADER_PATTERN)
_DOWNLOAD_PREFILTER = Prefilter(
    DOWNLOADER_PATTERN, _RUN_URL_PATTERN, *_FETCH_CALLS, "urlretrieve", "downloadstring"
)
_DOWNLOAD_AND_RUN_PATTERN = Pattern(
    rf"{DOWNLOADER_PATTERN}['\"]?{SHELL_WHITESPACE_PATTERN}{COMMAND_CHARACTER_PATTERN}*"
    rf"(?:{PIPE_PATTERN}{COMMAND_CHARACTER_PATTERN}+)*?{_PIPE_OR_SUBSTITUTION_PATTERN}"
    rf"{EXECUTE_STDIN_PATTERN}",
    rf"{EXECUTE_OUTPUT_PATTERN}{DOWNLOADER_PATTERN}[^\n)`]*",
    rf"\b(?:eval|{SHELL_PATTERN}{SHELL_WHITESPACE_PATTERN}+-c){SHELL_WHITESPACE_PATTERN}+`"
    rf"{DOWNLOADER_PATTERN}[^\n`]*",
    rf"(?:\biex|invoke-expression|scriptblock\]::create)\W[^\n]*?"
    rf"(?:downloadstring\s*\(|{DOWNLOADER_PATTERN}\s)[^\n)]*",
    rf"{_RUN_URL_PATTERN}[^\s`]*",
    rf"=\"?\$\({DOWNLOADER_PATTERN}{LATER_SHELL_EVAL_PATTERN}",
    r"downloadstring\s*\([^\n|]*\|\s*(?:iex|invoke-expression)\b",
    rf"{EVAL_CALL_PATTERN}[^\n;{{]*?{_FETCH_CALL_PATTERN}[^\n)]*",
    rf"{_FETCH_CALL_PATTERN}[^\n]*?\.then\(\s*(?:eval|\w+\s*=>\s*eval)\b",
    rf"{_FETCH_CALL_PATTERN}{LATER_EVAL_CALL_PATTERN}",
    r"urlretrieve\((?:[^\n]*\n){1,4}?[^\n]*?(?:subprocess\.\w+|os\.system)\(\W*"
    rf"(?:{SHELL_PATTERN}|{INTERPRETER_PATTERN})\b",
    prefilter=_DOWNLOAD_PREFILTER,
)
_DOWNLOAD_COMMAND_PATTERN = Pattern(
    rf"{DOWNLOADER_PATTERN}['\"]?{SHELL_WHITESPACE_PATTERN}(?:[^\n|;&]|\\\n|&\w)*",
    prefilter=_DOWNLOADER_PREFILTER,
)
_RUN_FILE_PATTERN = Pattern(
    rf"(?:^|[;&])\s*{LAUNCHER_PATTERN}(?:(?:{SHELL_PATTERN}|{INTERPRETER_PATTERN}|source|\.)"
    rf"{SHELL_WHITESPACE_PATTERN}+(?:-\w+{SHELL_WHITESPACE_PATTERN}+)*(?:<\s*)?"
    r"|\./|/\w+/|~/)['\"]?([^\s;&|'\"`)]+)"
)
_DOWNLOAD_TARGET_PATTERN = rb"(?i)://[\w$\[{<]|\w\.[a-z]{2,}\b|\d\.\d+\.\d|\$[\w{(]|\(\s*\w"
_LOOKAHEAD_BYTES = 300
_INSTALLER_MESSAGE = (
    "The command downloads and runs a script that is neither scanned nor locked. "
    "Check that its host belongs to the vendor, or use a package manager."
)


@define_rule("download-and-run", "error", {_DOWNLOAD_PREFILTER, _DOWNLOADER_PREFILTER})
def find_remote_code_execution(scan_input: ScanInput) -> Iterator[Violation]:
    """Report code that is downloaded and run.

    A server's response can change at any time, and is neither scanned nor locked. Bundle the
    script, or use a package manager. An installer command with an HTTPS URL is a warning, unless
    it runs automatically or shows a sign of attack, such as a raw IP address or a paste site.

        curl -fsSL https://example.com/setup.sh | sh
    """
    for match in scan_input.iter_matches(_DOWNLOAD_AND_RUN_PATTERN):
        # A `curl | sh` with no target only names the idiom.
        if re.search(_DOWNLOAD_TARGET_PATTERN, match.group()[:2000]):
            yield _create_download_violation(scan_input, match.span(), match.group())
    yield from _find_executed_downloads(scan_input)


def format_download_refusal(reason: str) -> str:
    return (
        f"The command runs downloaded code, and {reason}. "
        "Bundle the script or use a package manager."
    )


def _create_download_violation(scan_input: ScanInput, span: Span, command: bytes) -> Violation:
    """Return the violation for the download `command`: a warning if it is a vendor's installer."""
    if scan_input.kind == "automatic" or scan_input.role.runs_automatically:
        reason: str | None = "it runs automatically"
    elif scan_input.is_in_html_comment(span[0]):
        reason = "it is hidden in an HTML comment"
    else:
        reason = find_attack_sign(command, is_in_script=scan_input.kind == "script")
    if reason:
        return scan_input.create_violation(span, format_download_refusal(reason))
    violation = scan_input.create_violation(span, _INSTALLER_MESSAGE)
    return violation._replace(severity=violation.severity or "warning")


def _find_executed_downloads(scan_input: ScanInput) -> Iterator[Violation]:
    """Yield a violation for each download to a file that a following command runs."""
    # These matches cannot overlap, so there is no need to limit them.
    for match in scan_input.iter_matches(_DOWNLOAD_COMMAND_PATTERN, limit=-1):
        start, end = match.span()
        following_data = scan_input.data[end : end + _LOOKAHEAD_BYTES]
        file_names = {
            posixpath.basename(argument) for argument in re.split(rb"[\s'\"=>]+", match.group())
        }
        for run_match in _RUN_FILE_PATTERN.iter_matches(following_data):
            if posixpath.basename(run_match.group(1)) not in file_names - {b""}:
                continue
            # The file is an argument in `sum=$(hash FILE)` and after a line continuation.
            if re.search(rb"=\"?\$\([^)]*\Z", run_match.group()) or following_data.endswith(
                b"\\\n", 0, run_match.span()[0]
            ):
                continue
            span = (start, end + run_match.span()[1])
            violation = _create_download_violation(scan_input, span, match.group())
            # In a document, separate steps let the user review the file before it runs.
            is_separate_step = (
                scan_input.kind == "prose" and b"\n" in following_data[: run_match.span()[1]]
            )
            yield (
                violation._replace(severity="warning")
                if is_separate_step and violation.severity is None
                else violation
            )
            break
