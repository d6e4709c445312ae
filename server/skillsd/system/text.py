"""Escaping and formatting of untrusted text for display."""

import re

# Controls other than tab and line feed, marks that reorder or hide text, and lone surrogates.
_UNPRINTABLE_PATTERN = (
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u2028-\u202e\u2060\u2066-\u2069\ud800-\udfff\ufeff"
    "\U000e0000-\U000e007f]"
)


def escape_control_characters(text: str) -> str:
    """Escape the characters in `text` that a terminal or dialog would interpret or hide."""
    if text.isprintable():  # most commands therefore never compile the pattern
        return text
    return re.sub(_UNPRINTABLE_PATTERN, lambda match: ascii(match[0])[1:-1], text)


def replace_surrogates(text: str) -> str:
    """Join surrogate pairs and replace lone surrogates, so that `text` can be encoded as UTF-8.

    A stream can split a pair, and a file name that is not UTF-8 decodes to lone surrogates.
    """
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def collapse_to_line(text: str, width: int | None = None) -> str:
    """Collapse the white space in `text` to single spaces, and truncate it to `width`."""
    line = " ".join(text.split())
    return line if width is None or len(line) <= width else line[: width - 1].rstrip() + "…"


def estimate_tokens(text: str) -> int:
    """Estimate the token count of `text` at four UTF-8 bytes per token.

    Counting bytes allows for writing systems that use more tokens than English.
    """
    return -(-len(text.encode(errors="replace")) // 4)


def escape_markdown(text: str) -> str:
    """Escape `text` so that Markdown renders it literally, with no link, image or HTML."""
    return re.sub(r"[\\`*_\[\]<>#|~&!$]", r"\\\g<0>", escape_control_characters(text))


def format_code_span(text: str) -> str:
    """Return `text` as a single-line Markdown code span.

    Unlike `escape_markdown`, this adds no backslashes that an editor might display.
    """
    line = escape_control_characters(collapse_to_line(text))
    delimiter = "`" * max([1, *(len(run) + 1 for run in re.findall("`+", line))])
    return f"{delimiter} {line} {delimiter}" if "`" in line else f"`{line}`" if line else ""


def format_code_block(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{escape_control_characters(text)}\n{fence}"


def escape_closing_tag(text: str, tag: str) -> str:
    """Escape each `</tag>` in `text`, in any case or spacing, so that it cannot end the element."""
    if "</" not in text:
        return text
    return re.sub(rf"(?i)</(?=\s*+{re.escape(tag)}\s*+>)", r"<\\/", text)
