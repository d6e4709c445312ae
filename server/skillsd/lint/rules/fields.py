"""Rules for frontmatter keys, values, tool names and conflicting fields."""

import re
from collections.abc import Iterator
from functools import lru_cache

from skillsd.format.diagnostics import Edit, Fix, Severity, Violation, define_rule
from skillsd.format.fields import Field, fold_key
from skillsd.format.frontmatter import Entry
from skillsd.format.names import is_usable_name
from skillsd.format.values import parse_boolean
from skillsd.lint.file_context import (
    FileContext,
    abbreviate_text,
    build_replacement_fix,
    format_correction_hint,
)
from skillsd.lint.hooks import check_hooks_field
from skillsd.lint.known_names import (
    ARGUMENT_NAME_PATTERN,
    FIELDS_BY_FILE_KIND,
    MODEL_ALIASES,
    TOOL_DESCRIPTIONS,
    UNLISTED_TOOL_NAMES,
    FileKind,
)
from skillsd.lint.prefilters import FileFeature
from skillsd.settings.permission_rules import parse_rule
from skillsd.spelling import find_similar_name, suggest_correction

# These are one edit from a field name, but are more likely to be custom keys.
_NON_TYPO_KEYS = frozenset("agents content contest game mode models modes names books same".split())
# The names that fields have in another kind of file or in another client.
_FIELD_NAMES_BY_FOREIGN_KEY = {
    "tools": "allowed-tools",
    "allowedtools": "tools",
    "globs": "paths",
    "applyto": "paths",
    "desc": "description",
    "fork": "context",
    "disableinvocation": "disable-model-invocation",
}
#: A colon in the program's name, other than a drive's or a final `:*`, or two rules in one.
_MISPLACED_COLON_PATTERN = r"[\w./-]{2,}+:(?!\*\Z)|.*:\*,"
_TOOL_NAMES_BY_LOWERCASE = {
    name.lower(): name for name in (*TOOL_DESCRIPTIONS, *UNLISTED_TOOL_NAMES)
}


@lru_cache(maxsize=1024)
def _suggest_field(key: str, kind: FileKind) -> tuple[str, bool] | None:
    """Return `(field_name, is_typo)` for the field that the unknown `key` resembles, or None."""
    folded_key, fields = fold_key(key), FIELDS_BY_FILE_KIND[kind]
    if folded_key in fields or folded_key in _NON_TYPO_KEYS:
        return None
    if fold_key(_FIELD_NAMES_BY_FOREIGN_KEY.get(folded_key, "")) in fields:
        return _FIELD_NAMES_BY_FOREIGN_KEY[folded_key], False
    suggestion = suggest_correction(folded_key, fields)
    return (fields[suggestion].name, True) if suggestion else None


@define_rule("misspelt-key", "error", {FileFeature.NONSTANDARD_KEY})
def find_misspelt_keys(context: FileContext) -> Iterator[Violation]:
    """Report a key that is a typo of a field, or that field's name in another kind of file.

    Unknown keys are ignored, so the setting has no effect. Keys that resemble no field are not
    reported.

        disable-model-invokation: true
    """
    suggested_names = set()
    for entry in context.document.entries:
        name, is_typo = _suggest_field(entry.key, context.kind) or ("", False)
        if name and not context.document.get_entry(name) and name not in suggested_names:
            suggested_names.add(name)
            message = (
                f"`{entry.key}` is not a valid {context.kind} field, so it is "
                f"ignored.{format_correction_hint(name)}"
            )
            fix = build_replacement_fix(entry.key_span, name)
            yield Violation(entry.key_span, message, None if is_typo else "warning", fix)


@define_rule("duplicate-key", "warning", {FileFeature.POSSIBLE_DUPLICATE_KEY})
def find_duplicate_keys(context: FileContext) -> Iterator[Violation]:
    """Report a key that occurs more than once.

    Only the last value is used, and strict YAML parsers reject the file.
    """
    # In recovered YAML, the lines of a long value are also parsed as keys.
    is_recovered = any(context.iter_parser_violations("yaml-recovered"))
    for entry in context.document.entries:
        if is_recovered and fold_key(entry.key) not in FIELDS_BY_FILE_KIND[context.kind]:
            continue
        last_entry = context.document.get_entry(entry.key)
        if last_entry is not None and last_entry is not entry:
            line = context.document.get_position(last_entry.key_span[0]).line + 1
            yield Violation(
                entry.key_span,
                f"`{entry.key}` is set again on line {line}, which overrides this value. "
                "Remove one of the two keys.",
            )


@define_rule(
    "bad-value",
    "error",
    {
        FileFeature.FINDING_BAD_VALUE,
        FileFeature.FIELD_CONTEXT,
        FileFeature.FIELD_EFFORT,
        FileFeature.FIELD_SHELL,
        FileFeature.FIELD_BACKGROUND,
        FileFeature.FIELD_MODEL,
        FileFeature.FIELD_HOOKS,
        FileFeature.FIELD_ARGUMENTS,
        FileFeature.FIELD_PATHS,
        FileFeature.FIELD_MAX_TURNS,
        FileFeature.NAME_MISMATCH,
    },
)
def find_invalid_values(context: FileContext) -> Iterator[Violation]:
    """Report a field that has an invalid value.

    The field is ignored. An invalid `disable-model-invocation` hides the skill from the model.

        context: forked
    """
    for violation in context.iter_parser_violations("bad-value"):
        suggestion = suggest_correction(
            context.text[violation.span[0] : violation.span[1]], ("true", "false")
        )
        yield violation._replace(
            fix=build_replacement_fix(violation.span, suggestion) if suggestion else None
        )
    for entry in context.document.entries:
        field = FIELDS_BY_FILE_KIND[context.kind].get(fold_key(entry.key))
        if field and entry.value and context.document.get_entry(field.name) is entry:
            yield from _check_field_value(context, field, entry)


def _check_field_value(context: FileContext, field: Field, entry: Entry) -> Iterator[Violation]:
    """Yield the violations in the value of `entry`, which sets `field`."""
    name, value = field.name, context.document.get_text(field.name)
    span = context.find_span_in_value(name, value)
    if field.values and value.lower() not in field.values:
        inflection_matches = (
            choice for choice in field.values if value.lower() in (f"{choice}ed", f"{choice}ing")
        )
        correction = suggest_correction(value, field.values) or next(inflection_matches, None)
        suggestion = correction or find_similar_name(value, field.values)
        fix = context.build_exact_replacement_fix(span, value, suggestion) if suggestion else None
        choices = ", ".join(f"`{choice}`" for choice in field.values)
        yield Violation(
            span, f"`{name}` must be one of {choices}; got `{abbreviate_text(value)}`.", fix=fix
        )
    elif name == "background" and parse_boolean(value) is None:
        yield Violation(
            span, f"`background` must be `true` or `false`; got `{abbreviate_text(value)}`."
        )
    elif name == "maxTurns" and not value.isdecimal():
        yield Violation(
            span, f"`maxTurns` must be a non-negative integer; got `{abbreviate_text(value)}`."
        )
    elif name == "name" and not is_usable_name(value):
        yield Violation(
            span,
            f"`name` must not contain `<`, `>`, consecutive spaces or invisible characters; "
            f"got {value[:60]!r}.",
        )
    elif name == "model" and (alias := suggest_correction(value, MODEL_ALIASES)) not in (
        None,
        value.lower(),
    ):
        fix = context.build_exact_replacement_fix(span, value, str(alias))
        yield Violation(
            span, f"Unknown `model` alias `{value}`.{format_correction_hint(alias)}", fix=fix
        )
    elif name == "arguments":
        yield from _check_argument_names(context, entry)
    elif name == "paths" and {pattern[0] for pattern in context.document.get_list(name)} == {"!"}:
        yield Violation(
            span,
            "`paths` has only `!` exclusions, so it matches no file. "
            "Add an inclusion pattern such as `*` before the exclusions.",
        )
    elif name == "hooks":
        yield from check_hooks_field(context, entry)


def _check_argument_names(context: FileContext, entry: Entry) -> Iterator[Violation]:
    """Yield a violation for each invalid or duplicate name in the `arguments` field `entry`."""
    if isinstance(entry.value, dict) or ":" in str(entry.value):
        message = (
            "`arguments` must be a list of names, as in `arguments: [issue, branch]`; "
            f"got `{abbreviate_text(str(entry.value))}`."
        )
        yield Violation(context.get_value_span("arguments"), message)
        return
    seen_names = set()
    for name, span in context.iter_list_items("arguments"):
        if not re.fullmatch(ARGUMENT_NAME_PATTERN, name):
            yield Violation(
                span,
                f"`{abbreviate_text(name)}` in `arguments` is not a valid placeholder name. "
                "Use an identifier such as `issue_number`.",
            )
        elif name in seen_names:
            yield Violation(
                span,
                f"`arguments` lists `{name}` twice, so `${name}` is ambiguous. "
                "Rename or remove the duplicate.",
            )
        seen_names.add(name)


@define_rule(
    "unknown-tool",
    "warning",
    {FileFeature.FIELD_ALLOWED_TOOLS, FileFeature.FIELD_DISALLOWED_TOOLS, FileFeature.FIELD_TOOLS},
)
def find_unknown_tools(context: FileContext) -> Iterator[Violation]:
    """Report an entry in a tool list that is an unknown tool or an invalid permission rule.

    The entry grants or removes nothing. Any `mcp__` name is accepted. In a directory that is not
    installed, a list of another client's tool names has severity info.

        allowed-tools: Raed, Bash(git log *
    """
    for field in ("tools" if context.kind == "agent" else "allowed-tools", "disallowed-tools"):
        raw_rules = context.document.get_list(field)
        if (entry := context.document.get_entry(field)) and isinstance(entry.value, dict):
            message = f"`{field}` must be a list of tool names; got a map. List the tools."
            yield Violation(entry.key_span, message)
            continue
        severity: Severity | None = (
            "info"
            if context.skill.scope == "extra" and _has_non_claude_tool_names(raw_rules)
            else None
        )
        for raw_rule, span in context.iter_list_items(field):
            rule = parse_rule(raw_rule, "")
            if rule is None:
                message = (
                    f"`{abbreviate_text(raw_rule)}` in `{field}` is not a valid permission rule. "
                    f"Write `Tool` or `Tool(specifier)`."
                )
                yield Violation(span, message, "error" if "(" in raw_rule else severity)
            elif rule.tool not in _TOOL_NAMES_BY_LOWERCASE and not re.search(
                r"^mcp__|\*", rule.tool
            ):
                name = raw_rule[: len(rule.tool)]
                suggestion = suggest_correction(name, TOOL_DESCRIPTIONS) if len(name) > 2 else None
                name_span = (span[0], min(span[0] + len(name), span[1]))
                fix = (
                    context.build_exact_replacement_fix(name_span, name, suggestion)
                    if suggestion
                    else None
                )
                hint = format_correction_hint(suggestion) or " Correct or remove the entry."
                if not suggestion and re.fullmatch(r"[a-z][a-z0-9-]*", name):
                    hint = f" For a program, write `Bash({abbreviate_text(name)} *)`."
                yield Violation(
                    name_span,
                    f"Unknown tool `{abbreviate_text(name)}` in `{field}`.{hint}",
                    severity,
                    fix,
                )


@define_rule(
    "unmatchable-rule",
    "warning",
    {FileFeature.FIELD_ALLOWED_TOOLS, FileFeature.FIELD_DISALLOWED_TOOLS},
)
def find_unmatchable_rules(context: FileContext) -> Iterator[Violation]:
    """Report a `Bash` rule that has a colon where its command has a space.

    Only a final `:*` is a wildcard. Any other colon is literal, so the rule matches no command.

        allowed-tools: Bash(npx:kettle:*)
    """
    for field in ("allowed-tools", "disallowed-tools"):
        for raw_rule, span in context.iter_list_items(field):
            rule = parse_rule(raw_rule, "")
            if rule is None or rule.tool != "bash" or not rule.specifier:
                continue
            is_parameter = field == "disallowed-tools" and not rule.specifier.endswith(":*")
            if is_parameter or not re.match(_MISPLACED_COLON_PATTERN, rule.specifier):
                continue
            suggestion = ", ".join(
                f"Bash({_replace_misplaced_colons(part)})"
                for part in re.split(r"(?<=\*), *", rule.specifier)
            )
            message = (
                f"`{abbreviate_text(raw_rule)}` in `{field}` matches no command, because only a "
                f"final `:*` is a wildcard. Write `{abbreviate_text(suggestion, 120)}`."
            )
            is_single_rule = suggestion.count("Bash(") == 1
            fix = context.build_exact_replacement_fix(span, raw_rule, suggestion)
            yield Violation(span, message, fix=fix if is_single_rule else None)


def _replace_misplaced_colons(specifier: str) -> str:
    """Return `specifier` with spaces for the colons in its first word and before a final `*`."""
    program, separator, arguments = specifier.partition(" ")
    return re.sub(r":\*\Z", " *", program.replace(":", " ") + separator + arguments)


def _has_non_claude_tool_names(tools: tuple[str, ...]) -> bool:
    """Return whether `tools` use another client's naming, such as `read_file` or `web/fetch`."""
    matches = (re.fullmatch(r"(?!mcp_)[\w.-]+[_/][\w*-]+", tool) for tool in tools)
    return any(matches) and not any(map(get_canonical_tool_name, tools))


def get_canonical_tool_name(raw_rule: str) -> str | None:
    """Return the canonical name of the tool in `raw_rule`, or None if it is unknown."""
    return _TOOL_NAMES_BY_LOWERCASE.get(raw_rule.partition("(")[0].strip().lower())


@define_rule("nobody-can-invoke", "error", {FileFeature.FIELD_USER_INVOCABLE})
def find_uninvocable_skill(context: FileContext) -> Iterator[Violation]:
    """Report a skill that neither the user nor the model can invoke.

    The skill can never run. To disable a skill, use `skillsd disable`.

        disable-model-invocation: true
        user-invocable: false
    """
    metadata = context.document.metadata
    if not metadata.user_invocable and not metadata.model_invocable:
        span = context.get_value_span("user-invocable")
        message = (
            "`user-invocable: false` with `disable-model-invocation: true` prevents all "
            "invocation. Remove one of the two fields."
        )
        yield Violation(span, message, fix=build_replacement_fix(span, "true"))


@define_rule("agent-without-fork", "warning", {FileFeature.FIELD_AGENT})
def find_agent_without_fork(context: FileContext) -> Iterator[Violation]:
    """Report an `agent` field without `context: fork`.

    The skill runs in the main conversation, and the agent is never used.

        agent: Explore
    """
    document = context.document
    entry, context_value = document.get_entry("agent"), document.get_text("context").lower()
    if entry and entry.value and context.kind != "agent" and context_value in ("", "inline"):
        start = entry.key_span[0]
        can_add = not document.get_entry("context") and context.text[start - 1] == "\n"
        fix = Fix("Add `context: fork`", (Edit((start, start), "context: fork\n"),))
        message = (
            "`agent` has no effect without `context: fork`. Add `context: fork` or remove `agent`."
        )
        yield Violation(entry.key_span, message, fix=fix if can_add else None)


@define_rule("ignored-field", "warning", {FileFeature.FIELD_PATHS})
def find_ignored_fields(context: FileContext) -> Iterator[Violation]:
    """Report `paths` in a command file.

    Only a skill can be activated by a file. Move the command to `skills/NAME/SKILL.md`.
    """
    entry = context.document.get_entry("paths")
    if entry and entry.value and context.kind == "command":
        yield Violation(
            entry.key_span,
            "`paths` has no effect in a command file. "
            "Remove `paths`, or move the command to `skills/NAME/SKILL.md`.",
        )
