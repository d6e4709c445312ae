"""Reads source files and their bundled files, and runs the file rules and the scanner on them."""

import os
from collections.abc import Iterator, Sequence
from itertools import batched
from typing import NamedTuple
lazy from mimetypes import guess_file_type

from skillsd.format.diagnostics import LocatedDiagnostic, Severity, locate_diagnostics
from skillsd.format.findings import FILE_LIMIT
from skillsd.format.names import SKILL_FILE_NAME
from skillsd.lint.cache_entry import AnalysisInput, CacheEntry, Fingerprints, make_cache_key
from skillsd.lint.engine import parse_file_context, run_file_rules_batch
from skillsd.lint.file_context import FileContext
from skillsd.lint.rules.syntax import find_exceeded_limits
from skillsd.lint.rules.workspace import report_load_failure
from skillsd.scanner.engine import list_automatic_commands
from skillsd.scanner.files import find_automatic_scripts, scan_file
from skillsd.system.files import read_bytes, read_fingerprint
from skillsd.system.walk import DirectoryWalk, has_excluded_name

#: Each step runs for all files of a batch before the next, which keeps its code in the CPU cache.
#: On generated skills this uses about 40% less CPU time than one file at a time.
_BATCH_SIZE = 32
_BUNDLED_ENTRY_LIMIT = 2000
_BUNDLED_FILE_BYTE_LIMIT = 4 << 20
_MEDIA_TYPES = ("image/", "audio/", "video/", "font/", "application/pdf")


def analyze_files(sources: Sequence[AnalysisInput]) -> list[CacheEntry]:
    """Run the file rules on each of `sources`, and the scanner on its bundled files."""
    batches = batched(sources, _BATCH_SIZE, strict=False)
    return [entry for batch in batches for entry in _analyze_batch(batch)]


class _BundledFiles(NamedTuple):
    """The files in a skill's directory, other than its SKILL.md."""

    paths: list[str]
    #: The fingerprints of those files and of their directories.
    fingerprints: Fingerprints
    is_truncated: bool = False


def _analyze_batch(sources: Sequence[AnalysisInput]) -> Iterator[CacheEntry]:
    contents = list(map(_read_source_bytes, sources))
    bundles = list(map(_list_bundled_files, sources))
    contexts = list(map(_build_file_context, sources, contents, strict=True))
    for source, content, bundle, context, (diagnostics, summary) in zip(
        sources, contents, bundles, contexts, run_file_rules_batch(contexts), strict=True
    ):
        skill = source.skill
        if content is None:
            # No file has this fingerprint, so the next run retries the read.
            bundle.fingerprints.append((skill.path, -1))
        located = locate_diagnostics(skill.path, context.text, diagnostics) if diagnostics else []
        located += _scan_bundled_files(context, bundle)
        yield CacheEntry(
            make_cache_key(source),
            bundle.fingerprints,
            tuple(skill.extract_metadata(context.document)),
            summary.to_tuple(),
            list(map(tuple, located)),
        )


def _read_source_bytes(source: AnalysisInput) -> bytes | None:
    try:
        return read_bytes(source.skill.real_path, FILE_LIMIT)
    except OSError:
        return None


def _build_file_context(source: AnalysisInput, content: bytes | None) -> FileContext:
    skill, kind = source
    if content is None:
        return FileContext(skill.load_document(), skill, kind, has_bom=False, has_crlf=False)
    return parse_file_context(content, skill, kind)


def _list_bundled_files(source: AnalysisInput) -> _BundledFiles:
    if source.kind != "skill":
        return _BundledFiles([], [])
    # Each fingerprint is taken before the read, so that a concurrent change invalidates the cache.
    directory = source.skill.path.rpartition(os.sep)[0]
    paths, fingerprints = [], [(directory, read_fingerprint(directory))]
    walk = DirectoryWalk(directory, _BUNDLED_ENTRY_LIMIT)
    for entry in walk.iter_entries():
        if entry.is_dir(follow_symlinks=False):
            if not has_excluded_name(entry):
                fingerprints.append((entry.path, read_fingerprint(entry.path)))
        elif entry.path != source.skill.path and entry.is_file(follow_symlinks=False):
            fingerprints.append((entry.path, read_fingerprint(entry.path)))
            paths.append(entry.path)
    return _BundledFiles(paths, fingerprints, walk.truncated)


def _scan_bundled_files(context: FileContext, bundle: _BundledFiles) -> list[LocatedDiagnostic]:
    skill, diagnostics = context.skill, []
    prefix_length = skill.path.rfind(os.sep) + 1
    paths = {path[prefix_length:].replace(os.sep, "/"): path for path in bundle.paths}
    automatic_paths = find_automatic_scripts(
        list_automatic_commands(context.document) if paths else (),
        paths,
        lambda relative_path: _read_script(paths[relative_path]),
    )
    for relative_path, path in paths.items():
        diagnostics += _scan_bundled_file(path, relative_path, relative_path in automatic_paths)
        if path.endswith(os.sep + SKILL_FILE_NAME) and not skill.location.plugin:
            message = (
                f"A SKILL.md nested inside the skill `{skill.name}` is not loaded. "
                f"Move its directory out of `{skill.name}` to load it as a separate skill."
            )
            diagnostics.append(
                LocatedDiagnostic(path, 1, 1, 1, 1, report_load_failure.name, "info", message)
            )
    if bundle.is_truncated:
        message = (
            f"The directory of skill `{skill.name}` exceeds the limit of {_BUNDLED_ENTRY_LIMIT:,} "
            "entries, so the remaining files were not scanned. Remove unneeded files."
        )
        diagnostics.append(_make_unscanned_file_diagnostic(skill.path, "warning", message))
    return diagnostics


def _make_unscanned_file_diagnostic(
    path: str, severity: Severity, message: str
) -> LocatedDiagnostic:
    return LocatedDiagnostic(path, 1, 1, 1, 1, find_exceeded_limits.name, severity, message)


def _read_script(path: str) -> bytes:
    """Return the content of `path`, or no bytes if `_scan_bundled_file` will report an error."""
    try:
        return read_bytes(path, _BUNDLED_FILE_BYTE_LIMIT)
    except OSError:
        return b""


def _scan_bundled_file(
    path: str, relative_path: str, runs_automatically: bool
) -> list[LocatedDiagnostic]:
    """Return the scanner's diagnostics for `path`, or one that reports a read error."""
    try:
        data = read_bytes(path, _BUNDLED_FILE_BYTE_LIMIT)
    except OSError as error:
        is_media = (guess_file_type(path)[0] or "").startswith(_MEDIA_TYPES)
        message = (
            f"The bundled file `{os.path.basename(path)}` was not scanned: {error.strerror}. "
            "Review it manually."
        )
        return [_make_unscanned_file_diagnostic(path, "info" if is_media else "warning", message)]
    diagnostics = []
    for finding in scan_file(relative_path, data, runs_automatically=runs_automatically):
        excerpt = finding.excerpt.partition("\n")[0]
        end_column = finding.column + len(excerpt)
        diagnostics.append(
            finding._replace(
                path=path, end_line=finding.line, end_column=end_column, excerpt=excerpt
            )
        )
    return diagnostics
