"""Parses and creates the comments that suppress a rule for a line or a file."""

import re
from collections.abc import Iterator
from itertools import islice

from skillsd.format.diagnostics import Diagnostic, Edit, Fix, get_line_span
from skillsd.lint.file_context import FileContext
from skillsd.lint.file_summary import Suppression

SUPPRESSION_MARKER = "skillsd:"
_COMMENT_PATTERN = (
    r"(?:<!--|#) {0,8}skillsd: {0,8}ignore(-file)?(?![\w-])((?:[ ,]++[a-z][a-z0-9-]*+(?!>))*+)"
)
_COMMENT_LIMIT = 200


def iter_suppression_comments(context: FileContext) -> Iterator[re.Match[str]]:
    """Yield a match per suppression comment. Group 1 marks `ignore-file`; group 2 lists rules."""
    for match in islice(re.finditer(_COMMENT_PATTERN, context.text), _COMMENT_LIMIT):
        is_in_body = match.start() >= context.document.body_start
        if is_in_body == match[0].startswith("<") and not (
            is_in_body and context.is_in_code(match.start())
        ):
            yield match


def find_suppressions(context: FileContext) -> list[Suppression]:
    """Return the range and rules of each suppression comment in `context`.

    A comment applies to the line that contains it. If it is alone on that line, it also applies to
    the next line, field or fenced block.
    """
    text, document, suppressions = context.text, context.document, []
    for match in iter_suppression_comments(context):
        start, end = get_line_span(text, match.start())
        if match[1]:
            start, end = 0, len(text)
        elif not text[start : match.start()].strip():
            gap_match = re.compile(r"(?:\s*+(?:<!--|#) *skillsd:.*)*+\s*+").match(text, end)
            offset = gap_match.end() if gap_match else end
            blocks = [(entry.key_span[0], entry.value_span[1] - 1) for entry in document.entries]
            blocks += [fence.span for fence in document.body.markup.fences]
            end = get_line_span(text, dict(blocks).get(offset, offset))[1]
        suppressions.append((start, end, tuple(re.findall(r"[^ ,]+", match[2]))))
    return suppressions


def build_suppression_fix(context: FileContext, diagnostic: Diagnostic) -> Fix | None:
    """Return a fix that inserts a comment to suppress `diagnostic`, or None if none is possible."""
    document, text, offset = context.document, context.text, diagnostic.span[0]
    if document.metadata.error or (document.frontmatter and not document.body_start):
        return None
    scope_label, comment = "here", f"skillsd: ignore {diagnostic.rule}"
    if offset >= document.body_start:
        markup = document.body.markup
        if any(
            command.span[0] < offset < command.span[1] and command.indent is not None
            for command in markup.commands
        ):
            return None
        offset = next(
            (fence.span[0] for fence in markup.fences if fence.span[0] <= offset < fence.span[1]),
            offset,
        )
        line = f"<!-- {comment} -->\n"
    elif key_offsets := [
        entry.key_span[0]
        for entry in document.entries
        if entry.key_span[0] <= offset <= entry.value_span[1]
    ]:
        offset, line = key_offsets[-1], f"# {comment}\n"
    else:
        offset, scope_label = (document.frontmatter or (0, 0))[0], "in this file"
        line = f"# skillsd: ignore-file {diagnostic.rule}\n"
    start = get_line_span(text, offset)[0]
    return Fix(f"Ignore `{diagnostic.rule}` {scope_label}", (Edit((start, start), line),))
