"""Runs the rules that check a file's summary against its workspace.

This is separate from `engine` because a fully cached `check` runs only these rules, and must not
import the file rules and the scanner.
"""

from skillsd.catalog.skill import Skill
from skillsd.format.diagnostics import Diagnostic, LintRule
from skillsd.lint.file_summary import FileSummary, is_diagnostic_suppressed
from skillsd.lint.prefilters import ReferenceKind
from skillsd.lint.rules import references, workspace
from skillsd.lint.rules.references import Reference
from skillsd.lint.workspace_context import WorkspaceContext

_RULES: list[LintRule[Reference, set[ReferenceKind]]] = [
    rule
    for module in (references, workspace)
    for rule in vars(module).values()
    if isinstance(rule, LintRule)
]
_RULES_BY_REFERENCE_KIND: dict[str, list[LintRule[Reference, set[ReferenceKind]]]] = {
    kind: [rule for rule in _RULES if kind in rule.prefilter] for kind in ReferenceKind
}


def run_workspace_rules(
    summary: FileSummary, skill: Skill, workspace_context: WorkspaceContext
) -> list[Diagnostic]:
    """Return the unsuppressed diagnostics of the workspace rules for the `summary` of `skill`."""
    file_references = summary.references
    diagnostics: list[Diagnostic] = []
    if skill.path in workspace_context.flagged_paths:
        file_references = [
            *file_references,
            (ReferenceKind.NAME, "", *summary.name_span),
            (ReferenceKind.DESCRIPTION, "", *summary.description_span),
        ]
    skills_by_name = workspace_context.catalog.skills
    for kind, value, start, end in file_references:
        if value in skills_by_name and kind.endswith("skill"):  # the most common reference
            continue
        for rule in _RULES_BY_REFERENCE_KIND[kind]:
            diagnostics += map(
                rule.create_diagnostic,
                rule.find_violations(
                    Reference(kind, value, (start, end), skill, workspace_context)
                ),
            )
    if len(diagnostics) > 1:
        diagnostics = _drop_repeated_attachments(diagnostics)
    if summary.suppressions:
        return [
            diagnostic
            for diagnostic in diagnostics
            if not is_diagnostic_suppressed(diagnostic, summary.suppressions)
        ]
    return diagnostics


def _drop_repeated_attachments(diagnostics: list[Diagnostic]) -> list[Diagnostic]:
    """Omit each `missing-attachment` whose path a rule for bundled files already reports."""
    rule_name = references.find_missing_attachment.name
    reported_spans = {diagnostic.span for diagnostic in diagnostics if diagnostic.rule != rule_name}
    return [
        diagnostic
        for diagnostic in diagnostics
        if diagnostic.rule != rule_name or diagnostic.span not in reported_spans
    ]
