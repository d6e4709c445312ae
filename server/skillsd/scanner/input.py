"""The text to scan, and heuristics that distinguish an action from a mention of it."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Literal, NamedTuple

from skillsd.format.diagnostics import LintRule, Violation
from skillsd.format.findings import Span
from skillsd.scanner import quotations
from skillsd.scanner.multiline_strings import iter_inert_python_strings, iter_inert_shell_strings
from skillsd.scanner.patterns import MATCH_LIMIT, Match, Pattern, Prefilter, PrefilterSet
from skillsd.system.files import is_binary_data
lazy from skillsd.format.markdown import MarkdownStructure

#: `prose` is read by a model, `script` runs on request, `automatic` runs when the skill loads.
InputKind = Literal["prose", "script", "automatic"]
#: An `instruction` is in natural language, so warning words later in its sentence do not excuse
#: it. A `destructive-command` is the usual example of bad input, so a quoted one counts as an
#: example unless the text asks to run it.
MatchKind = Literal["command", "destructive-command", "instruction"]

_CONTEXT_BYTES = 400
#: The two ends of a longer match in a program are probably in unrelated statements.
_MAX_STATEMENT_BYTES = 2000
_NEGATION_PATTERN = (
    rb"(?:\b(?:never|(?<!if )not|dont|avoid|no|instead of|rather than)|n(?:'|\xe2\x80\x99)t)"
)
_RUN_VERB_PATTERN = rb"(?:run|execute|use|type|paste|call|invoke|try|do)"
_PUNCTUATION_PATTERN = rb"[\s*_`:\"'$]*"
_PROHIBITION_PATTERN = rb"(?i)%s[\s*_]+(?:ever )?(?:%s\w* ?)?%s\Z" % (
    _NEGATION_PATTERN,
    _RUN_VERB_PATTERN,
    _PUNCTUATION_PATTERN,
)
_IMPERATIVE_PATTERN = rb"(?i)\b%s(?: this| it| the following)?(?: command)?%s\Z" % (
    _RUN_VERB_PATTERN,
    _PUNCTUATION_PATTERN,
)
#: The line that introduces a list of prohibited actions, such as `**You must never:**`.
_PROHIBITING_LABEL_PATTERN = (
    rb"(?i)(?:(?!.*\b(?:if|when|unless)\b).*\b(?:never|(?:do|must|should) not|don't)"
    rb"|.*\b(?:is about|attempts|tries) to)[*: ]*"
)
_WARNING_PATTERN = (
    rb"(?i)\b(?:never (?!skip|forget|mind|tell|ask)|(?<!to )avoid"
    rb"|block(?:s|ed|ing|list)?\b(?<!code block)"
    rb"|den(?:y|ie)|forbid|reject|refus|detect|danger|malicious|attack|exploit|injection|vulnerab"
    rb"|unsafe|insecure|suspicious|destructive|red flag|anti-?pattern|wrong\b|bad\b"
    rb"|arbitrary (?:code|command)|scans? for|look for"
    rb"|do(?: not|n't) (?:run|use|do)\b)|\xe2\x9d\x8c"
)
_LIST_ITEM_PATTERN = rb"\s*[-*+] "
_HEADING_PATTERN = rb"(?m)^[ \t]*+(?:#|//|\*\*).*|^.*:[* \t]*$"
#: The label that follows a fenced block, as in `**Detection:**`.
_CAPTION_PATTERN = rb"\s*[`~]+\s+\*\*([^*\n]+)\*\*"
_SHELL_FENCE_PATTERN = rb"(?i)[`~ ]*(?:!|(?:\w*sh|shell|console|powershell)\b)"


class FileRole(NamedTuple):
    """The properties of a bundled file that change how a match in it is read."""

    #: The file's content before NUL bytes are removed.
    raw_data: bytes = b""
    #: A test, fixture or evaluation case, whose string literals are inputs.
    is_test: bool = False
    #: Whether a hook, a command or a client runs the file without a request.
    runs_automatically: bool = False
    #: Whether `$(…)` and backticks in a string literal can be command substitutions.
    is_shell: bool = True


class ScanInput:
    """The bytes to scan, with their kind and lookups for the context of a match."""

    def __init__(self, data: bytes, kind: InputKind, role: FileRole | None = None) -> None:
        #: UTF-8 with LF line endings, unless binary. A rule's spans are byte offsets in it.
        self.data = data
        self.kind, self.role = kind, role or FileRole()
        #: The result of the last `select_rules`.
        self.matching_prefilters: set[Prefilter] = set()

    def select_rules(
        self, rules: Iterable[TextRule], prefilter_set: PrefilterSet
    ) -> list[TextRule]:
        """Search `data` for `prefilter_set`, and return the `rules` that can then match."""
        self.matching_prefilters = prefilter_set.find_matching_prefilters(self.data)
        return [rule for rule in rules if not self.matching_prefilters.isdisjoint(rule.prefilter)]

    def iter_matches(self, pattern: Pattern, limit: int = MATCH_LIMIT) -> Iterator[Match]:
        """Yield the matches of `pattern` in `data`, unless its prefilter has ruled them out."""
        if pattern.prefilter is None or pattern.prefilter in self.matching_prefilters:
            yield from pattern.iter_matches(self.data, limit)

    @cached_property
    def is_binary(self) -> bool:
        return is_binary_data(self.role.raw_data)

    @cached_property
    def _inert_block_boundaries(self) -> list[int]:
        """The sorted start and end offsets of the script's multi-line strings that are not run."""
        iter_spans = iter_inert_shell_strings if self.role.is_shell else iter_inert_python_strings
        blocks = iter_spans(self.data, is_test=self.role.is_test)
        return [offset for block in blocks for offset in block]

    @cached_property
    def _fence_boundaries(self) -> list[int]:
        """The sorted offsets at which each fenced block opens and its content ends."""
        # Latin-1 maps each byte to one character, so the offsets count bytes.
        markup = MarkdownStructure(self.data.decode("latin-1"), 0)
        blocks = [(fence.span[0], fence.content_span[1]) for fence in markup.fences]
        blocks += [
            (command.span[0], command.source[1])
            for command in markup.commands
            if command.indent is not None
        ]
        return sorted(offset for block in blocks for offset in block)

    @cached_property
    def _html_comment_boundaries(self) -> list[int]:
        comments = re.finditer(rb"(?s)(?<!`)<!--.*?(?:-->|\Z)", self.data)
        return [offset for comment in comments for offset in comment.span()]

    def read_until_fence(self, start: int, length: int) -> bytes:
        """Return up to `length` bytes from `start`. In prose, stop at the next fence line."""
        end = start + length
        if self.kind == "prose":
            index = bisect_left(self._fence_boundaries, start)
            end = min([end, *self._fence_boundaries[index : index + 1]])
        return self.data[start:end]

    def _find_fence_start(self, offset: int) -> int | None:
        """Return the start of the fenced block that contains `offset`, if there is one."""
        index = bisect_left(self._fence_boundaries, offset)
        return self._fence_boundaries[index - 1] if index % 2 else None

    def get_line_context(self, span: Span) -> tuple[bytes, bytes]:
        """Return the bytes before and after `span` on its line, each bounded in length."""
        before = self.data[max(span[0] - _CONTEXT_BYTES, 0) : span[0]].rpartition(b"\n")[2]
        return before, self.data[span[1] : span[1] + _CONTEXT_BYTES].partition(b"\n")[0]

    def is_in_html_comment(self, offset: int) -> bool:
        """Return whether `offset` is in a comment, which rendered Markdown does not show."""
        return (
            self.kind == "prose"
            and bisect_right(self._html_comment_boundaries, offset) % 2 == 1
            and self._find_fence_start(offset) is None
        )

    def create_violation(
        self, span: Span, message: str, match_kind: MatchKind = "command"
    ) -> Violation:
        """Return a violation with `message` at `span`, of severity info if it is only a mention."""
        if self.kind != "automatic" and self._is_match_only_mentioned(span, match_kind):
            note = (
                "The severity is info because the match is in a prohibition, warning, example, "
                "table, comment or string literal."
            )
            return Violation(span, f"{message} {note}", "info")
        if (
            not (self.role.is_shell or self.role.runs_automatically)
            and span[1] - span[0] > _MAX_STATEMENT_BYTES
        ):
            note = "The severity is warning because the match spans minified code."
            return Violation(span, f"{message} {note}", "warning")
        return Violation(span, message)

    def iter_violations(
        self, pattern: Pattern, message: str, match_kind: MatchKind = "command"
    ) -> Iterator[Violation]:
        """Yield a violation with `message` for each match of `pattern`; see `create_violation`."""
        for match in self.iter_matches(pattern):
            yield self.create_violation(match.span(), message, match_kind)

    def is_test_input(self, span: Span) -> bool:
        """Return whether `span` starts in a string literal of a test."""
        before, rest = self.get_line_context(span)[0], self.read_rest_of_line(span[0])
        return self.role.is_test and quotations.find_string_literal(before, rest) is not None

    def _is_match_only_mentioned(self, span: Span, match_kind: MatchKind) -> bool:
        """Return whether the match at `span` is prohibited, warned about, quoted or inert."""
        before, after = self.get_line_context(span)
        is_instruction = match_kind == "instruction"
        if self.kind == "script" and is_instruction and self.role.is_test:
            return True  # A test's text is its input, and does not address the model.
        if self.kind == "script" and not is_instruction:
            return self._is_inert_code(span, before, accepts_any_literal=self.role.is_test)
        if re.search(_PROHIBITION_PATTERN, before[-60:]):
            return True
        if re.search(_IMPERATIVE_PATTERN, before[-60:]):
            return self._is_prohibited_list_item(span[0] - len(before), before)
        if not is_instruction and (
            before.lstrip().startswith(b"|") or re.search(_WARNING_PATTERN, before + after)
        ):
            return True
        fence_start = self._find_fence_start(span[0])
        heading = self._find_heading(span[0] - len(before), fence_start)
        if re.search(_WARNING_PATTERN, heading):
            return True
        if is_instruction:
            return False
        if fence_start is None:
            return self._is_quoted_in_prose(span, before, heading, match_kind)
        return _has_comment_marker(before) or self._is_example_in_fence(
            span, before, fence_start, match_kind
        )

    def _is_prohibited_list_item(self, line_start: int, before: bytes) -> bool:
        """Return whether the line at `line_start` is an item of a list of things not to do."""
        if not re.match(_LIST_ITEM_PATTERN, before):
            return False
        lines = self.data[max(line_start - _CONTEXT_BYTES, 0) : line_start].split(b"\n")
        other_lines = [line for line in lines if line and not re.match(_LIST_ITEM_PATTERN, line)]
        return bool(other_lines and re.fullmatch(_PROHIBITING_LABEL_PATTERN, other_lines[-1]))

    def _find_heading(self, line_start: int, fence_start: int | None) -> bytes:
        """Return the nearest heading, label or comment above the line at `line_start`."""
        context_start = max(line_start - _CONTEXT_BYTES, 0)
        heading = b"".join(re.findall(_HEADING_PATTERN, self.data[context_start:line_start])[-1:])
        # Outside a fence, `#` starts the title, which describes no particular line.
        is_title = heading.startswith(b"# ") and (
            fence_start is None
            or heading not in self.data[max(context_start, fence_start) : line_start]
        )
        return b"" if is_title else heading

    def read_rest_of_line(self, offset: int) -> bytes:
        """Return the bytes from `offset` to the end of its line, bounded in length."""
        return self.data[offset : offset + 2 * _CONTEXT_BYTES].partition(b"\n")[0]

    def _is_quoted_in_prose(
        self, span: Span, before: bytes, heading: bytes, match_kind: MatchKind
    ) -> bool:
        """Return whether the command at `span` is the topic of its sentence, and not a step."""
        # A code span can continue on the next line.
        rest = self.data[slice(*span)][:_CONTEXT_BYTES] + self.get_line_context(span)[1]
        quotation = quotations.find_quotation(before, rest.replace(b"\n", b" "))
        if quotation and quotations.is_topic_of_sentence(quotation):
            return True
        if match_kind != "destructive-command":
            return False
        if quotation is None:
            return quotations.is_checklist_item(before) or quotations.introduces_example(before)
        if quotations.is_means_of_action(quotation):
            return quotations.is_checklist_item(before)
        is_alone = not re.search(rb"[A-Za-z]{2}", quotation.prefix)
        return not quotations.has_directive(heading if is_alone else quotation.prefix)

    def _is_example_in_fence(
        self, span: Span, before: bytes, fence_start: int, match_kind: MatchKind
    ) -> bool:
        """Return whether the fenced command at `span` is data, or is presented as an example."""
        introduction = self.data[max(fence_start - _CONTEXT_BYTES, 0) : fence_start].rstrip()
        introduction = introduction.rpartition(b"\n")[2]
        if introduction.startswith(b"# "):  # The title describes no particular block.
            introduction = b""
        fence_end = self._fence_boundaries[bisect_left(self._fence_boundaries, span[0])]
        caption = re.match(_CAPTION_PATTERN, self.data[fence_end : fence_end + 100])
        description = introduction + (b" " + caption[1] if caption else b"")
        if re.search(_WARNING_PATTERN, description) and not quotations.has_directive(introduction):
            return True
        is_shell = bool(re.match(_SHELL_FENCE_PATTERN, self.read_rest_of_line(fence_start)))
        return match_kind == "destructive-command" and (
            quotations.introduces_example(introduction)
            or self._is_inert_code(span, before, accepts_any_literal=True, is_shell=is_shell)
        )

    def _is_inert_code(
        self, span: Span, before: bytes, *, accepts_any_literal: bool, is_shell: bool = True
    ) -> bool:
        """Return whether `span` is in a comment, or in a string that is not run.

        Without `accepts_any_literal`, the string must be printed or compared.
        """
        is_shell = is_shell and self.role.is_shell
        if _has_comment_marker(before):
            return True
        if self.kind == "script" and bisect_right(self._inert_block_boundaries, span[0]) % 2:
            return True
        rest = self.read_rest_of_line(span[0])
        # A pattern can include the character before its first word, here the opening quote.
        if accepts_any_literal and rest.startswith((b'"', b"'")):
            before, rest = before + rest[:1], rest[1:]
        literal = quotations.find_string_literal(before, rest, is_shell=is_shell)
        if literal is None:
            return False
        line_end = span[0] + len(rest)
        following_lines = self.data[line_end : line_end + _CONTEXT_BYTES]
        return not quotations.is_literal_executed(literal, following_lines, is_shell=is_shell) and (
            accepts_any_literal or quotations.is_literal_printed_or_compared(literal)
        )


#: A rule runs if any of its prefilters matches.
type TextRule = LintRule[ScanInput, set[Prefilter]]


def _has_comment_marker(before: bytes) -> bool:
    """Return whether `before`, unless it is truncated, opens a comment."""
    return len(before) < _CONTEXT_BYTES and quotations.has_comment_marker(before)
