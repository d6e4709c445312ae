"""Rules that check that each command runs, and runs only where it is intended to."""

import re
from collections.abc import Iterator

from skillsd.format.body import Command, Placeholder
from skillsd.format.diagnostics import Edit, Fix, Violation, define_rule
from skillsd.format.findings import COMMAND_LIMIT
from skillsd.format.markdown import contains_offset
from skillsd.lint.file_context import FileContext, abbreviate_text
from skillsd.lint.prefilters import FileFeature
lazy from skillsd.lint.command_permissions import find_permission_blocker

_COMMAND_TEXT_PATTERN = r"[a-z][^`\n]{1,200}"
# The last two forms match only as the full value after a label, which is unlikely in prose.
_MALFORMED_COMMAND_PATTERN = (
    rf'!(?:(?<=[:=("*]!)`(?P<tight>{_COMMAND_TEXT_PATTERN})`'
    rf"|(?<=: !) `(?P<apart>{_COMMAND_TEXT_PATTERN})`(?=\n|\Z)"
    rf"|(?<=: `!)(?=[a-z]+ )(?P<swapped>{_COMMAND_TEXT_PATTERN})`(?=\n|\Z))"
)


@define_rule("uncovered-command", "warning", {FileFeature.COMMAND_MARKER})
def find_uncovered_commands(context: FileContext) -> Iterator[Violation]:
    """Report a command that is neither read-only nor covered by `allowed-tools`.

    skillsd asks for approval each time, and Claude Code aborts the skill. The rule ignores your
    settings, because other users do not have them.

        Pull request: !`gh pr view`
    """
    commands = context.document.body.commands[:COMMAND_LIMIT]
    tool_lists = [context.document.get_list(name) for name in ("allowed-tools", "disallowed-tools")]
    if "Bash" in tool_lists[0] and not tool_lists[1]:  # Only an argument can block it.
        commands = [command for command in commands if list_argument_placeholders(command)]
    if not commands or context.document.get_text("shell").lower() == "powershell":
        return
    for command in commands:
        if blocker := find_permission_blocker(command.parts, *tool_lists):
            message = f"`{abbreviate_text(command.source)}` is not pre-approved: {blocker.reason}."
            if blocker.suggested_grant:
                message += f" Add `{blocker.suggested_grant}` to `allowed-tools`."
            yield Violation(
                command.span, message, fix=_build_grant_fix(context, blocker.suggested_grant)
            )


def list_argument_placeholders(command: Command) -> list[Placeholder]:
    """Return the placeholders in `command` that are replaced by arguments, not variables."""
    return [part for part in command.parts if not isinstance(part, str) and part.kind != "variable"]


def _build_grant_fix(context: FileContext, grant: str) -> Fix | None:
    """Return a fix that adds `grant` to `allowed-tools`, or None if it cannot be inserted.

    The fix is never marked safe, because only the author may extend a skill's permissions.
    """
    document, text = context.document, context.text
    entry = document.get_entry("allowed-tools")
    if not grant:
        return None
    if document.frontmatter is None:
        offset, insertion = 0, f"---\nallowed-tools: {grant}\n---\n"
    elif entry is None:
        offset, insertion = document.frontmatter[1], f"allowed-tools: {grant}\n"
    else:
        start, offset = context.get_value_span("allowed-tools")
        if not entry.value or text[start] in "|>":
            return None
        if isinstance(entry.value, list) and text[start] != "[":
            item_prefix = re.match(r"[ \t]*-[ \t]+", text[text.rfind("\n", 0, offset) + 1 : offset])
            insertion = f"\n{item_prefix[0] if item_prefix else '  - '}{grant}"
        else:
            insertion = f", {grant}" if re.search(r"^\[|,", text[start:offset]) else f" {grant}"
            if text[start] in "[\"'":
                offset -= 1
    return Fix(f"Allow `{grant}`", (Edit((offset, offset), insertion),))


@define_rule("live-example", "warning", {FileFeature.COMMAND_MARKER})
def find_commands_in_fences(context: FileContext) -> Iterator[Violation]:
    """Report an inline command inside a fenced code block.

    The fence does not disable the command, which runs whenever the skill loads. If that is
    intended, open the fence with three backticks and `!`.

        ```text
        Now: !`date`
        ```
    """
    for command in context.document.body.commands:
        start = command.span[0]
        if not command.is_block and context.is_in_fence(start):
            message = (
                f"`{abbreviate_text(command.source)}` runs, although it is in a fenced code block."
            )
            fix = Fix("Escape the command", (Edit((start, start), "\\"),))
            yield Violation(
                command.span, f"{message} If it is an example, add `\\` before the `!`.", fix=fix
            )


@define_rule("inert-command", "warning", {FileFeature.COMMAND_MARKER})
def find_malformed_commands(context: FileContext) -> Iterator[Violation]:
    """Report malformed command syntax, which is rendered as text.

    The model receives the command instead of its output. The `!` must follow whitespace and
    directly precede a backtick, and a block must have a closing fence.

        Branch:!`git branch --show-current`
    """
    body = context.document.body
    for match in re.compile(_MALFORMED_COMMAND_PATTERN).finditer(
        context.text, context.document.body_start
    ):
        start, end = match.span()
        if match["swapped"]:
            start -= 1
        if not contains_offset(body.command_spans, start) and not context.is_in_code(start - 1):
            command = match["tight"] or match["apart"] or match["swapped"]
            replacement = f" !`{command}`" if match["tight"] else f"!`{command}`"
            message = (
                f"`{abbreviate_text(command)}` is not parsed as a command, so it does not run. "
                "Write `!` directly before the code span, after whitespace or at the line start."
            )
            yield Violation(
                (start, end),
                message,
                fix=Fix("Correct the command syntax", (Edit((start, end), replacement),)),
            )
    if "```!" not in context.text:
        return
    for fence in body.markup.fences:
        if context.text.startswith("```!", start := fence.span[0]):
            yield Violation(
                (start, start + 4),
                f"The command block on line {context.document.get_position(start).line + 1} has no "
                "closing fence, so it does not run. "
                "Add a line of three backticks after the last command.",
            )
