"""Rules that check that each `$` placeholder is replaced exactly when its author expects."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache

from skillsd.format.body import VARIABLE_NAMES
from skillsd.format.diagnostics import Edit, Fix, Violation, define_rule
from skillsd.format.findings import Span
from skillsd.format.markdown import contains_offset
from skillsd.lint.file_context import FileContext, build_replacement_fix, format_correction_hint
from skillsd.lint.prefilters import FileFeature
from skillsd.spelling import suggest_correction

# A word such as `PR` before a `$N`, unless it is a currency code or a spreadsheet column.
_LABEL_PREFIX_PATTERN = r"(?<!\$)(?!AR|AU|CA|HK|MX|NT|NZ|RD|SG|US)[A-Z]{2}\Z"
_PRICE_PREFIX_PATTERN = (
    r"(?i)(?:\b(?:costs?|price[sd]?|fees?|pay|paid|spend|spent|save[sd]?|worth|budget|charges?"
    r"|under|over|about|only|every|per|US)\b:?[ *]*|[~≈]|(?<=\w )[<>] ?|\$\d+ ?[-–] ?)\Z"
)
_PRICE_SUFFIX_PATTERN = (
    r"(?i)\+|[-–]\$?\d|/(?:mo|month|yr|year|day|hr?|hour|user|seat|GB|M)\b(?![_./])"
    r"| (?:per|each|a (?:month|day|year)|[mb]illion|USD|dollars?|spent|fee)\b"
)
_CODE_PARAMETER_PATTERN = (
    r"(?m)^\s*(?:#!/|function \w|[\w-]+\s*\(\)\s*\{|shift\b|local \w)|\bBASH_SOURCE\b"
    r"|\b(?:SELECT|INSERT|UPDATE|DELETE)\b.*\$\d|\bWHERE\b|\.replace\w*\(|\bawk\b|dirname \"?\$0"
)
_POSITIONAL_PARAMETER_LANGUAGES = (
    "sql js javascript ts typescript go rust ruby perl php python nginx awk".split()
)


def _classify_non_argument_dollar(context: FileContext, span: Span) -> str | None:
    """Return a description such as "a price" for the `$N` at `span`, or None for an argument."""
    before, after = context.get_line_context(span)
    if re.search(r"\$[A-Z]{1,3}\Z", before[-4:]):
        return "a cell reference"
    if re.search(_PRICE_PREFIX_PATTERN, before[-16:]):
        return "a price"
    if re.match(_PRICE_SUFFIX_PATTERN, after):
        return "a price"
    if context.is_in_fence(span[0]):
        fences = context.document.body.markup.fences
        fence = fences[bisect_right(fences, span[0], key=lambda block: block.span[0]) - 1]
        start, end = (
            max(fence.content_span[0], span[0] - 2000),
            min(fence.content_span[1], span[1] + 200),
        )
        language = fence.info.lower().partition(" ")[0]
        # `$1` has no meaning in XML or YAML, so there it can only be an argument.
        if language in _POSITIONAL_PARAMETER_LANGUAGES or re.search(
            _CODE_PARAMETER_PATTERN, context.text[start:end]
        ):
            return "a parameter of the code block"
    return None


def _list_indexed_placeholders(context: FileContext) -> list[tuple[int, Span, str | None]]:
    """Return the index, span and other apparent meaning of each `$N` that is substituted."""
    return [
        (
            placeholder.position,
            placeholder.span,
            _classify_non_argument_dollar(context, placeholder.span),
        )
        for placeholder in context.document.body.placeholders[:1000]
        if placeholder.kind == "index" and placeholder.raw_text[1].isdigit()
    ]


@define_rule("first-argument-skipped", "warning", {FileFeature.DOLLAR_SIGN})
def find_skipped_first_argument(context: FileContext) -> Iterator[Violation]:
    """Report a skill that uses `$1` but not `$0`.

    Arguments are indexed from 0, so `$1` is the second. The fix decrements every index.

        Move $1 to $2
    """
    arguments = [
        (index, span)
        for index, span, other_meaning in _list_indexed_placeholders(context)
        if not other_meaning
    ]
    first_span = next((span for index, span in arguments if index == 1), None)
    placeholders = context.document.body.placeholders
    if first_span and not any(
        placeholder.position == 0 and placeholder.kind in ("index", "named")
        for placeholder in placeholders
    ):
        edits = tuple(Edit(span, f"${index - 1}") for index, span in arguments)
        message = (
            "`$1` is the second argument, and the first argument, `$0`, is unused. "
            "Number the arguments from `$0`."
        )
        yield Violation(first_span, message, fix=Fix("Number the arguments from `$0`", edits))


@define_rule("unintended-placeholder", "warning", {FileFeature.DOLLAR_SIGN})
def find_unintended_placeholders(context: FileContext) -> Iterator[Violation]:
    """Report a `$N` that looks like a price or code but is replaced by an argument.

    In a skill that accepts arguments, every `$N` is a placeholder, even in fences. Write `\\$5` to
    keep it literal.

        Refund $ARGUMENTS, less a fee of $5 per order.
    """
    for index, span, other_meaning in _list_indexed_placeholders(context):
        if other_meaning:
            message = (
                f"`${index}` appears to be {other_meaning}, but is replaced when the skill "
                f"receives {index + 1} or more arguments. Write `\\${index}` to keep it literal."
            )
            yield Violation(span, message, fix=build_replacement_fix(span, f"\\${index}"))


@define_rule("ignored-placeholder", "warning", {FileFeature.DOLLAR_SIGN})
def find_ignored_placeholders(context: FileContext) -> Iterator[Violation]:
    """Report a `$N` that looks like an argument but is not replaced.

    `$N` is a placeholder only in a skill with `argument-hint`, `arguments`, `$ARGUMENTS` or a plain
    `$0`. It has one digit, and does not follow a word of one or two capital letters.

        Fix issue $1.
    """
    body = context.document.body
    if body.has_positional_arguments:
        yield from _find_unsupported_shorthands(context)
        return
    spans = [span for reason, span in body.literals[:1000] if reason == "not-positional"]
    if any(reason == "price" for reason, _ in body.literals):
        return
    has_prices = any(reason == "multi-digit" for reason, _ in body.literals)
    for span in spans:
        raw_text = context.text[span[0] : span[1]]
        is_in_prose = not has_prices and not context.is_in_code(span[0])
        if raw_text in ("$0", "$1") and (
            is_in_prose or contains_offset(body.command_spans, span[0])
        ):
            if _classify_non_argument_dollar(context, span):
                continue
            message = (
                f"`{raw_text}` is not replaced, because this skill declares no arguments. "
                "Write `$ARGUMENTS[0]` for the first argument."
            )
            yield Violation(span, message, fix=build_replacement_fix(span, "$ARGUMENTS[0]"))
            return


def _find_unsupported_shorthands(context: FileContext) -> Iterator[Violation]:
    """Yield a violation for each unreplaced `PR$1`, and each `$10` that continues a sequence."""
    body = context.document.body
    indexes = {
        placeholder.position for placeholder in body.placeholders if placeholder.kind == "index"
    }
    for reason, span in body.literals[:1000]:
        digits = context.text[span[0] + 1 : span[1]]
        if reason == "multi-digit" and len(digits) == 2 and int(digits) - 1 in indexes:
            cause = "`$N` accepts only one digit"
        elif reason == "capital-prefix" and re.search(
            _LABEL_PREFIX_PATTERN, context.get_line_context(span)[0]
        ):
            cause = "it follows a two-letter uppercase prefix"
        else:
            continue
        if not _classify_non_argument_dollar(context, span):
            indexes.add(int(digits))
            replacement = f"$ARGUMENTS[{digits}]"
            message = f"`${digits}` is not replaced, because {cause}. Write `{replacement}`."
            yield Violation(span, message, fix=build_replacement_fix(span, replacement))


@lru_cache(maxsize=1024)
def _suggest_placeholder(name: str, is_braced: bool, arguments: tuple[str, ...]) -> str | None:
    """Return the placeholder of which `$name` or `${name}` is probably a typo, or None."""
    if name in arguments or name == "ARGUMENTS":
        return f"${name}" if is_braced else None
    if name in VARIABLE_NAMES:
        # Hooks get the others from the environment, so skills about hooks omit the braces.
        return "${CLAUDE_SKILL_DIR}" if not is_braced and name == "CLAUDE_SKILL_DIR" else None
    if name.upper().startswith("CLAU") and (variable := suggest_correction(name, VARIABLE_NAMES)):
        return f"${{{variable}}}"
    suggestion = suggest_correction(
        name, ("ARGUMENTS", *(argument for argument in arguments if len(argument) > 2))
    )
    return suggestion and f"${suggestion}"


@define_rule("misspelt-placeholder", "error", {FileFeature.DOLLAR_SIGN})
def find_misspelt_placeholders(context: FileContext) -> Iterator[Violation]:
    """Report a `$name` that is a typo of a named argument, `$ARGUMENTS` or a variable.

    The model receives it unchanged. In code, a name that may be a shell variable is not reported.

        Fix issue $isue, using ${ARGUMENTS} and $CLAUDE_SKILL_DIR/notes.md.
    """
    document, text = context.document, context.text
    arguments = document.metadata.arguments[:64]
    placeholder_offsets = {placeholder.span[0] for placeholder in document.body.placeholders}
    variable_pattern = re.compile(r"\$(?<!\\\$)(?:\{(\w{1,64})\}|([A-Za-z_]\w{0,63}))", re.A)
    for match in variable_pattern.finditer(text, document.body_start):
        name = match[1] or match[2]
        if match.start() in placeholder_offsets or not (arguments or name[0] in "AaCc"):
            continue
        suggestion = _suggest_placeholder(name, bool(match[1]), arguments)
        if suggestion is None or (
            name in VARIABLE_NAMES and text.startswith(f"`{match[0]}`", match.start() - 1)
        ):
            continue
        has_builtin_prefix = name.startswith(("ARG", "CLAU"))
        if (not has_builtin_prefix and context.is_in_code(match.start())) or f"{name}=" in text:
            continue
        message = (
            f"`{match[0]}` is not a valid placeholder, so it is not replaced."
            f"{format_correction_hint(suggestion)}"
        )
        yield Violation(match.span(), message, fix=build_replacement_fix(match.span(), suggestion))


@define_rule("undeclared-argument", "warning", {FileFeature.FIELD_ARGUMENT_HINT})
def find_undeclared_arguments(context: FileContext) -> Iterator[Violation]:
    """Report a `$name` that is in `argument-hint` when the skill has no `arguments`.

    The hint is only shown in the menu, so the name is not replaced.

        argument-hint: <issue>
        ---
        Fix $issue.
    """
    document, text = context.document, context.text
    if document.get_entry("arguments") or context.kind == "agent" or "$" not in text:
        return
    for name in dict.fromkeys(
        re.findall(r"[<\[]([a-z][\w-]*)[>\]]", document.metadata.argument_hint)[:20]
    ):
        offset = text.find(f"${name}", document.body_start)
        end = offset + len(name) + 1
        is_whole_word = (
            offset >= 0 and text[offset - 1] != "\\" and not text[end : end + 1].isidentifier()
        )
        if is_whole_word and not context.is_in_code(offset):
            yield Violation(
                (offset, end),
                f"`${name}` is not replaced, because only `argument-hint` names it. "
                f"Add `{name}` to `arguments`.",
            )


@define_rule("unused-argument", "info", {FileFeature.FIELD_ARGUMENTS})
def find_unused_arguments(context: FileContext) -> Iterator[Violation]:
    """Report a name in `arguments` that the body never uses.

    The model receives its value only in the appended `ARGUMENTS:` line.
    """
    placeholders = context.document.body.placeholders
    used_indexes = {
        placeholder.position
        for placeholder in placeholders
        if placeholder.kind in ("index", "named")
    }
    if all(placeholder.kind != "all" for placeholder in placeholders):
        for index, (name, span) in enumerate(context.iter_list_items("arguments")):
            if index not in used_indexes and name.replace("-", "_").isidentifier():
                yield Violation(
                    span,
                    f"The body never uses `${name}`. Add the placeholder to the body, "
                    f"or remove `{name}` from `arguments`.",
                )


@define_rule("plugin-variable", "warning", {FileFeature.DOLLAR_SIGN})
def find_unset_plugin_variable(context: FileContext) -> Iterator[Violation]:
    """Report a path that starts with a plugin variable in a skill that is not in a plugin.

    The variable is unset there. A skill's own files are under `${CLAUDE_SKILL_DIR}`.

        Run ${CLAUDE_PLUGIN_ROOT}/scripts/brew.sh
    """
    if context.skill.scope in ("plugin", "extra"):
        return
    for placeholder in context.document.body.placeholders:
        if placeholder.name.startswith("CLAUDE_PLUGIN") and context.text.startswith(
            "/", placeholder.span[1]
        ):
            message = (
                f"`{placeholder.raw_text}` is unset, because this skill is not in a plugin. "
                f"Use `${{CLAUDE_SKILL_DIR}}`."
            )
            yield Violation(
                placeholder.span,
                message,
                fix=build_replacement_fix(placeholder.span, "${CLAUDE_SKILL_DIR}"),
            )
            return
