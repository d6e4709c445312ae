"""Runs the rules that need only a file's text, and summarizes the file for workspace rules."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from types import ModuleType
from typing import Any
lazy from inspect import getdoc

from skillsd.catalog.skill import Skill
from skillsd.format.diagnostics import Diagnostic, LintRule, Violation, define_rule
from skillsd.format.document import parse_document, parse_document_bytes
from skillsd.format.names import SKILL_FILE_NAME
from skillsd.lint import suppression
from skillsd.lint.file_context import FileContext, FileRule, format_correction_hint
from skillsd.lint.file_summary import FileSummary, is_diagnostic_suppressed
from skillsd.lint.known_names import FIELDS_BY_FILE_KIND, FileKind
from skillsd.lint.prefilters import FileFeature
from skillsd.lint.reference_extraction import extract_references
from skillsd.lint.rules import (
    commands,
    fields,
    placeholders,
    portability,
    references,
    spec,
    syntax,
    workspace,
)
from skillsd.scanner.engine import RULES, scan_document
from skillsd.spelling import suggest_correction
lazy from skillsd.lint.fix_safety import verify_fixes

#: The maximum number of violations that one rule reports in one file.
VIOLATION_LIMIT = 100
_LONG_FRONTMATTER_LENGTH = 1000


@define_rule("bad-suppression", "warning", {FileFeature.SUPPRESSION_COMMENT})
def find_invalid_suppressions(context: FileContext) -> Iterator[Violation]:
    """Report a `skillsd: ignore` comment that names an unknown rule.

    The unknown name suppresses nothing.
    """
    for comment in suppression.iter_suppression_comments(context):
        for name_match in re.compile(r"[^ ,]+").finditer(context.text, *comment.span(2)):
            if name_match[0] not in RULES_BY_NAME:
                suggestion = suggest_correction(name_match[0], RULES_BY_NAME)
                fix = (
                    context.build_exact_replacement_fix(
                        name_match.span(), name_match[0], suggestion
                    )
                    if suggestion
                    else None
                )
                yield Violation(
                    name_match.span(),
                    f"Unknown rule `{name_match[0]}` in the suppression "
                    f"comment.{format_correction_hint(suggestion) or ' Remove the rule name.'}",
                    fix=fix,
                )


def _list_rules(*modules: ModuleType) -> list[LintRule[Any, Any]]:
    return [
        rule for module in modules for rule in vars(module).values() if isinstance(rule, LintRule)
    ]


RULES_BY_GROUP: dict[str, list[LintRule[Any, Any]]] = {
    "Reading": [*_list_rules(syntax), find_invalid_suppressions],
    "Fields": _list_rules(fields),
    "Placeholders and commands": _list_rules(placeholders, commands),
    "References": _list_rules(references),
    "Workspace": _list_rules(workspace),
    "Claude Code": _list_rules(portability),
    "Open spec": _list_rules(spec),
    "Safety": list(RULES),
}
RULES_BY_NAME = {rule.name: rule for group in RULES_BY_GROUP.values() for rule in group}
_FILE_RULES: list[FileRule] = [
    *_list_rules(syntax, fields, placeholders, commands, portability, spec),
    find_invalid_suppressions,
]
_SKILL_KEYS = frozenset(field.name for field in FIELDS_BY_FILE_KIND["skill"].values())


def get_rule_documentation(name: str) -> tuple[str, str]:
    """Return the summary line of the rule `name`, and its rationale and example as Markdown."""
    summary, _, details = (getdoc(RULES_BY_NAME[name].find_violations) or "").partition("\n\n")
    return summary, details


def parse_file_context(content: str | bytes, skill: Skill, kind: FileKind) -> FileContext:
    """Parse `content`, a file's bytes or an editor buffer's text, into a `FileContext`."""
    if isinstance(content, bytes):
        has_bom, has_crlf = content.startswith(b"\xef\xbb\xbf"), b"\r" in content
        return FileContext(
            parse_document_bytes(content), skill, kind, has_bom=has_bom, has_crlf=has_crlf
        )
    return FileContext(
        parse_document(content),
        skill,
        kind,
        has_bom=content[:1] == "\ufeff",
        has_crlf="\r" in content,
    )


def compute_file_features(context: FileContext) -> frozenset[str]:
    """Return the file's field names, finding kinds and other `FileFeature` values."""
    document, text = context.document, context.text
    if document.metadata.error:
        return frozenset(finding.kind for finding in document.findings if finding.is_fatal)
    keys = [entry.key for entry in document.entries]
    features = {entry.field.name for entry in document.entries if entry.field}
    start, end = document.frontmatter or (0, 0)
    is_skill, is_rendered = context.kind == "skill", context.kind != "agent"
    conditions = (
        (FileFeature.SKILL_FILE, is_skill),
        (FileFeature.DOLLAR_SIGN, is_rendered and "$" in text),
        (
            FileFeature.COMMAND_MARKER,
            is_rendered and (document.has_command_marker or "! `" in text),
        ),
        (FileFeature.SUPPRESSION_COMMENT, suppression.SUPPRESSION_MARKER in text),
        (FileFeature.CRLF, context.has_crlf),
        (FileFeature.FRONTMATTER, document.body_start),
        (FileFeature.NO_FRONTMATTER, document.frontmatter is None),
        (FileFeature.LONG_FRONTMATTER, end - start > _LONG_FRONTMATTER_LENGTH),
        (
            FileFeature.NONSTANDARD_DELIMITER,
            document.body_start and (text[0] != "-" or "---" in text[start:end]),
        ),
        (FileFeature.NO_DESCRIPTION, not document.get_text("description")),
        (FileFeature.NO_BODY, not text[document.body_start : document.body_start + 4096].strip()),
        (FileFeature.NONSTANDARD_KEY, not is_rendered or not _SKILL_KEYS.issuperset(keys)),
        (FileFeature.POSSIBLE_DUPLICATE_KEY, len(keys) > len(features)),
        (FileFeature.NAME_MISMATCH, document.metadata.name != context.skill.name),
        (
            FileFeature.NONSTANDARD_FILE_NAME,
            is_skill and not context.skill.path.endswith(SKILL_FILE_NAME),
        ),
    )
    features.update(feature for feature, is_present in conditions if is_present)
    features.update(finding.kind for finding in document.findings)
    return frozenset(features)


@lru_cache(maxsize=1024)
def _select_rules(features: frozenset[str]) -> list[FileRule]:
    """Return the file rules whose prefilter includes any of `features`."""
    return [rule for rule in _FILE_RULES if not features.isdisjoint(rule.prefilter)]


def run_file_rules(
    context: FileContext, *, should_verify_fixes: bool = True
) -> tuple[list[Diagnostic], FileSummary]:
    """Return the diagnostics of the file rules and the scanner, and the summary of `context`.

    Portability rules have the severity that they take when their target is selected; see
    `SeverityPolicy`. With `should_verify_fixes=False`, `Fix.is_safe` is unverified; the editor does
    not read it.
    """
    return run_file_rules_batch([context], should_verify_fixes=should_verify_fixes)[0]


def run_file_rules_batch(
    contexts: list[FileContext], *, should_verify_fixes: bool = True
) -> list[tuple[list[Diagnostic], FileSummary]]:
    """Return the diagnostics and summary of each of `contexts`, running each step as a batch."""
    features = list(map(compute_file_features, contexts))
    lint_diagnostics = list(map(_run_selected_rules, contexts, features, strict=True))
    security_diagnostics = [
        [] if context.document.metadata.error else scan_document(context.document)
        for context in contexts
    ]
    summaries = list(map(_build_summary, contexts, features, strict=True))
    merged = map(
        _merge_unsuppressed_diagnostics,
        lint_diagnostics,
        security_diagnostics,
        summaries,
        strict=True,
    )
    results = []
    for context, diagnostics, summary in zip(contexts, merged, summaries, strict=True):
        if should_verify_fixes and any(
            diagnostic.fix and diagnostic.fix.is_safe for diagnostic in diagnostics
        ):
            diagnostics = verify_fixes(context, diagnostics)
        results.append((diagnostics, summary))
    return results


def _run_selected_rules(context: FileContext, features: frozenset[str]) -> list[Diagnostic]:
    return [
        rule.create_diagnostic(violation)
        for rule in _select_rules(features)
        for violation in islice(rule.find_violations(context), VIOLATION_LIMIT)
    ]


def _build_summary(context: FileContext, features: frozenset[str]) -> FileSummary:
    if context.document.metadata.error:
        return FileSummary([], (0, 0), (0, 0), [])
    suppressions = (
        suppression.find_suppressions(context)
        if FileFeature.SUPPRESSION_COMMENT in features
        else []
    )
    spans = context.get_value_span("name"), context.get_value_span("description")
    return FileSummary(extract_references(context), *spans, suppressions)


def _merge_unsuppressed_diagnostics(
    lint_diagnostics: list[Diagnostic], security_diagnostics: list[Diagnostic], summary: FileSummary
) -> list[Diagnostic]:
    """Merge both lists, omitting what `summary` suppresses unless it is a security error."""
    if not summary.suppressions:
        return lint_diagnostics + security_diagnostics
    # A skill cannot suppress the security errors reported for it.
    errors = [diagnostic for diagnostic in security_diagnostics if diagnostic.severity == "error"]
    suppressible = (
        *lint_diagnostics,
        *(diagnostic for diagnostic in security_diagnostics if diagnostic.severity != "error"),
    )
    return [
        diagnostic
        for diagnostic in suppressible
        if not is_diagnostic_suppressed(diagnostic, summary.suppressions)
    ] + errors
