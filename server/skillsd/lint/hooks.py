"""Converts the hooks parser's errors into violations of the `bad-value` rule."""

from collections.abc import Iterable, Iterator

from skillsd.format.diagnostics import Violation
from skillsd.format.frontmatter import Entry
from skillsd.format.hooks import HOOK_EVENTS, HOOK_TYPES, HOOKS_SYNTAX, HookDefinition, parse_hooks
from skillsd.lint.file_context import FileContext, abbreviate_text, format_correction_hint
from skillsd.lint.known_names import TOOL_DESCRIPTIONS
from skillsd.spelling import suggest_correction


def check_hooks_field(context: FileContext, entry: Entry) -> Iterator[Violation]:
    """Yield each distinct violation in `entry`, the file's `hooks` field."""
    if not isinstance(entry.value, dict):
        yield Violation(
            context.get_value_span("hooks"),
            f"`hooks` must be a map of the form {HOOKS_SYNTAX}; "
            f"got a {'list' if isinstance(entry.value, list) else 'string'}.",
        )
        return
    violations = (
        violation for hook in parse_hooks(entry.value) for violation in _check_hook(context, hook)
    )
    yield from dict.fromkeys(violations)


def _check_hook(context: FileContext, hook: HookDefinition) -> Iterator[Violation]:
    """Yield the violations in the event, structure, matcher and type of `hook`."""
    event_span, error = context.find_span_in_value("hooks", hook.raw_event), hook.error
    if hook.raw_event not in HOOK_EVENTS:
        unknown_event = Violation(
            event_span,
            f"`{abbreviate_text(hook.raw_event)}` in `hooks` is not a hook event. "
            "Use an event such as `PreToolUse`, or remove the key.",
            "warning",
        )
        yield next(
            _check_spelling(context, hook.raw_event, HOOK_EVENTS, "hook event"), unknown_event
        )
        return
    if not hook.has_standard_structure and not hook.command:
        yield Violation(
            event_span,
            f"The `{hook.raw_event}` hooks have an invalid structure and never run. "
            f"Use the form {HOOKS_SYNTAX}.",
        )
        return
    if not hook.has_standard_structure:
        yield Violation(
            event_span,
            f"Claude Code runs `{hook.raw_event}` hooks only in the form {HOOKS_SYNTAX}.",
            "warning",
        )
    if "ToolUse" in hook.event:
        for tool in hook.matcher_names or ():
            yield from _check_spelling(context, tool, TOOL_DESCRIPTIONS, "tool")
    # A valid hook of an unsupported type matters only if it is a guard: its calls need approval.
    if error is None or (error.is_unsupported and not hook.is_guard):
        return
    effect = ", so the calls that it guards require approval" if hook.is_guard else ""
    message = (
        f"skillsd cannot run the `{hook.event}` hook{effect}: "
        f"{abbreviate_text(error.message, 200)}."
    )
    span = context.find_span_in_value("hooks", error.text) if error.text else event_span
    violation = Violation(span, message, "warning" if error.is_unsupported else None)
    yield next(_check_spelling(context, error.text, HOOK_TYPES, "hook type"), violation)


def _check_spelling(
    context: FileContext, name: str, choices: Iterable[str], category: str
) -> Iterator[Violation]:
    """Yield a violation if `name` is a typo of one of `choices`."""
    if (correction := suggest_correction(name, choices)) and correction != name:
        span = context.find_span_in_value("hooks", name)
        # skillsd ignores case in these names, but Claude Code does not.
        yield Violation(
            span,
            f"`{abbreviate_text(name)}` in `hooks` is not a {category}."
            f"{format_correction_hint(correction)}",
            "warning" if correction.lower() == name.lower() else None,
            context.build_exact_replacement_fix(span, name, correction),
        )
