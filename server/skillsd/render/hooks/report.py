"""Reports the configured hooks that do not run, for `check` and `doctor`."""

from collections.abc import Iterator

from skillsd.catalog.catalog import Catalog
from skillsd.errors import Problem
from skillsd.render.hooks.sources import UNSUPPORTED_EVENT_REASON, load_configured_hooks
from skillsd.system.json_store import locate_problem
from skillsd.system.text import collapse_to_line


def list_broken_guards(catalog: Catalog) -> Iterator[Problem]:
    """Yield a problem for each guard whose definition or script is defective."""
    for hook in catalog.get_derived_value(load_configured_hooks):
        definition = hook.definition
        if not definition.is_guard or hook.disabled_reason:
            continue
        error = definition.error
        if defect := error.message if error else hook.find_script_defect():
            message = f"A {definition.event} hook cannot run, so guarded calls require approval"
            anchor = (error and error.text) or definition.command or definition.raw_event
            yield locate_problem(hook.path, anchor, f"{message}: {defect}.")


def summarize_skipped_hooks(catalog: Catalog) -> Iterator[str]:
    """Yield one sentence per reason for the hooks that do not run, unless a setting disables them.

    Guards are omitted, because each call that they match reports them.
    """
    names_by_reason: dict[str, dict[str, None]] = {}
    for hook in catalog.get_derived_value(load_configured_hooks):
        if hook.disabled_reason:
            reason = (
                hook.disabled_reason if hook.disabled_reason == UNSUPPORTED_EVENT_REASON else None
            )
        else:
            reason = None if hook.definition.is_guard else hook.unavailable_reason
        if reason:
            name = f"{hook.definition.raw_event} of {hook.owner}"
            names_by_reason.setdefault(reason, {})[name] = None
    for reason, names in names_by_reason.items():
        yield f"Hooks not run: {collapse_to_line(', '.join(names), 400)}; {reason}."


def list_inactive_hooks(catalog: Catalog) -> Iterator[str]:
    """Yield a sentence for each hook that policy, trust or its event keeps from running."""
    for hook in catalog.get_derived_value(load_configured_hooks):
        requires_approval = hook.definition.is_guard and not hook.disabled_reason
        if (sentence := hook.describe_inactivity()) and not (
            requires_approval and hook.definition.error
        ):
            yield f"{sentence} Guarded calls require approval." if requires_approval else sentence
