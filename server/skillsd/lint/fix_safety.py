"""Verifies that a fix leaves a file's behaviour unchanged, so that `check --fix` may apply it."""

import os
from collections.abc import Iterable

from skillsd.format.body import Command, Placeholder
from skillsd.format.diagnostics import Diagnostic, Fix
from skillsd.format.document import Document, parse_document
from skillsd.format.edits import apply_edits
from skillsd.format.fields import fold_key
from skillsd.format.findings import FILE_LIMIT
from skillsd.format.frontmatter import Entry
from skillsd.format.values import build_gitignore_lines, split_list
from skillsd.lint.file_context import FileContext
from skillsd.settings.permission_rules import parse_rule
from skillsd.system.files import read_bytes
from skillsd.system.walk import DirectoryWalk

_ENTRY_LIMIT = 2000


def verify_fixes(context: FileContext, diagnostics: list[Diagnostic]) -> list[Diagnostic]:
    """Return `diagnostics` with `is_safe` cleared on each fix that would change behaviour."""
    fixes_by_rule: dict[str, list[Fix]] = {}
    for diagnostic in diagnostics:
        if diagnostic.fix and diagnostic.fix.is_safe:
            fixes_by_rule.setdefault(diagnostic.rule, []).append(diagnostic.fix)
    unsafe_fixes = {
        fix
        for fixes in fixes_by_rule.values()
        # One parse usually verifies all the fixes of a rule.
        if not _can_apply_fixes_safely(context, fixes)
        for fix in fixes
        if len(fixes) == 1 or not _can_apply_fixes_safely(context, [fix])
    }
    return [
        diagnostic._replace(fix=fix._replace(is_safe=False))
        if (fix := diagnostic.fix) and fix in unsafe_fixes
        else diagnostic
        for diagnostic in diagnostics
    ]


def has_same_behaviour(context: FileContext, edited: Document) -> bool:
    """Return whether skillsd lists, permits and renders `edited` as it does `context`."""
    original = context.document
    if _normalize_frontmatter(original) != _normalize_frontmatter(edited):
        return False
    if original.body_text == edited.body_text:
        return True
    # An agent's body has no placeholders, so any edit changes its prompt.
    return context.kind != "agent" and (
        _normalize_body_parts(original.body.parts) == _normalize_body_parts(edited.body.parts)
    )


def _can_apply_fixes_safely(context: FileContext, fixes: list[Fix]) -> bool:
    """Return whether applying all of `fixes` together preserves the file's behaviour."""
    if not all(_is_rename_safe(context, fix.file_name) for fix in fixes if fix.file_name):
        return False
    edits = {edit for fix in fixes for edit in fix.edits}
    return has_same_behaviour(context, parse_document(apply_edits(context.text, edits)))


def _normalize_frontmatter(document: Document) -> object:
    """Return the metadata and entries of `document`, with keys and values in canonical form.

    Unknown keys are included, so a field that the runtime learns to read is already covered.
    """
    metadata = document.metadata
    entries = [(fold_key(entry.key), _normalize_entry_value(entry)) for entry in document.entries]
    paths = build_gitignore_lines(metadata.paths)
    return metadata._replace(warning_count=0, irregularities=(), paths=paths), entries


def _normalize_entry_value(entry: Entry) -> object:
    """Return the value of `entry` in canonical form, so that equivalent values compare equal."""
    value_type = entry.field.value_type if entry.field else None
    if value_type == "globs":
        return None  # The metadata contains the effective patterns.
    if value_type != "tools" or not entry.value:
        return entry.value
    items = entry.value if isinstance(entry.value, list) else [entry.value]
    return [
        (rule.tool, rule.specifier) if (rule := parse_rule(raw_text, "")) else raw_text
        for item in items
        for raw_text in split_list(str(item), on_spaces=True)
    ]


def _normalize_body_parts(parts: Iterable[str | Placeholder | Command]) -> list[object]:
    """Return `parts` without their spans."""
    normalized: list[object] = []
    for part in parts:
        if isinstance(part, Command):
            normalized.append((part.is_block, _normalize_body_parts(part.parts)))
        elif isinstance(part, Placeholder):
            # A placeholder with no value renders as written. CLAUDE_SKILL_DIR always has one.
            raw_text = "" if part.name == "CLAUDE_SKILL_DIR" else part.raw_text
            normalized.append((part.kind, part.position, part.name, raw_text))
        else:
            normalized.append(part)
    return normalized


def _is_rename_safe(context: FileContext, new_name: str) -> bool:
    """Return whether `new_name` is unused and no file of the skill refers to the current name."""
    directory, name = os.path.split(context.skill.path)
    walk = DirectoryWalk(directory, _ENTRY_LIMIT, prune=None)
    entries = list(walk.iter_entries())
    if walk.truncated:
        return False
    try:
        return new_name not in os.listdir(directory) and not any(
            name in os.readlink(entry.path)
            if entry.is_symlink()
            else entry.is_file() and name.encode() in read_bytes(entry.path, 4 * FILE_LIMIT)
            for entry in entries
        )
    except OSError:
        return False
