"""The cached results of `check` for one file."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from skillsd.catalog.skill import Skill
from skillsd.lint.known_names import FileKind
from skillsd.lint.skill_roots import SourceFile

#: The fields of a NamedTuple as a built-in `tuple`, because `marshal` rejects subclasses.
type PlainTuple = tuple[Any, ...]
#: Paths, each with the fingerprint that it had before it was read.
type Fingerprints = list[tuple[str, int | None]]


class CacheEntry(NamedTuple):
    """The results for one file. They are valid while `key` and `fingerprints` are unchanged."""

    key: PlainTuple
    #: The fingerprints of the skill's directories and bundled files.
    fingerprints: Fingerprints
    #: The fields of its `SkillMetadata`.
    metadata: PlainTuple
    #: The fields of its `FileSummary`.
    summary: PlainTuple
    #: The fields of each `LocatedDiagnostic` of the file rules.
    file_diagnostics: Sequence[PlainTuple]
    #: The last results of the workspace rules, with offsets. These rules run every time.
    workspace_results: Sequence[PlainTuple] = ()
    #: Those results with lines and columns, which can be computed only by reading the file.
    workspace_diagnostics: Sequence[PlainTuple] = ()


class AnalysisInput(NamedTuple):
    """A `SourceFile` without its workspace context, which cannot be sent to a worker process."""

    skill: Skill
    kind: FileKind


def make_cache_key(source: SourceFile | AnalysisInput) -> PlainTuple:
    """Return the properties of `source` that the results of the file rules depend on."""
    skill, kind = source.skill, source.kind
    return skill.fingerprint, skill.name, kind, skill.location.path, skill.location.scope
