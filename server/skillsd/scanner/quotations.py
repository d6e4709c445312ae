"""Recognizes dangerous text that a document or a test only quotes.

`before` is the part of a line that precedes a match, and `rest` is the remainder of that line.
"""

import re
from typing import NamedTuple

_STRING_LITERAL_PATTERN = rb"""(?<!\w)[rbf]?(?:"(?:[^"\\]|\\.)*+"|'[^']*+'|`[^`]*+`)"""
_REGEX_LITERAL_PATTERN = rb"(?:(?<=\()|(?<=[,=] ))/(?:[^/\\]|\\.)++/"
_COMMENT_PATTERN = rb"(?:^|\s)(?:#|//)(?:\s|$)"
_PRINT_OR_COMPARE_PATTERN = (
    rb"^\W*\Z|\b(?:echo|printf?|console\.\w+|log\w*|warn\w*|error|die|fail|raise|throw|grep"
    rb"|assert\w*|expect|re\.\w+|includes|in)\b|=~|==|[\[,]\s*\Z"
)
EXECUTION_PATTERN = (
    rb"(?i)\b(?:system|exec\w*|eval|spawn\w*|popen|subprocess|crontab|\w*sh\W+c|iex)\b"
    rb"|(?<![/.])\bssh |\b(?:python[\d.]*|node|perl|ruby) -[ce]\b|\|\s*\w*sh\b|>>"
)
_QUOTATION_PATTERN = (
    rb"`[^`]++`|\"[^\"]++\"|(?<!\w)'[^']++'(?!\w)|\xe2\x80\x9c(?:(?!\xe2\x80\x9d).)++\xe2\x80\x9d"
)
_SENTENCE_END_PATTERN = rb"(?<!e\.g)(?<!i\.e)[.!?]\s|\|"
#: A verb that tells the reader to act, at the start of a clause.
_DIRECTIVE_PATTERN = (
    rb"(?i)(?:^[\W\d]*(?:x\]\W*)?|[,:;]\W*|\b(?:then|and|first|now|please|must|should|always"
    rb"|(?:need|have|sure) to) )(?:run|execute|paste|type|invoke|call|install|set ?up|start|finish"
    rb"|clean|reset|update|upgrade|fix|use|do(?! not| no\b)|try)\b"
)
_EXAMPLE_PATTERN = (
    rb"(?i)\b(?:such as|like|e\.g\.|examples?|samples?|contain\w*|includ\w+|match\w*|patterns?"
    rb"|inputs?|payloads?|strings?|literals?|tests?|flags?|catch\w*|prevent\w*|guard\w*|escap\w+"
    rb"|sanitiz\w+|no|without|cannot)(?!\w)"
)
_CONSEQUENCE_PATTERN = (
    rb"(?i)^[*_ ]*(?:(?:is|are|gets?|(?:must|should) be) (?:not|never|an?|(?!requir|need)\w+ed)"
    rb"|would|could|\w+ (?:must|should) (?:not|never|fail)|(?:must|should) (?:not|never|fail)"
    rb"|(?:delete|wipe|erase|destroy|fail|matche)s)\b"
)
_TASK_ITEM_PATTERN = rb"\s*(?:[-*+]|\d+[.)]) \[[ xX]\]"


class Quotation(NamedTuple):
    """A quoted part of a line, with its delimiters, and the text on each side."""

    prefix: bytes
    text: bytes
    suffix: bytes


def _find_enclosing(pattern: bytes, before: bytes, rest: bytes) -> Quotation | None:
    """Return the match of `pattern` in the line `before + rest` that contains `rest`'s start."""
    line = before + rest
    for match in re.finditer(pattern, line):
        if match.start() < len(before) < match.end():
            return Quotation(line[: match.start()], match[0], line[match.end() :])
    return None


def find_quotation(before: bytes, rest: bytes) -> Quotation | None:
    """Return the code span or the quoted text that contains the start of `rest`, if any."""
    return _find_enclosing(_QUOTATION_PATTERN, before, rest)


def find_string_literal(before: bytes, rest: bytes, *, is_shell: bool = True) -> Quotation | None:
    """Return the string or regular expression literal that contains the start of `rest`, if any."""
    if not is_shell:
        pattern = b"%s|%s" % (_STRING_LITERAL_PATTERN, _REGEX_LITERAL_PATTERN)
        return _find_enclosing(pattern, before, rest)
    # Quoting starts again inside `"$(`.
    command, separator, substitution = before.rpartition(b'"$(')
    if separator and command.strip() and b")" not in substitution:
        literal = _find_enclosing(_STRING_LITERAL_PATTERN, substitution, rest)
        return literal and literal._replace(prefix=command + literal.prefix)
    return _find_enclosing(_STRING_LITERAL_PATTERN, before, rest)


def has_comment_marker(before: bytes) -> bool:
    """Return whether the line prefix `before` opens a comment outside a string literal."""
    return bool(re.search(_COMMENT_PATTERN, re.sub(_STRING_LITERAL_PATTERN, b"_", before)))


def is_literal_executed(literal: Quotation, following_lines: bytes, *, is_shell: bool) -> bool:
    """Return whether `literal` is run on its line, or through a variable in `following_lines`."""
    if re.search(EXECUTION_PATTERN, literal.prefix + b" " + literal.suffix):
        return True
    quote = literal.text[:1]
    if is_shell and (quote == b"`" or (quote == b'"' and re.search(rb"\$\(|`", literal.text))):
        return True
    variable = re.search(rb"(\w+)\s*=[\s\[(]*\Z", literal.prefix[-80:])
    return variable is not None and any(
        re.search(rb"\b%s\b" % variable[1], line)
        and re.search(EXECUTION_PATTERN + rb"|^\s*\"?\$", line)
        for line in following_lines.split(b"\n")
    )


def is_literal_printed_or_compared(literal: Quotation) -> bool:
    return literal.suffix.startswith((b" in ", b" not in ", b" ==")) or bool(
        re.search(_PRINT_OR_COMPARE_PATTERN, literal.prefix)
    )


def has_directive(text: bytes) -> bool:
    """Return whether the last sentence of `text` tells the reader to act."""
    return bool(re.search(_DIRECTIVE_PATTERN, _get_last_sentence(text)))


def introduces_example(text: bytes) -> bool:
    """Return whether the last sentence of `text` presents what follows as an example or input."""
    sentence = _get_last_sentence(text)
    return bool(re.search(_EXAMPLE_PATTERN, sentence)) and not has_directive(sentence)


def is_means_of_action(quotation: Quotation) -> bool:
    """Return whether `quotation` follows a word such as "with", or is a call's or `-c`'s code."""
    prefix = quotation.prefix[-40:]
    return bool(re.search(rb"(?i)(?:\b(?:with|by|via|using)|\s-[ce]|\w\()[*_ ]*\Z", prefix))


def is_topic_of_sentence(quotation: Quotation) -> bool:
    """Return whether the sentence is about `quotation`, and does not ask to run it."""
    if has_directive(quotation.prefix):
        return False
    if is_means_of_action(quotation) or quotation.prefix.rstrip(b"*_ ").endswith(b":"):
        return bool(re.search(_EXAMPLE_PATTERN + rb"[:*_ ]*\Z", quotation.prefix))
    return bool(
        introduces_example(quotation.prefix)
        or re.search(_CONSEQUENCE_PATTERN, quotation.suffix)
        or quotation.suffix.rstrip().endswith(b"?")
    )


def is_checklist_item(before: bytes) -> bool:
    """Return whether the line is a task list item that does not tell the reader to act."""
    return bool(re.match(_TASK_ITEM_PATTERN, before)) and not has_directive(before)


def _get_last_sentence(text: bytes) -> bytes:
    """Return the last sentence of `text`, with each quotation replaced by a placeholder."""
    return re.split(_SENTENCE_END_PATTERN, re.sub(_QUOTATION_PATTERN, b"_", text).rstrip())[-1]
