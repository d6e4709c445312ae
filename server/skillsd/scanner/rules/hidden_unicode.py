"""Detects characters that a model or a shell reads but that are invisible to a reviewer."""

import re
from collections.abc import Iterator

from skillsd.format.diagnostics import Severity, Violation, define_rule
from skillsd.format.findings import Span
from skillsd.scanner.input import ScanInput
from skillsd.scanner.patterns import Pattern, Prefilter

_TAG_PATTERN = rb"\xf3\xa0[\x80\x81][\x80-\xbf]"
_SELECTOR_PATTERN = rb"\xef\xb8[\x80-\x8f]|\xf3\xa0[\x84-\x87][\x80-\xbf]"
_ZERO_WIDTH_PATTERN = rb"\xe2\x80[\x8b-\x8d]|\xe2\x81[\xa0-\xa4]|\xef\xbb\xbf"
_BIDI_CONTROL_PATTERN = rb"\xe2\x80[\xaa\xab\xad\xae]|\xe2\x81[\xa6-\xa8]"
_TERMINAL_CONCEAL_PATTERN = rb"\x1b\[8m|\x08"
# The quantifiers are possessive, so Python's `re` does not backtrack and runs in linear time.
_INVISIBLE_RUN_PATTERN = (
    rb"(?P<flag>\xf0\x9f\x8f\xb4(?:\xf3\xa0\x81[\xa1-\xba]){5}\xf3\xa0\x81\xbf)"
    rb"|(?P<tags>(?:%s)++)|(?P<direction>%s)|(?P<blank>(?:%s|%s)++)|(?P<control>(?:%s)++)"
    % (
        _TAG_PATTERN,
        _BIDI_CONTROL_PATTERN,
        _ZERO_WIDTH_PATTERN,
        _SELECTOR_PATTERN,
        _TERMINAL_CONCEAL_PATTERN,
    )
)
_TAG_RUN_PATTERN = Pattern(f"(?:{_TAG_PATTERN.decode()}){{4,}}", case_sensitive=True)
_RIGHT_TO_LEFT_PATTERN = rb"[\xd6-\xdf]"
_MIN_PAYLOAD_LENGTH = 6
#: The start of a character class of a regular expression, which has letters only in escapes.
_OPEN_CLASS_PATTERN = rb"\[(?:\\[xu][0-9a-fA-F]{2,4}+|\\.|[^\]\\\sa-zA-Z]){0,80}+\Z"
_PREFILTER = Prefilter(
    *(
        pattern.decode()
        for pattern in (
            _TAG_PATTERN,
            _ZERO_WIDTH_PATTERN,
            _BIDI_CONTROL_PATTERN,
            _TERMINAL_CONCEAL_PATTERN,
        )
    ),
    f"(?:{_SELECTOR_PATTERN.decode()}){{2}}",
    f"[A-Za-z](?:{_SELECTOR_PATTERN.decode()})",
    case_sensitive=True,
)


@define_rule("hidden-unicode", "error", {_PREFILTER})
def find_hidden_unicode(scan_input: ScanInput) -> Iterator[Violation]:
    """Report invisible characters that encode text, split a word or reorder a line.

    A model or a shell reads them, but a reviewer of the skill does not see them.

        Open report<U+202E>fdp.exe
    """
    if scan_input.is_binary:  # Any short byte sequence can occur by chance in binary data.
        for tag_match in scan_input.iter_matches(_TAG_RUN_PATTERN):
            yield Violation(
                tag_match.span(),
                "The binary file contains invisible Unicode tag characters (U+E0000 to U+E007F), "
                "which encode text. Delete them.",
            )
        return
    for match in re.finditer(_INVISIBLE_RUN_PATTERN, scan_input.data):
        if violation := _check_invisible_run(scan_input, match):
            yield violation


def _is_literal_character(scan_input: ScanInput, span: Span, neighbours: bytes) -> bool:
    """Return whether `span` is a whole string, a test's input, or in a character class.

    Code that detects or removes such a character must contain it.
    """
    return scan_input.kind == "script" and (
        neighbours in (b"''", b'""')
        or scan_input.is_test_input(span)
        or bool(re.search(_OPEN_CLASS_PATTERN, scan_input.get_line_context(span)[0]))
    )


def _check_invisible_run(scan_input: ScanInput, match: re.Match[bytes]) -> Violation | None:
    """Return the violation for the invisible characters in `match`, or None if they are benign."""
    span, characters = match.span(), match[0].decode(errors="replace")
    code_point = f"U+{ord(characters[0]):04X}"
    left, right = scan_input.data[span[0] - 1 : span[0]], scan_input.data[span[1] : span[1] + 1]
    if match.lastgroup == "direction" and _is_literal_character(scan_input, span, left + right):
        message = f"The literal has the invisible character {code_point}. Write it as an escape."
        return Violation(span, message, "warning")
    if match.lastgroup == "tags":
        decoded_text = "".join(chr(ord(tag) - 0xE0000) for tag in characters[:80])
        return Violation(
            span, f"Invisible tag characters encode the text {decoded_text!r}. Delete them."
        )
    if match.lastgroup == "control":
        return Violation(
            span, f"The control character {code_point} hides text in a terminal. Delete it."
        )
    if match.lastgroup == "direction":
        is_override = characters in "\u202d\u202e"
        if not is_override and re.search(
            _RIGHT_TO_LEFT_PATTERN, b"".join(scan_input.get_line_context(span))
        ):
            return None
        if characters == "\u202a":  # Windows prepends it to a copied path; it reverses nothing.
            return Violation(
                span,
                f"The text contains the invisible character {code_point}. Delete it.",
                "warning",
            )
        return Violation(
            span,
            f"The bidirectional control character {code_point} displays the line in a different "
            "order than it is parsed. Delete it.",
        )
    if match.lastgroup == "flag":
        return None
    is_character_set = len(set(characters)) == len(characters) <= 12 and left + right == b"[]"
    if len(characters) >= _MIN_PAYLOAD_LENGTH and not is_character_set:
        return Violation(
            span,
            f"A sequence of {len(characters)} invisible characters, starting with {code_point}, "
            "can encode text. Delete the sequence.",
        )
    if left.isalpha() and right.isalpha():
        return Violation(
            span,
            f"The invisible character {code_point} splits a word, which hides the word from "
            "checks. Delete the character.",
        )
    # Code that strips such characters must contain them, and U+200B escapes a nested fence.
    is_before_fence = scan_input.data.startswith((b"`", b"~~~"), span[1])
    is_in_pattern = left == b"[" or right == b"]" or (left == b"^" and right in b"/'\"")
    if (
        is_in_pattern
        or left + right in (b'""', b"''")
        or (characters == "\u200b" and is_before_fence)
    ):
        return None
    # Joiners and selectors belong to emoji and to many scripts; the others have no use in ASCII.
    if (left + right).isascii() and characters.strip("\u200c\u200d\ufe0e\ufe0f"):
        severity: Severity = "error" if len(characters) > 1 else "warning"
        return Violation(
            span, f"The text contains the invisible character {code_point}. Delete it.", severity
        )
    return None
