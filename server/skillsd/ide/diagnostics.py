"""Diagnostics for unsaved text: a slow analysis step, and a fast step for each keystroke."""

from typing import NamedTuple

from skillsd.catalog.snapshot import Snapshot
from skillsd.errors import SkillsdError
from skillsd.format.diagnostics import Diagnostic
from skillsd.lint.config import SeverityPolicy
from skillsd.lint.engine import run_file_rules
from skillsd.lint.file_context import FileContext
from skillsd.lint.known_names import FileKind
from skillsd.lint.rules.references import list_glob_base_directories
from skillsd.lint.rules.workspace import find_similar_description
from skillsd.lint.skill_roots import SourceFile, create_placeholder_skill, resolve_source_file
from skillsd.lint.workspace_context import WorkspaceContext
from skillsd.lint.workspace_engine import run_workspace_rules
from skillsd.settings.config import Config


class DocumentAnalysis(NamedTuple):
    """The inputs of a document's rules that are too slow to compute on each keystroke."""

    source: SourceFile
    lint_config: SeverityPolicy
    #: The error in the `[check]` settings, if any, in which case the defaults are used.
    config_error: str | None
    #: The `paths` patterns already matched against the project. None in a text-only analysis.
    matched_patterns: frozenset[str] | None = None


def _load_severity_policy(config: Config) -> tuple[SeverityPolicy, str | None]:
    """Return the policy in `config` and None, or the default policy and the error message."""
    try:
        return SeverityPolicy(config), None
    except SkillsdError as error:
        empty_layer = config.user._replace(tables={}, problem=None)
        return SeverityPolicy(config._replace(user=empty_layer, project=empty_layer)), error.message


def build_text_only_analysis(snapshot: Snapshot, path: str, kind: FileKind) -> DocumentAnalysis:
    """Return an analysis of `path` that suffices for the rules that read only the text."""
    skill = snapshot.catalog.skills_by_path.get(path) or create_placeholder_skill(path, kind)
    source = SourceFile(skill, kind, snapshot.catalog.get_derived_value(WorkspaceContext))
    return DocumentAnalysis(source, *_load_severity_policy(snapshot.settings.config))


def build_analysis(
    snapshot: Snapshot, path: str, kind: FileKind, patterns: tuple[str, ...]
) -> DocumentAnalysis:
    """Return a full analysis of `path`, with `patterns` matched against the project's files.

    This reads the current agent and project files from disk, so call it in a worker thread.
    """
    parent_context = snapshot.catalog.get_derived_value(WorkspaceContext)
    parent_context.warm_caches()
    source = resolve_source_file(path, kind, parent_context.copy_without_disk_caches())
    source.workspace_context.warm_caches()
    for base_directory in list_glob_base_directories(source.skill, source.workspace_context):
        for pattern in patterns:
            source.workspace_context.project_files.has_matching_file(pattern, base_directory)
    source.workspace_context.project_files.clear_listings()
    return DocumentAnalysis(
        source, *_load_severity_policy(snapshot.settings.config), frozenset(patterns)
    )


def run_document_rules(
    file_context: FileContext, analysis: DocumentAnalysis
) -> tuple[list[Diagnostic], bool]:
    """Return the diagnostics of `file_context`, and whether they are complete.

    If they are not, refresh `analysis` with `build_analysis` and call this again.
    """
    (skill, _, workspace_context), policy, _, patterns = analysis
    diagnostics, summary = run_file_rules(file_context, should_verify_fixes=False)
    is_complete = patterns is not None
    if patterns is not None and not file_context.document.metadata.error:
        references = [
            reference
            for reference in summary.references
            if reference[0] != "glob" or reference[1] in patterns
        ]
        is_complete = len(references) == len(summary.references)
        diagnostics += run_workspace_rules(
            summary._replace(references=references), skill, workspace_context
        )
        if (
            skill.path in workspace_context.near_duplicates
            and skill.metadata.model_description != file_context.document.metadata.model_description
        ):
            diagnostics = [
                diagnostic
                for diagnostic in diagnostics
                if diagnostic.rule != find_similar_description.name
            ]
    severities = (
        (diagnostic, policy.resolve_severity(diagnostic.rule, diagnostic.severity))
        for diagnostic in diagnostics
    )
    return [
        diagnostic._replace(severity=severity) for diagnostic, severity in severities if severity
    ], is_complete
