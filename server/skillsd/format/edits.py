"""Application of a fix's edits to the text of a file."""

import re
from bisect import bisect_left
from collections.abc import Iterable

from skillsd.format.diagnostics import Edit


def apply_edits(file_text: str, edits: Iterable[Edit]) -> str:
    """Return `file_text` with `edits` applied, preserving its BOM and line endings.

    The spans of `edits` are offsets into the normalized text, which has no BOM and uses LF.
    """
    bom_length = len(file_text) - len(file_text.lstrip("\ufeff"))
    crlf_offsets = [
        match.start() - bom_length - index
        for index, match in enumerate(re.finditer("\r\n", file_text))
    ]
    line_ending = re.search(r"\r\n?|\n", file_text)
    fragments, position = [], 0
    for span, text in sorted(edits):
        start, end = (bom_length + offset + bisect_left(crlf_offsets, offset) for offset in span)
        fragments += [
            file_text[position:start],
            text.replace("\n", line_ending[0] if line_ending else "\n"),
        ]
        position = end
    return "".join(fragments) + file_text[position:]
