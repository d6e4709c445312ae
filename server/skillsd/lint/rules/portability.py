"""Rules for skills that rely on behaviour that skillsd has and Claude Code lacks."""

import os
import re
from collections.abc import Iterator

from skillsd.format.arguments import HINT_WORD_PATTERN
from skillsd.format.body import LiteralDollar
from skillsd.format.diagnostics import Edit, Fix, Violation, define_rule
from skillsd.format.fields import fold_key
from skillsd.format.findings import COMMAND_LIMIT
from skillsd.lint.file_context import FileContext, abbreviate_text, build_replacement_fix
from skillsd.lint.known_names import FIELDS_BY_FILE_KIND, TOOL_FIELDS
from skillsd.lint.prefilters import FileFeature
from skillsd.lint.rules.commands import list_argument_placeholders
from skillsd.lint.rules.fields import get_canonical_tool_name
lazy from skillsd.lint.command_permissions import find_claude_code_refusal, find_permission_blocker

# Claude Code keeps a `$N` that precedes a word character, decimals or a thousands group.
_LITERAL_DOLLAR_SUFFIX_PATTERN = r"(?a)\w|\.\d|,\d{3}(?!\d)"
# It also keeps the field of an awk program that only prints that field.
_AWK_PRINT_PREFIX_PATTERN = r"awk(?: -F ?\S+)? '\{print \Z"


@define_rule("crlf-line-ends", "warning", {FileFeature.CRLF})
def report_crlf_line_endings(context: FileContext) -> Iterator[Violation]:
    """Report a file that has CRLF line endings.

    Claude Code keeps the carriage returns, in the text and in commands.
    """
    yield Violation(
        context.first_line_span,
        "The file has CRLF line endings, and Claude Code keeps the carriage returns. "
        "Save the file with LF line endings.",
    )


@define_rule("loose-delimiter", "error", {FileFeature.NONSTANDARD_DELIMITER})
def find_nonstandard_delimiters(context: FileContext) -> Iterator[Violation]:
    """Report blank lines before the frontmatter, or a value that contains `---`.

    Claude Code requires `---` on the first line, and ends the frontmatter at the next `---` in any
    position.
    """
    start, end = context.document.frontmatter or (0, 0)
    if opening_offset := context.text.find("---"):
        is_at_line_start = context.text[opening_offset - 1] == "\n"
        fix = (
            Fix("Remove the blank lines", (Edit((0, opening_offset), ""),), is_safe=True)
            if is_at_line_start
            else None
        )
        message = (
            "Claude Code ignores the frontmatter unless `---` is at offset 0; got offset "
            f"{opening_offset}. Remove the whitespace before `---`."
        )
        yield Violation((opening_offset, opening_offset + 3), message, fix=fix)
    if (inner_offset := context.text.find("---", start, end)) >= 0:
        yield Violation(
            (inner_offset, inner_offset + 3),
            f"Frontmatter line {context.document.get_position(inner_offset).line + 1} contains "
            "`---`, which Claude Code parses as the closing delimiter. Remove `---` from the line.",
        )


@define_rule(
    "loose-spelling",
    "error",
    {
        FileFeature.NONSTANDARD_KEY,
        FileFeature.FIELD_ALLOWED_TOOLS,
        FileFeature.FIELD_DISALLOWED_TOOLS,
        FileFeature.FIELD_TOOLS,
    },
)
def find_nonstandard_spellings(context: FileContext) -> Iterator[Violation]:
    """Report a key or a tool name that is not in its canonical spelling.

    skillsd accepts any letter case, `_` for `-`, and `invokable`. Claude Code ignores those
    spellings.

        user-invokable: false
    """
    document, fields = context.document, FIELDS_BY_FILE_KIND[context.kind]
    for entry in document.entries:
        field = fields.get(fold_key(entry.key))
        if field and field.name != entry.key and document.get_entry(entry.key) is entry:
            message = f"Claude Code ignores the key `{entry.key}`. Rename it to `{field.name}`."
            is_only_spelling = all(other.key != field.name for other in document.entries)
            fix = context.build_exact_replacement_fix(
                entry.key_span, entry.key, field.name, is_safe=is_only_spelling
            )
            yield Violation(entry.key_span, message, fix=fix)
    for raw_text, (start, end) in (
        item for name in TOOL_FIELDS for item in context.iter_list_items(name)
    ):
        if (tool := get_canonical_tool_name(raw_text)) and not raw_text.startswith(tool):
            span = (start, min(start + len(tool), end))
            fix = context.build_exact_replacement_fix(
                span, raw_text[: len(tool)], tool, is_safe=True
            )
            yield Violation(
                span,
                f"Claude Code does not recognize the tool `{raw_text[: len(tool)]}`. "
                f"Use the canonical name `{tool}`.",
                fix=fix,
            )


@define_rule("unportable-location", "error", {FileFeature.SKILL_FILE})
def find_unportable_location(context: FileContext) -> Iterator[Violation]:
    """Report a skill in a grouping directory or in `.agents/skills`.

    Claude Code searches only the direct children of `.claude/skills` and of a plugin's skill
    directories.
    """
    location, path = context.skill.location, context.skill.path
    if location.scope == "extra":
        return
    if path.count(os.sep, len(location.path)) > 2:
        message = (
            f"Skill `{context.skill.name}` is in a grouping directory, which Claude Code and most "
            "other clients do not search."
        )
        yield Violation(
            context.first_line_span, f"{message} Move the skill directly into the skills directory."
        )
    elif location.path.endswith(f"{os.sep}.agents{os.sep}skills"):
        yield Violation(
            context.first_line_span,
            f"Skill `{context.skill.name}` is in .agents/skills, which Claude Code does not "
            "search. Move the skill to .claude/skills.",
        )


@define_rule("unportable-paths", "error", {FileFeature.FIELD_PATHS})
def find_unportable_paths(context: FileContext) -> Iterator[Violation]:
    """Report a `paths` value that works in skillsd but not in Claude Code.

    Claude Code does not strip a leading `./`, reads `[id]` as a character class, matches a nested
    skill's patterns from the project root, and also hides the skill from the user until a file
    matches.

        paths: ./app/[id]/page.tsx
    """
    metadata, package = context.document.metadata, context.skill.location.package
    if not metadata.paths or context.kind != "skill":
        return
    for pattern, span in context.iter_list_items("paths"):
        if pattern.startswith("./"):
            can_strip_prefix = context.text[span[0] - 1] in "\"'" or pattern[2:3].isalnum()
            fix = (
                context.build_exact_replacement_fix(span, pattern, pattern[2:], is_safe=True)
                if can_strip_prefix
                else None
            )
            yield Violation(
                span,
                f"The `paths` pattern `{abbreviate_text(pattern)}` matches no file in Claude Code. "
                "Remove the leading `./`.",
                fix=fix,
            )
        elif re.search(r"(?:^|/)\[[\w.]{2,}\](?:/|$)", pattern):
            yield Violation(
                span,
                "Claude Code parses the brackets in the `paths` pattern "
                f"`{abbreviate_text(pattern)}` as a character class. Escape them with `\\`.",
            )
        elif package and _is_relative_to_package(pattern, os.path.basename(package)):
            yield Violation(
                span,
                f"Claude Code matches the `paths` pattern `{abbreviate_text(pattern)}` from the "
                "project root, not from the package. Prefix it with the package path.",
            )
    if not metadata.model_invocable:
        message = (
            f"Claude Code also hides skill `{context.skill.name}` from the user until a file "
            "matches `paths`. Remove `paths` to keep the skill available."
        )
        yield Violation(context.get_value_span("paths"), message, "warning")


def _is_relative_to_package(pattern: str, package_name: str) -> bool:
    """Return whether `pattern` is anchored and does not include `package_name`."""
    is_anchored = "/" in pattern.removesuffix("/**") and not pattern.startswith("**")
    return is_anchored and f"{package_name}/" not in pattern


def _is_claude_code_placeholder(context: FileContext, literal: LiteralDollar) -> bool:
    """Return whether Claude Code 2.1.361 substitutes an argument for `literal`."""
    before, after = context.get_line_context(literal.span)
    if literal.reason == "escaped" or literal.span[1] - literal.span[0] > 2:
        return False
    if re.search(r"(?a)\b[A-Z]{1,2}\Z", before[-3:]) or re.match(
        _LITERAL_DOLLAR_SUFFIX_PATTERN, after
    ):
        return False
    return not (after.startswith("}'") and re.search(_AWK_PRINT_PREFIX_PATTERN, before))


@define_rule("unportable-dollar", "error", {FileFeature.DOLLAR_SIGN, FileFeature.FIELD_HOOKS})
def find_unportable_placeholders(context: FileContext) -> Iterator[Violation]:
    """Report a `$` expression that Claude Code substitutes differently.

    When there are arguments, it replaces `$N` in a skill that declares none and in most awk
    programs, and `$ARGUMENTS` inside a longer word. It does not support `$<CLAUDE_SKILL_DIR>`, or
    `${CLAUDE_SKILL_DIR}` in hooks.

        The fee is $5.
    """
    document, text = context.document, context.text
    if context.kind == "agent":
        return
    # Report a price list once, with a fix that escapes every price.
    literal_spans = [
        literal.span
        for literal in sorted(document.body.literals, key=lambda literal: literal.span)
        if _is_claude_code_placeholder(context, literal)
    ]
    if literal_spans:
        raw_text = text[literal_spans[0][0] : literal_spans[0][1]]
        count_suffix = f" (1 of {len(literal_spans)} literals)" if len(literal_spans) > 1 else ""
        message = (
            f"Claude Code replaces the literal `{raw_text}`{count_suffix} with an argument. "
            f"Escape it as `\\{raw_text}`."
        )
        edits = tuple(Edit((start, start), "\\") for start, _ in literal_spans)
        yield Violation(literal_spans[0], message, "warning", Fix("Escape each of them", edits))
    for match in re.finditer(r"\$(?:<CLAUDE_SKILL_DIR>|ARGUMENTS\w+)", text, re.A):
        if match[0][1] == "<":
            fix = build_replacement_fix(
                match.span(), "${CLAUDE_SKILL_DIR}", is_safe=match.start() >= document.body_start
            )
            yield Violation(
                match.span(),
                "Claude Code does not replace `$<CLAUDE_SKILL_DIR>`. Write `${CLAUDE_SKILL_DIR}`.",
                fix=fix,
            )
        elif text[match.start() - 1] != "\\":
            yield Violation(
                match.span(),
                f"Claude Code replaces the `$ARGUMENTS` in `{match[0][:40]}`. Rename the variable.",
            )
    hooks = document.get_entry("hooks")
    if hooks and "${CLAUDE_SKILL_DIR}" in str(hooks.value):
        span = context.find_span_in_value("hooks", "${CLAUDE_SKILL_DIR}")
        yield Violation(
            span,
            "Claude Code expands `${CLAUDE_SKILL_DIR}` to an empty string in `hooks`. "
            "Use `${CLAUDE_PROJECT_DIR}` or `${CLAUDE_PLUGIN_ROOT}`.",
        )


@define_rule("leftover-arguments", "warning", {FileFeature.DOLLAR_SIGN})
def find_unconsumed_arguments(context: FileContext) -> Iterator[Violation]:
    """Report a skill that uses only some of its declared arguments.

    skillsd appends the whole input, so no argument is lost. Claude Code drops the unused ones.

        argument-hint: <from> <to>
        ---
        Leave $0.
    """
    metadata, placeholders = context.document.metadata, context.document.body.placeholders
    used_indexes = {
        placeholder.position
        for placeholder in placeholders
        if placeholder.kind in ("index", "named")
    }
    if used_indexes and all(placeholder.kind != "all" for placeholder in placeholders):
        hint_count = len(HINT_WORD_PATTERN.findall(metadata.argument_hint))
        unused_indexes = [
            index
            for index in range(len(metadata.arguments) or hint_count)
            if index not in used_indexes
        ]
        if unused_indexes:
            span = context.get_value_span("arguments" if metadata.arguments else "argument-hint")
            yield Violation(
                span,
                f"The body never uses `${unused_indexes[0]}`, so Claude Code drops that argument. "
                f"Use `${unused_indexes[0]}` or `$ARGUMENTS` in the body.",
            )


@define_rule("unportable-command", "warning", {FileFeature.COMMAND_MARKER})
def find_unportable_commands(context: FileContext) -> Iterator[Violation]:
    """Report a command that contains an argument, is in a code span, or requires PowerShell.

    skillsd passes arguments as data; Claude Code inserts them as shell source, so a quote in one
    breaks the command. Claude Code also runs a command in a code span. skillsd runs only bash.

        !`git show "$ARGUMENTS"`
    """
    body = context.document.body
    for command in body.commands:
        if placeholders := list_argument_placeholders(command):
            placeholder = placeholders[0]
            message = (
                f"Claude Code inserts `{placeholder.raw_text}` into the command as shell source. "
                "Move the placeholder out of the command."
            )
            yield Violation(placeholder.span, message)
    for span in body.quoted_commands:
        yield Violation(
            span,
            f"Claude Code runs `{abbreviate_text(context.text[span[0] + 2 : span[1] - 1])}`, "
            "although it is in a code span. Remove the `!` from the example.",
        )
    if body.commands and context.document.get_text("shell").lower() == "powershell":
        message = (
            "`shell` is `powershell`, but skillsd runs only bash and rejects this skill's "
            "commands. Rewrite them for bash."
        )
        yield Violation(context.get_value_span("shell"), message, "info")


@define_rule("unportable-read-only", "error", {FileFeature.COMMAND_MARKER})
def find_unportable_read_only_commands(context: FileContext) -> Iterator[Violation]:
    """Report a command that is read-only in skillsd, but needs `allowed-tools` in Claude Code.

    Claude Code aborts the skill. It does not publish all the forms that it refuses, so the rule
    reports only known ones, such as an unquoted glob for `find`, `git`, `rg` or `sort`.

        !`git remote get-url origin`
    """
    document = context.document
    allowed, disallowed = map(document.get_list, ("allowed-tools", "disallowed-tools"))
    if "Bash" in allowed or document.get_text("shell").lower() == "powershell":
        return
    for command in document.body.commands[:COMMAND_LIMIT]:
        if find_permission_blocker(command.parts, allowed, disallowed):  # `uncovered-command`
            continue
        if cause := find_claude_code_refusal(command, allowed):
            message = (
                f"Claude Code does not count `{abbreviate_text(command.source)}` as read-only, "
                f"because of {cause}. Add the command to `allowed-tools`."
            )
            yield Violation(command.span, message)
