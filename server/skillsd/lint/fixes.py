"""Applies safe fixes to a file and preserves all of its other bytes."""

import os
from collections.abc import Iterable

from skillsd.format.diagnostics import Fix, LocatedDiagnostic
from skillsd.format.edits import apply_edits
from skillsd.format.findings import FILE_LIMIT
from skillsd.lint.config import SeverityPolicy
from skillsd.lint.runner import CheckResult
from skillsd.lint.skill_roots import SourceFile
from skillsd.system import directories
from skillsd.system.files import read_bytes, write_file_atomically
from skillsd.system.log import log_debug
lazy from skillsd.format.document import parse_document
lazy from skillsd.lint.engine import parse_file_context, run_file_rules
lazy from skillsd.lint.fix_safety import has_same_behaviour

# Overlapping fixes, such as quoting a value and correcting a tool name in it, need one pass each.
_MAX_PASSES = 10
_RENAME_RULE = "file-name"


def clear_disallowed_fixes(result: CheckResult, paths: Iterable[str]) -> CheckResult:
    """Return `result` with `fixable` cleared on each diagnostic that `--fix` must not apply.

    `--fix` does not rename the target of another skill's symbolic link, and writes a file that is
    not installed only if its real path is under the directories of the requested `paths`.
    """
    fixable_paths = {diagnostic.path for diagnostic in result.diagnostics if diagnostic.fixable}
    if not fixable_paths:
        return result
    sources = {
        source.skill.path: source for source in result.sources if source.skill.path in fixable_paths
    }
    requested_directories = {
        os.path.realpath(path if os.path.isdir(path) else os.path.dirname(path)) for path in paths
    }

    def can_apply_fix(diagnostic: LocatedDiagnostic) -> bool:
        source = sources[diagnostic.path]
        if diagnostic.rule == _RENAME_RULE and _is_symlink_target(source):
            return False
        # A symbolic link in a directory that is not installed must not redirect a write out of it.
        return source.workspace_context.is_installed or not requested_directories.isdisjoint(
            directories.iter_ancestors(source.skill.real_path)
        )

    diagnostics = [
        diagnostic._replace(fixable=False)
        if diagnostic.fixable and not can_apply_fix(diagnostic)
        else diagnostic
        for diagnostic in result.diagnostics
    ]
    return result._replace(diagnostics=diagnostics)


def _is_symlink_target(source: SourceFile) -> bool:
    """Return whether another skill's file is a symbolic link to the file of `source`."""
    skill, _, context = source
    return any(
        other.real_path == skill.real_path
        and other.path != skill.path
        and os.path.islink(other.path)
        for catalog in {context.catalog, (context.parent_context or context).catalog}
        for scan in catalog.scans
        for other in scan.skills
    )


def fix_file(source: SourceFile, policy: SeverityPolicy) -> int:
    """Apply the safe fixes of the rules that `policy` enables to `source`; return their count."""
    skill, kind, _ = source
    original_data = read_bytes(skill.real_path, FILE_LIMIT)
    data, fix_count, new_name = original_data, 0, ""
    for _pass in range(_MAX_PASSES):
        context = parse_file_context(data, skill, kind)
        diagnostics = run_file_rules(context)[0]
        enabled_fixes = (
            diagnostic.fix
            for diagnostic in diagnostics
            if policy.resolve_severity(diagnostic.rule, diagnostic.severity)
        )
        fixes = [fix for fix in enabled_fixes if fix and fix.is_safe]
        new_name = next((fix.file_name for fix in fixes if fix.file_name), "")
        selected_fixes = _select_disjoint_fixes(fix for fix in fixes if fix.edits)
        if not selected_fixes:
            break
        edited_text = apply_edits(
            data.decode(), [edit for fix in selected_fixes for edit in fix.edits]
        )
        # Fixes of different rules were verified separately, not in combination.
        if not has_same_behaviour(context, parse_document(edited_text)):
            break
        data = edited_text.encode()
        fix_count += len(selected_fixes)
    if data != original_data:
        write_file_atomically(skill.real_path, data)
    if new_name and not _is_symlink_target(source):
        os.rename(skill.path, os.path.join(skill.directory, new_name))
        fix_count += 1
    log_debug("check.fixed", path=skill.path, fix_count=fix_count)
    return fix_count


def _select_disjoint_fixes(fixes: Iterable[Fix]) -> list[Fix]:
    """Return the first of each group of overlapping or adjacent `fixes`.

    The others are applied in a later pass.
    """
    selected_fixes, end = [], -1
    for fix in sorted(fixes, key=lambda fix: fix.edits[0].span):
        if fix.edits[0].span[0] > end:
            selected_fixes.append(fix)
            end = fix.edits[-1].span[1]
    return selected_fixes
