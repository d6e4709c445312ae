"""Rules for file encoding, frontmatter syntax and size limits."""

import json
import os
import re
from collections.abc import Iterator

from skillsd.format.diagnostics import Edit, Fix, Violation, define_rule
from skillsd.format.document import parse_document
from skillsd.format.findings import COMMAND_LIMIT, Span
from skillsd.format.frontmatter import Entry
from skillsd.format.metadata import MODEL_DESCRIPTION_LIMIT
from skillsd.format.names import SKILL_FILE_NAME
from skillsd.lint.file_context import FileContext
from skillsd.lint.prefilters import FileFeature

DESCRIPTION_LIMIT = 1024
_BODY_LINE_LIMIT = 500
_BODY_CHARACTER_LIMIT = 20_000
_CONTROL_FIELD_PATTERN = "disable-model-invocation|user-invocable|allowed-tools"
_INDENTED_FIELD_PATTERN = re.compile(rf"\n ++({_CONTROL_FIELD_PATTERN}):")
_FIELD_IN_BODY_PATTERN = re.compile(
    rf"(?:---\n(?:name:.*\n)?)?({_CONTROL_FIELD_PATTERN}|description|argument-hint):"
)


@define_rule(
    "unreadable-file", "error", {FileFeature.FINDING_NOT_UTF8, FileFeature.FINDING_UNREADABLE}
)
def report_unreadable_file(context: FileContext) -> Iterator[Violation]:
    """Report a file that cannot be opened or is not UTF-8.

    The skill does not load. Some Windows tools save text as UTF-16 or in a code page.
    """
    return context.iter_parser_violations("not-utf8", "unreadable")


@define_rule(
    "limit-exceeded", "error", {FileFeature.FINDING_LIMIT_EXCEEDED, FileFeature.COMMAND_MARKER}
)
def find_exceeded_limits(context: FileContext) -> Iterator[Violation]:
    """Report a file whose size, frontmatter, globs or commands exceed a limit.

    The skill is rejected, and the message names the limit. A bundled file that the safety rules
    could not read is a warning, or info if it is an image, a font or other media.
    """
    yield from context.iter_parser_violations("limit-exceeded")
    if not context.document.metadata.error:
        commands = context.document.body.markup.commands
        if len(commands) > COMMAND_LIMIT:
            yield Violation(
                commands[COMMAND_LIMIT].span,
                f"The body has {len(commands):,} commands, which exceeds the limit of "
                f"{COMMAND_LIMIT}. Move commands to a script.",
            )


@define_rule("link-as-text", "error", {FileFeature.FINDING_LINK_AS_TEXT})
def report_symlink_as_text(context: FileContext) -> Iterator[Violation]:
    """Report a file that contains only the path of another file.

    Git checks out a symbolic link in this form when `core.symlinks` is false.

        ../../../store/tea/SKILL.md
    """
    return context.iter_parser_violations("link-as-text")


@define_rule("unclosed-frontmatter", "error", {FileFeature.FINDING_UNCLOSED_FRONTMATTER})
def report_unclosed_frontmatter(context: FileContext) -> Iterator[Violation]:
    """Report frontmatter that has no closing `---`.

    No field is parsed, and the skill is hidden from the model.
    """
    span = context.document.frontmatter or (0, 0)
    fields_match = re.compile(r"(?:(?:[\w-]+:|[ \t]+\S|- ).*\n)+").match(context.text, span[0])
    fix = fields_match and Fix("Close the frontmatter", (Edit((fields_match.end(),) * 2, "---\n"),))
    return (
        violation._replace(fix=fix)
        for violation in context.iter_parser_violations("unclosed-frontmatter")
    )


@define_rule("misplaced-frontmatter", "error", {FileFeature.NO_FRONTMATTER})
def find_misplaced_frontmatter(context: FileContext) -> Iterator[Violation]:
    """Report fields that are near the start of the file but outside the frontmatter.

    Frontmatter must start the file and open with `---`. Otherwise its fields are body text.

        <!-- generated -->
        ---
        description: Brews tea
        ---
    """
    prefix_pattern = r"\s*+(?:<!--.*?-->\s*+|# [^\n]*+\s*+|`{3,}+[^\n]*+\s*+)?(?:[-—–]++[ \t]*+\n)?"
    fields_pattern = (
        r"((?:name|description|allowed-tools|argument-hint):)[^\n]*+\n(?:[^\n]++\n)*?---"
    )
    if match := re.match(prefix_pattern + fields_pattern, context.text[:4096], re.S):
        message = (
            f"`{match[1]}` is parsed as body text. "
            f"Start the file with `---`, directly above the fields."
        )
        yield Violation(match.span(1), message)


@define_rule("misplaced-field", "warning", {FileFeature.FRONTMATTER})
def find_misplaced_fields(context: FileContext) -> Iterator[Violation]:
    """Report a field that is indented under another field or directly follows the frontmatter.

    The field is parsed as body text or as part of the other field, and has no effect.

        description: >
          Deploys the site
          disable-model-invocation: true
    """
    document, text = context.document, context.text
    matches = [_FIELD_IN_BODY_PATTERN.match(text, document.body_start)]
    if not document.findings:
        matches += _INDENTED_FIELD_PATTERN.finditer(text, 0, document.body_start)
    for match in filter(None, matches):
        if not document.get_entry(match[1]):
            message = (
                f"`{match[1]}` is not a top-level frontmatter key, so it has no effect. "
                "Move it to the top level of the frontmatter."
            )
            yield Violation(match.span(1), message)


@define_rule("yaml-recovered", "warning", {FileFeature.FINDING_YAML_RECOVERED})
def report_recovered_yaml(context: FileContext) -> Iterator[Violation]:
    """Report frontmatter that is invalid YAML, whose keys were therefore parsed separately.

    Other clients skip the skill or drop all its fields. The fix quotes the value.

        description: Bake bread: knead, then proof
    """
    return _iter_violations_with_quote_fix(context, "yaml-recovered")


@define_rule("hash-in-text", "warning", {FileFeature.FINDING_HASH_IN_TEXT})
def report_unquoted_hashes(context: FileContext) -> Iterator[Violation]:
    """Report an unquoted value that contains a `#` after a space.

    skillsd keeps the text, but other clients drop the rest as a comment. The fix quotes the value.

        description: Post to the #kitchen channel at noon
    """
    return _iter_violations_with_quote_fix(context, "hash-in-text")


def _iter_violations_with_quote_fix(context: FileContext, kind: str) -> Iterator[Violation]:
    """Yield the parser's findings of `kind`, each with a fix that quotes its value if possible."""
    entries = {entry.value_span: entry for entry in context.document.entries}
    for violation in context.iter_parser_violations(kind):
        entry = entries.get(violation.span)
        yield violation._replace(fix=entry and _build_quote_fix(context.text, entry))


def _build_quote_fix(text: str, entry: Entry) -> Fix | None:
    """Return a fix that quotes `entry`, or None unless it then parses to the same value."""
    start, end = entry.value_span
    raw_text, value_type = text[start:end], entry.field.value_type if entry.field else "text"
    separators = " \t:" if raw_text[:1] == "\n" else " \t"
    if value_type in ("boolean", "map") or text[start - 1] not in separators:
        return None
    if raw_text[:1] == "\n" and isinstance(entry.value, list):
        items = re.compile(r"(?m)^[ \t]*+-[ \t]++([^\s\"'](?:.*\S)?)").finditer(text, start, end)
        edits = [_build_quote_edit(item.span(1), item[1]) for item in items]
    elif "\n" in raw_text and (value_type != "prose" or raw_text[:1] in "\n|>"):
        return None
    else:
        edits = [_build_quote_edit((start, end), entry.value)]
    fragments, offset = [text[entry.key_span[0] : start]], start
    for (edit_start, edit_end), replacement in edits:
        fragments += [text[offset:edit_start], replacement]
        offset = edit_end
    reparsed = parse_document(f"---\n{''.join(fragments)}{text[offset:end]}\n---\n")
    if reparsed.findings or [new_entry.value for new_entry in reparsed.entries] != [entry.value]:
        return None
    # A comment would be lost, and an unmatched quote or a second key may be a separate error.
    is_ambiguous = raw_text.count("#") != str(entry.value).count("#") or re.search(
        r"""\A"[^"]*\Z|\A'[^']*\Z|\A\[[^\]]*\Z|\n[^\S\n]*+[\w-]++:""", raw_text
    )
    return Fix("Quote the value", tuple(edits), is_safe=not is_ambiguous)


def _build_quote_edit(span: Span, value: object) -> Edit:
    return Edit(span, json.dumps(value, ensure_ascii=False))


@define_rule("missing-description", "warning", {FileFeature.NO_DESCRIPTION})
def report_missing_description(context: FileContext) -> Iterator[Violation]:
    """Report a file that has no `description`.

    The model selects a skill by its description, and the body's first line is a poor fallback. In a
    command file or a skill that only the user can invoke, the severity is info.
    """
    document = context.document
    if document.frontmatter and not document.body_start:
        return
    is_listed_for_model = context.kind != "command" and document.metadata.model_invocable
    message = (
        f"`description` is missing. "
        f"Add one that states what this {context.kind} does and when to use it."
    )
    yield Violation(
        context.get_value_span("description"), message, None if is_listed_for_model else "info"
    )


@define_rule("long-description", "warning", {FileFeature.LONG_FRONTMATTER})
def check_description_length(context: FileContext) -> Iterator[Violation]:
    """Report a `description` that exceeds 1,024 characters, or 1,536 with `when_to_use`.

    Some clients reject more than 1,024 characters, and the model's listing truncates at 1,536.
    """
    metadata = context.document.metadata
    if context.kind == "agent" or not context.document.get_text("description"):
        return
    length = len(metadata.description)
    if length > DESCRIPTION_LIMIT:
        message = (
            f"`description` has {length:,} characters, which exceeds the open spec's limit of "
            f"{DESCRIPTION_LIMIT:,}, so some clients reject the skill."
        )
        yield Violation(
            context.get_value_span("description"), f"{message} Move detail to the body."
        )
    elif length + len(" - ") + len(metadata.when_to_use) > MODEL_DESCRIPTION_LIMIT:
        message = (
            f"`description` ({length:,} characters) and `when_to_use` "
            f"({len(metadata.when_to_use):,}) together exceed the limit of "
            f"{MODEL_DESCRIPTION_LIMIT:,}, so the model receives them truncated. Shorten them."
        )
        yield Violation(context.get_value_span("when_to_use"), message)


@define_rule("missing-body", "warning", {FileFeature.NO_BODY})
def report_missing_body(context: FileContext) -> Iterator[Violation]:
    """Report a file whose body is empty.

    Loading the skill gives the model no instructions.
    """
    if not context.document.get_entry("hooks"):
        end = (context.document.frontmatter or (0, 0))[1]
        span = (end, min(end + 3, len(context.text)))
        yield Violation(
            span,
            f"The body of {context.kind} `{context.skill.name}` is empty. "
            "Write the instructions below the frontmatter.",
        )


@define_rule("long-body", "info", {FileFeature.SKILL_FILE})
def check_body_length(context: FileContext) -> Iterator[Violation]:
    """Report a body that exceeds 500 lines or about 5,000 tokens.

    The whole body is loaded each time, and Claude Code keeps only 5,000 tokens after compaction.
    """
    text, start = context.text, context.document.body_start
    line_count, character_count = text.count("\n", start), len(text) - start
    if line_count > _BODY_LINE_LIMIT or character_count > _BODY_CHARACTER_LIMIT:
        message = (
            f"The body has {line_count:,} lines and about {character_count // 4:,} tokens; the "
            f"recommended limits are {_BODY_LINE_LIMIT} lines and "
            f"{_BODY_CHARACTER_LIMIT // 4:,} tokens."
        )
        span = (start, start + len(context.get_line_context((start, start))[1]))
        yield Violation(span, f"{message} Move detail to bundled files and link to them.")


@define_rule("file-name", "warning", {FileFeature.NONSTANDARD_FILE_NAME})
def report_file_name_case(context: FileContext) -> Iterator[Violation]:
    """Report a file that is named `SKILL.md` in a different letter case.

    Other clients find it on macOS and Windows but not on Linux. The fix renames it.
    """
    name = os.path.basename(context.skill.path)
    fix = Fix("Rename the file to SKILL.md", is_safe=True, file_name=SKILL_FILE_NAME)
    yield Violation(
        context.first_line_span,
        f"Clients other than skillsd do not find `{name}` on a case-sensitive file system "
        "(Linux). Rename the file to SKILL.md.",
        fix=fix,
    )
