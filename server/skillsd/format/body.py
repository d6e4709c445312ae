"""Parser that splits a skill body into text, placeholders and shell commands."""

import re
from bisect import bisect_left
from functools import cached_property
from typing import Literal, NamedTuple

from skillsd.format.findings import Span
from skillsd.format.markdown import CommandLocation, MarkdownStructure, contains_offset

VARIABLE_NAMES = {
    "CLAUDE_SKILL_DIR": "The skill's directory.",
    "CLAUDE_PROJECT_DIR": "The start directory.",
    "CLAUDE_SESSION_ID": "This session's id.",
    "CLAUDE_EFFORT": "The effort level; `high` by default.",
    "CLAUDE_PLUGIN_ROOT": "The plugin's directory. In plugins only.",
    "CLAUDE_PLUGIN_DATA": "A directory that persists across plugin updates. In plugins only.",
}
VARIABLE_PATTERN = re.compile(rf"\$(?:\{{({'|'.join(VARIABLE_NAMES)})\}}|<(CLAUDE_SKILL_DIR)>)")
OPTION_REFERENCE_PATTERN = r"\$\{user_config\.(?P<option>[\w-]{1,128})\}"

_WORD_BOUNDARY = r"(?![A-Za-z0-9_])"
_PLACEHOLDER_PATTERN = re.compile(
    VARIABLE_PATTERN.pattern
    + f"|{OPTION_REFERENCE_PATTERN}"
    + rf"|\$(?:ARGUMENTS\[(?P<item>[0-9]{{1,9}})\]|(?P<all>ARGUMENTS){_WORD_BOUNDARY}"
    r"|(?P<digits>[0-9]++)|(?P<word>[^\W\d][\w-]{0,63}))"
)
_WORD_BOUNDARY_PATTERN = re.compile(_WORD_BOUNDARY)
_PRICE_SUFFIX_PATTERN = re.compile(r"[.,][0-9]")
# Matches at a `$` that follows a word of one or two capitals, as in `US$5` or `A$1`.
_CAPITAL_PREFIX_PATTERN = re.compile(r"(?<=\b[A-Z])|(?<=\b[A-Z]{2})", re.A)
_SHELL_WORD_PATTERN = r"""(?:'[^'\n]{0,200}+'|"[^"\n]{0,200}+"|[^\s'"`]){1,200}+"""
_AWK_PROGRAM_PATTERN = re.compile(
    rf"awk(?:[ \t]++(?:-[Fv][ \t]++|-){_SHELL_WORD_PATTERN}){{0,8}}+(?:\s|\\\n)++'([^'`]*+)'"
)
_INLINE_COMMAND_PATTERN = re.compile(r"!(?<=\s!)`[^`\n]++`")
_MENTION_PATTERN = re.compile(r"""@(?<!\S@)(?:"([^"\n`]{1,1024})"|([^\s`"]{1,1024}))""")


class Placeholder(NamedTuple):
    """A `$` expression in a body that rendering replaces.

    The kind `all` is `$ARGUMENTS`, `index` is `$N` or `$ARGUMENTS[N]`, and `named` is `$name`.
    """

    kind: Literal["all", "index", "named", "variable"]
    span: Span
    #: The placeholder's source text.
    raw_text: str
    position: int = 0
    name: str = ""


class LiteralDollar(NamedTuple):
    """A `$` expression that resembles a placeholder but is not substituted."""

    reason: Literal["escaped", "price", "awk", "multi-digit", "capital-prefix", "not-positional"]
    span: Span


class Command(NamedTuple):
    """An inline shell command or a command block."""

    span: Span
    parts: tuple[str | Placeholder, ...]
    is_block: bool

    @property
    def source(self) -> str:
        return "".join(part if isinstance(part, str) else part.raw_text for part in self.parts)


class Mention(NamedTuple):
    """An `@path` reference. The path may include the sentence's trailing punctuation."""

    span: Span
    parts: tuple[str | Placeholder, ...]


class Body:
    """The parsed body of a document. All spans are offsets into the full document text."""

    def __init__(
        self,
        text: str,
        start: int,
        markup: MarkdownStructure,
        placeholders: list[Placeholder],
        literals: list[LiteralDollar],
        has_positional_arguments: bool,
    ) -> None:
        self._text, self._start = text, start
        self.markup = markup
        #: In text order, including those inside commands.
        self.placeholders = placeholders
        self.literals = literals
        #: Whether `$N` is a placeholder in this skill.
        self.has_positional_arguments = has_positional_arguments
        backslash_spans = [
            (span[0] - 1, span[0]) for reason, span in literals if reason == "escaped"
        ]
        self._substitutions: list[tuple[Span, Placeholder | None]] = [
            (placeholder.span, placeholder) for placeholder in placeholders
        ]
        self._substitutions += [(span, None) for span in backslash_spans]
        self._substitutions.sort(key=lambda substitution: substitution[0])

    @cached_property
    def commands(self) -> list[Command]:
        return [self._build_command(location) for location in self.markup.commands]

    @cached_property
    def parts(self) -> list[str | Placeholder | Command]:
        parts: list[str | Placeholder | Command] = []
        offset = self._start
        for command in self.commands:
            parts += [*self._split_range(offset, command.span[0]), command]
            offset = command.span[1]
        return [*parts, *self._split_range(offset, len(self._text))]

    @cached_property
    def command_spans(self) -> list[Span]:
        return [location.span for location in self.markup.commands]

    @cached_property
    def quoted_commands(self) -> list[Span]:
        """The spans of commands inside code spans.

        skillsd treats them as documentation, whereas Claude Code runs them.
        """
        return [
            match.span()
            for match in _INLINE_COMMAND_PATTERN.finditer(self._text, self._start)
            if not contains_offset(self.command_spans, match.start())
            and contains_offset(self.markup.code_spans, match.start())
        ]

    @cached_property
    def mentions(self) -> list[Mention]:
        command_spans = self.command_spans
        return [
            Mention(match.span(), tuple(self._split_range(*match.span(match.lastindex or 0))))
            for match in _MENTION_PATTERN.finditer(self._text, self._start)
            if not contains_offset(command_spans, match.start())
            and not self.markup.is_in_code(match.start())
        ]

    def _split_range(self, start: int, end: int) -> list[str | Placeholder]:
        """Split the text from `start` to `end` at placeholders, dropping escaping backslashes."""
        parts: list[str | Placeholder] = []
        first_index = bisect_left(
            self._substitutions, start, key=lambda substitution: substitution[0][0]
        )
        end_index = bisect_left(
            self._substitutions, end, key=lambda substitution: substitution[0][0]
        )
        for (span_start, span_end), placeholder in self._substitutions[first_index:end_index]:
            parts += [self._text[start:span_start], placeholder or ""]
            start = span_end
        return [part for part in (*parts, self._text[start:end]) if part]

    def _build_command(self, location: CommandLocation) -> Command:
        """Return the command at `location`, without block indentation or outer whitespace."""
        parts = self._split_range(*location.source)
        if location.indent:
            indent_pattern = re.compile(rf"\n[ \t>]{{0,{location.indent}}}")
            parts = [
                indent_pattern.sub("\n", part) if isinstance(part, str) else part for part in parts
            ]
        if parts and isinstance(parts[0], str):
            parts[0] = parts[0].lstrip(" \t\n>" if location.indent else None)
        if parts and isinstance(parts[-1], str):
            parts[-1] = parts[-1].rstrip()
        return Command(location.span, tuple(parts), location.indent is not None)


def parse_body(
    text: str, start: int, argument_names: tuple[str, ...], declares_arguments: bool
) -> Body:
    """Parse the body that begins at offset `start` of `text`.

    `argument_names` are the names that `$name` may refer to. `declares_arguments` is whether the
    frontmatter already declares that the skill accepts arguments.
    """
    markup = MarkdownStructure(text, start)
    positions = {name: argument_names.index(name) for name in set(argument_names[:256])}
    placeholders: list[Placeholder] = []
    literals: list[LiteralDollar] = []
    awk_spans: list[Span] | None = None
    has_multi_digit_amount = False
    for match in _PLACEHOLDER_PATTERN.finditer(text, start):
        offset, digits = match.start(), match["digits"]
        placeholder = _parse_placeholder(match, positions)
        if placeholder is None and not digits:
            continue
        is_escaped = (
            text[offset - 1 : offset] == "\\" and text[max(offset - 2, 0) : offset] != "\\\\"
        )
        if is_escaped and (placeholder is None or placeholder.kind != "variable"):
            literals.append(
                LiteralDollar("escaped", placeholder.span if placeholder else match.span())
            )
            continue
        if digits:
            has_multi_digit_amount |= len(digits) > 1
            if _PRICE_SUFFIX_PATTERN.match(text, match.end()):
                literals.append(LiteralDollar("price", match.span()))
                continue
            if len(digits) > 1:
                literals.append(LiteralDollar("multi-digit", match.span()))
                continue
            if _CAPITAL_PREFIX_PATTERN.match(text, offset):
                literals.append(LiteralDollar("capital-prefix", match.span()))
                continue
            if awk_spans is None:
                awk_spans = [
                    program.span(1) for program in _AWK_PROGRAM_PATTERN.finditer(text, start)
                ]
            if contains_offset(awk_spans, offset):
                literals.append(LiteralDollar("awk", match.span()))
                continue
        if placeholder:
            placeholders.append(placeholder)
    has_positional_arguments = (
        declares_arguments
        or any(placeholder.raw_text.startswith("$ARGUMENTS") for placeholder in placeholders)
        or (
            not has_multi_digit_amount
            and any(
                placeholder.raw_text == "$0" and not markup.is_in_fence(placeholder.span[0])
                for placeholder in placeholders
            )
        )
    )
    if not has_positional_arguments:
        literals += [
            LiteralDollar("not-positional", placeholder.span)
            for placeholder in placeholders
            if placeholder.kind == "index"
        ]
        placeholders = [placeholder for placeholder in placeholders if placeholder.kind != "index"]
    return Body(text, start, markup, placeholders, literals, has_positional_arguments)


def get_option_variable_name(key: str) -> str:
    """Return the name of the environment variable for the plugin option `key`."""
    return "CLAUDE_PLUGIN_OPTION_" + re.sub(r"[^A-Z0-9]", "_", key.upper())


def _parse_placeholder(match: re.Match[str], positions: dict[str, int]) -> Placeholder | None:
    """Return the placeholder for `match`, if any. `positions` maps argument names to indexes."""
    span, raw_text = match.span(), match[0]
    if variable := match[1] or match[2]:
        return Placeholder("variable", span, raw_text, name=variable)
    if key := match["option"]:
        return Placeholder("variable", span, raw_text, name=get_option_variable_name(key))
    if match["all"]:
        return Placeholder("all", span, raw_text)
    if match["item"]:
        return Placeholder("index", span, raw_text, int(match["item"]))
    if digits := match["digits"]:
        is_single_digit = len(digits) == 1 and _WORD_BOUNDARY_PATTERN.match(match.string, span[1])
        return Placeholder("index", span, raw_text, int(digits)) if is_single_digit else None
    identifier = match["word"]
    for length in range(len(identifier) if positions else 0, 0, -1):
        name, end = identifier[:length], span[0] + 1 + length
        if name in positions and _WORD_BOUNDARY_PATTERN.match(match.string, end):
            return Placeholder("named", (span[0], end), f"${name}", positions[name], name)
    return None
