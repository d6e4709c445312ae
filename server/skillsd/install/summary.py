"""Human-readable summaries of install results."""

from collections.abc import Iterable, Iterator, Mapping

from skillsd.format.diagnostics import LocatedDiagnostic
from skillsd.install.lockfile import LockEntry
from skillsd.install.result import InstallResult
from skillsd.system.text import collapse_to_line, escape_control_characters
lazy from skillsd.bundle.audit import BundleChanges
lazy from skillsd.bundle.capabilities import Capabilities

_CAPABILITY_LABELS = ("grant", "hook", "command", "script", "binary")
_MAX_LISTED_FILES = 20
_MAX_PLUGIN_FINDINGS = 10


def format_install_result(result: InstallResult) -> str:
    verb = "Downgraded" if result.is_downgrade else result.status.capitalize()
    return _format_result(result, verb)


def format_proposed_update(result: InstallResult) -> str:
    """Describe the change in `result` as a proposal that the user has not yet accepted."""
    verb = {"restored": "Restore", "installed": "Install"}.get(result.status, "Update")
    return _format_result(result, "Downgrade" if result.is_downgrade else verb)


def _format_result(result: InstallResult, verb: str) -> str:
    return escape_control_characters(
        "\n  ".join([_format_headline(result, verb), *_iter_detail_lines(result)])
    )


def _format_headline(result: InstallResult, verb: str) -> str:
    if (target := result.target) and result.status in ("unlisted", "removed-upstream"):
        location = "the lock file" if result.status == "unlisted" else "its source"
        command = target.format_remove_command(result.name)
        return f"{result.name} is no longer in {location}. Delete it with `{command}`."
    if target and result.status == "available" and result.entry:
        command = target.format_command("install", result.entry.source)
        return f"{result.name} is new in its source. Install it with: {command}"
    if result.status == "moved" and result.entry and result.previous_entry:
        return (
            f"{result.name} has moved from {result.previous_entry.source} to {result.entry.source}"
        )
    line, entry = f"{verb} {'plugin ' if result.is_plugin else ''}{result.name}", result.entry
    if entry is None or result.status == "removed":
        return line
    revision, previous_revision = (
        _format_revision(entry),
        _format_revision(result.previous_entry or entry),
    )
    if previous_revision and revision and previous_revision != revision:
        revision = f"{previous_revision} -> {revision}"
    return f"{line} from {entry.source}{f' ({revision})' if revision else ''}"


def _format_revision(entry: LockEntry) -> str:
    return entry.version or (entry.commit or "")[:12]


def _iter_detail_lines(result: InstallResult) -> Iterator[str]:
    staged_skill = result.staged_skill
    if result.notice:
        yield result.notice
    if (
        staged_skill is None
        or result.status == "unchanged"
        or (result.status == "moved" and not result.changes)
    ):
        return
    if staged_skill.is_sibling:
        yield "Another skill links to this one."
    if result.changes:
        yield from _iter_change_lines(result.changes)
    elif any(staged_skill.audit.capabilities):
        yield from _iter_capability_lines("", staged_skill.audit.capabilities)
    else:
        noun = "plugin" if result.is_plugin else "skill"
        yield f"The {noun} runs no commands and grants no permissions."
    yield from map(collapse_to_line, staged_skill.notes)
    if result.merged_skill:
        yield from _iter_limited_lines("local edit merged", result.merged_skill.edited_paths)
    dependencies = staged_skill.dependencies
    yield from _iter_limited_lines("shared", map(collapse_to_line, dependencies.shared_files))
    yield from _iter_limited_lines(
        "missing",
        (f"{collapse_to_line(path)} ({why})" for path, why in dependencies.missing_files.items()),
    )
    yield from _iter_limited_lines("kept", map(collapse_to_line, result.user_paths))
    findings, omitted_count = staged_skill.audit.findings, 0
    if result.is_plugin:
        # A plugin's tests and documents can have enough findings to scroll its hooks out of view.
        other_findings = [finding for finding in findings if finding.severity != "error"]
        other_findings.sort(key=lambda finding: finding.severity != "warning")
        omitted_count = len(other_findings[_MAX_PLUGIN_FINDINGS:])
        findings = staged_skill.audit.blocking_findings + other_findings[:_MAX_PLUGIN_FINDINGS]
    yield from iter_notice_lines(findings, staged_skill.excluded_files)
    if omitted_count:
        yield f"and {omitted_count} more findings that do not block, which --json lists"


def _iter_capability_lines(prefix: str, capabilities: Capabilities) -> Iterator[str]:
    for label, items in zip(_CAPABILITY_LABELS[:3], capabilities, strict=False):
        # Never truncated: the end of a command matters as much as its start.
        yield from (f"{prefix}{label}: " + item.replace("\n", "\n    | ") for item in items)
    for label, paths in zip(_CAPABILITY_LABELS[3:], capabilities[3:], strict=True):
        yield from _iter_limited_lines(f"{prefix}{label}", paths)


def _iter_change_lines(changes: BundleChanges) -> Iterator[str]:
    yield from _iter_capability_lines("new ", changes.gained)
    if changes.opened_to_model:
        yield "new: the model may now invoke the skill"
    yield from _iter_capability_lines("dropped ", changes.lost._replace(scripts=(), binaries=()))
    yield from _iter_limited_lines("added", changes.added)
    yield from _iter_limited_lines("changed", changes.changed)
    yield from _iter_limited_lines("removed", changes.removed)


def _iter_limited_lines(label: str, items: Iterable[str]) -> Iterator[str]:
    """Yield a line with `label` for each of `items`, up to a limit, then the remaining count."""
    all_items = list(items)
    yield from (f"{label}: {item}" for item in all_items[:_MAX_LISTED_FILES])
    if len(all_items) > _MAX_LISTED_FILES:
        yield f"{label}: and {len(all_items) - _MAX_LISTED_FILES} more, which --json lists"


def iter_notice_lines(
    findings: Iterable[LocatedDiagnostic], excluded_files: Mapping[str, str]
) -> Iterator[str]:
    """Yield a display line for each of `findings` and `excluded_files`."""
    for finding in findings:
        excerpt = collapse_to_line(finding.excerpt, 100)
        location = f"{finding.path}:{finding.line}"
        yield f"{finding.severity}: {location}: {finding.message} [{finding.rule}] {excerpt}"
    yield from _iter_limited_lines(
        "omitted",
        (f"{collapse_to_line(path)} ({reason})" for path, reason in excluded_files.items()),
    )
