"""Detects code that is encoded so that a reviewer cannot read it."""

import binascii
import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache
from itertools import accumulate

from skillsd.format.diagnostics import Violation, define_rule
from skillsd.format.findings import Span
from skillsd.scanner.input import ScanInput
from skillsd.scanner.patterns import (
    COMMAND_CHARACTER_PATTERN,
    SHELL_WHITESPACE_PATTERN,
    MatchLimitError,
    Pattern,
    Prefilter,
    PrefilterSet,
    build_program_pattern,
)
from skillsd.scanner.rules.destructive import find_destructive_commands, find_remote_access
from skillsd.scanner.rules.exfiltration import find_secret_exfiltration
from skillsd.scanner.rules.prompt_injection import find_deceptive_instructions
from skillsd.scanner.rules.remote_code import find_remote_code_execution
from skillsd.scanner.rules.shell_patterns import (
    EVAL_CALL_PATTERN,
    EXECUTE_OUTPUT_PATTERN,
    EXECUTE_STDIN_PATTERN,
    LATER_EVAL_CALL_PATTERN,
    LATER_SHELL_EVAL_PATTERN,
    PIPE_PATTERN,
    SHELL_PATTERN,
)

_ESCAPES_PATTERN = r"(?:\\x[0-9a-f]{2}|\\[0-7]{3}){4}"
_DECODER_PATTERN = (
    rf"(?:\b(?:{build_program_pattern('base64')}|base32|basenc|openssl|gpg)"
    rf"{SHELL_WHITESPACE_PATTERN}(?:{COMMAND_CHARACTER_PATTERN}*?{SHELL_WHITESPACE_PATTERN})?-"
    rf"(?:\w?d\w?|-decode)\b"
    r"|\b(?:[bx]?zcat|gunzip -c|uudecode)\b"
    rf"|\bxxd{SHELL_WHITESPACE_PATTERN}+(?:-p{SHELL_WHITESPACE_PATTERN}+)?-r|\|\s*rev\b|\btr"
    rf"{SHELL_WHITESPACE_PATTERN}+\S*n-za-m|{_ESCAPES_PATTERN})"
)
_DECODE_CALLS = r"""b(?:64|32|85)decode base64[._]decode decode64 \batob fromhex unhexlify
    fromcharcode \.decompress\( marshal\.loads codecs\.decode frombase64string""".split()
_DECODE_CALL_PATTERN = f"(?:{'|'.join(_DECODE_CALLS)})"
_ENCODED_COMMAND_PATTERN = r"-e(?:c|n|nco?|ncode\w*)?\s+['\"]?[a-z0-9+/]{16}"
_DECODER_PREFILTER = Prefilter(
    *r"base32 basenc openssl gpg\b zcat gunzip uudecode xxd\b \|\s*rev\b n-za-m".split(),
    *r"pack\W+H\* buffer\.from".split(),
    build_program_pattern("base64") + SHELL_WHITESPACE_PATTERN,
    *_DECODE_CALLS,
    _ESCAPES_PATTERN,
    _ENCODED_COMMAND_PATTERN,
)
_DECODE_AND_RUN_PATTERN = Pattern(
    rf"{_DECODER_PATTERN}{COMMAND_CHARACTER_PATTERN}*(?:{PIPE_PATTERN}"
    rf"{COMMAND_CHARACTER_PATTERN}+)*?{PIPE_PATTERN}{EXECUTE_STDIN_PATTERN}",
    rf"{EXECUTE_OUTPUT_PATTERN}[^\n)]*?{_DECODER_PATTERN}",
    rf"{_DECODER_PATTERN}[^\n|]*>[^\n|;&]*(?:&&|;)\s*(?:{SHELL_PATTERN}\s|chmod \+x)",
    rf"=\"?\$\([^\n)]*?{_DECODER_PATTERN}{LATER_SHELL_EVAL_PATTERN}",
    r"\beval\W+pack\W+H\*",
    rf"\beval{SHELL_WHITESPACE_PATTERN}+\$'{_ESCAPES_PATTERN}",
    rf"{EVAL_CALL_PATTERN}\s*[^\s{{]*?(?:{_DECODE_CALL_PATTERN}|buffer\.from\([^\n]*?['\"]"
    rf"(?:base64|hex)|{_ESCAPES_PATTERN})",
    rf"(?:{_DECODE_CALL_PATTERN}|buffer\.from\([^\n]*?['\"](?:base64|hex))"
    rf"{LATER_EVAL_CALL_PATTERN}",
    r"\b(?:iex|invoke-expression)\W[^\n]*?frombase64string",
    rf"\b(?:powershell|pwsh)(?:\.exe)?\s[^\n]*?{_ENCODED_COMMAND_PATTERN}",
    prefilter=_DECODER_PREFILTER,
)
_BASE64_PREFILTER = Prefilter(build_program_pattern("base64"), "b64", "decode", "atob")
_BASE64_CHARACTER_PATTERN = "[A-Za-z0-9+/]"
#: Starts with three groups that can each encode three ASCII characters, unlike most identifiers.
_BASE64_BLOB_PATTERN = Pattern(
    rf"(?:[CDI-Za-f][A-HQ-Xg-nw-z0-3]{_BASE64_CHARACTER_PATTERN}{{2}}){{3}}"
    rf"{_BASE64_CHARACTER_PATTERN}*",
    prefilter=_BASE64_PREFILTER,
    case_sensitive=True,
)
_PRINTABLE_ASCII_PATTERN = rb"[\t\n\r -~]+"
_DECODED_TEXT_RULES = (
    find_remote_code_execution,
    find_secret_exfiltration,
    find_destructive_commands,
    find_remote_access,
    find_deceptive_instructions,
)


@define_rule("encoded-payload", "error", {_DECODER_PREFILTER, _BASE64_PREFILTER})
def find_encoded_payloads(scan_input: ScanInput) -> Iterator[Violation]:
    """Report code that is decoded and run, or base64 text that violates another rule.

    Encoded code cannot be reviewed. Write it as plain text.

        echo aWQ= | base64 -d | sh
    """
    yield from scan_input.iter_violations(
        _DECODE_AND_RUN_PATTERN,
        "The command runs encoded code, which cannot be reviewed. Write the code as plain text.",
    )
    yield from _scan_base64_blobs(scan_input)


@cache
def _get_decoded_prefilter_set() -> PrefilterSet:
    return PrefilterSet(prefilter for rule in _DECODED_TEXT_RULES for prefilter in rule.prefilter)


def _iter_base64_texts(scan_input: ScanInput) -> Iterator[tuple[Span, bytes]]:
    """Yield the span and decoded text of each base64 blob that encodes printable ASCII."""
    for match in scan_input.iter_matches(_BASE64_BLOB_PATTERN, limit=-1):
        start, end = match.span()
        previous_byte = scan_input.data[start - 1 : start]
        if (end - start) % 4 == 1 or re.match(_BASE64_CHARACTER_PATTERN.encode(), previous_byte):
            continue
        text = binascii.a2b_base64(match.group() + b"==")
        if re.fullmatch(_PRINTABLE_ASCII_PATTERN, text):
            yield (start, end), text + b"\n"


def _scan_base64_blobs(scan_input: ScanInput) -> Iterator[Violation]:
    """Yield a violation for each base64 blob whose decoded text violates another rule."""
    blobs = list(_iter_base64_texts(scan_input))
    if not blobs:
        return
    decoded = ScanInput(b"".join(text for _, text in blobs), "automatic")
    end_offsets = list(accumulate(len(text) for _, text in blobs))
    for rule in decoded.select_rules(_DECODED_TEXT_RULES, _get_decoded_prefilter_set()):
        try:
            start_offsets = [
                violation.span[0]
                for violation in rule.find_violations(decoded)
                if violation.severity is None
            ]
        except MatchLimitError as error:
            start_offsets = [error.span[0]]
        for start in start_offsets:
            message = f"The decoded base64 text violates the rule `{rule.name}`. Remove the text."
            yield scan_input.create_violation(blobs[bisect_right(end_offsets, start)][0], message)
