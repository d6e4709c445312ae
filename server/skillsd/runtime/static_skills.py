"""The policy on which skills a model may receive as unrendered files.

A client that fetches files applies no arguments, commands or forks, and passes the files to the
model. A skill is static only if the model may use it and rendering would not change its meaning.
"""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from skillsd.catalog.catalog import Catalog
from skillsd.catalog.skill import Skill
from skillsd.catalog.skill_files import resolve_bundled_path
from skillsd.catalog.snapshot import Snapshot
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.format.document import Document, parse_document_bytes
from skillsd.format.findings import FILE_LIMIT
from skillsd.format.names import SKILL_FILE_NAME
from skillsd.permissions.gate import Gate
from skillsd.render.attachments import list_mentioned_paths
from skillsd.render.hooks.events import create_tool_event, matches_event
from skillsd.render.hooks.sources import load_configured_hooks
from skillsd.render.substitution import PlaceholderValues
from skillsd.runtime.skill_tools import decide_skill_file_read
from skillsd.system.cache import CacheFile
from skillsd.system.files import read_bytes, read_fingerprint
from skillsd.system.log import log_debug
from skillsd.system.paths import make_relative_posix_path
from skillsd.system.walk import DirectoryWalk, is_excluded_from_skill

#: A protocol's JSON description of one skill and its files.
type Manifest = dict[str, Any]
#: File contents by POSIX path, relative to the skill's directory.
type SkillFiles = dict[str, bytes]

_HOST_DEPENDENT_KEYS = ("arguments", "disallowed-tools", "effort", "hooks", "model")
_WALK_ENTRIES_PER_FILE = 10
_UNAVAILABLE_ERRORS = (SkillsdError, OSError, ValueError)


class ManifestFormat(NamedTuple):
    """How a protocol describes a static skill, and its limits for one skill."""

    #: Raises `ValueError` if the protocol cannot represent the files.
    build_manifest: Callable[[Skill, SkillFiles], Manifest]
    #: Changes whenever the code of `build_manifest` does, which invalidates cached manifests.
    code_version: tuple[int | None, ...]
    max_file_count: int
    max_total_bytes: int


class StaticSkills:
    """The static skills seen from `start_directory`.

    Each manifest is cached until one of its files changes. Permissions are checked on every call.
    """

    def __init__(self, start_directory: str, manifest_format: ManifestFormat) -> None:
        self._format = manifest_format
        self._cache_file = CacheFile("manifests", start_directory, ("format", "runtime"))
        #: Maps a skill's path to its cache key and, if the skill is static, its manifest.
        self._cache: dict[str, tuple[object, Manifest | None]] = self._cache_file.load_value() or {}
        self._is_saved = True

    def list_manifests(self, snapshot: Snapshot, skills: Iterable[Skill]) -> list[Manifest]:
        """Return the manifests of those `skills` that are static and fully readable."""
        gate, manifests = Gate(snapshot.settings), []
        for skill in skills:
            with suppress(*_UNAVAILABLE_ERRORS):
                if manifest := self._get_manifest(snapshot, gate, skill):
                    manifests.append(manifest)
        return manifests

    def read_file(self, snapshot: Snapshot, skill: Skill, relative_path: str) -> SkillFiles | None:
        """Return SKILL.md and the file `relative_path`, or None if either is unavailable."""
        gate = Gate(snapshot.settings)
        if not (_is_public_path(relative_path) and _can_serve_skill(snapshot, gate, skill)):
            return None
        relative_paths = [] if relative_path == SKILL_FILE_NAME else [relative_path]
        try:
            content, document = _read_skill_file(snapshot, skill)
            if _is_static_skill(snapshot, skill, document):
                return self._read_files(snapshot, gate, skill, content, relative_paths)
        except _UNAVAILABLE_ERRORS as error:
            log_debug("static_skills.unavailable", skill=skill.name, error=type(error).__name__)
        return None

    def save_cache(self, snapshot: Snapshot) -> None:
        """Write the cached manifests of the skills in `snapshot` to disk, if any has changed."""
        if not self._is_saved:
            self._is_saved = True
            paths = (skill.path for skill in snapshot.catalog.skills.values())
            self._cache_file.save_value(
                {path: self._cache[path] for path in paths if path in self._cache}
            )

    def _get_manifest(self, snapshot: Snapshot, gate: Gate, skill: Skill) -> Manifest | None:
        """Return the manifest of `skill`, or None. Raise if one of its files is unavailable."""
        if not _can_serve_skill(snapshot, gate, skill):
            return None
        relative_paths = self._list_bundled_files(skill)
        paths = (skill.real_path, *(os.path.join(skill.directory, path) for path in relative_paths))
        key = (
            self._format.code_version,
            skill.name,
            skill.location.plugin is not None,
            _can_grant_tools(snapshot, skill),
            relative_paths,
            list(map(read_fingerprint, paths)),
        )
        cached_key, manifest = self._cache.get(skill.path, (None, None))
        if cached_key == key:
            if manifest:
                for relative_path in relative_paths:
                    _resolve_readable_path(snapshot, gate, skill, relative_path)
            return manifest
        content, document = _read_skill_file(snapshot, skill)
        manifest = None
        if _is_static_skill(snapshot, skill, document):
            files = self._read_files(snapshot, gate, skill, content, relative_paths)
            with suppress(ValueError):  # a defect in the files, which lasts until they change
                manifest = self._format.build_manifest(skill, files)
        if not document.body.mentions:  # other files decide whether a mention is an attachment
            self._cache[skill.path], self._is_saved = (key, manifest), False
        return manifest

    def _list_bundled_files(self, skill: Skill) -> list[str]:
        """Return the public files beside SKILL.md. Raise `limit-exceeded` above the limit.

        Links that cannot be served are included, because a manifest must list every file.
        """
        limit = self._format.max_file_count
        walk = DirectoryWalk(
            skill.directory, _WALK_ENTRIES_PER_FILE * limit, prune=is_excluded_from_skill
        )
        paths = [entry.path for entry in walk.iter_files() if entry.path != skill.path]
        if walk.truncated or len(paths) >= limit:
            message = (
                f"{skill.directory} exceeds the manifest limit of {limit:,} files "
                f"or {_WALK_ENTRIES_PER_FILE * limit:,} directory entries."
            )
            raise SkillsdError(ErrorCode.LIMIT_EXCEEDED, f"{message} Use load_skill.")
        relative_paths = (make_relative_posix_path(path, skill.directory) for path in paths)
        return list(filter(_is_public_path, relative_paths))

    def _read_files(
        self,
        snapshot: Snapshot,
        gate: Gate,
        skill: Skill,
        skill_file_content: bytes,
        relative_paths: list[str],
    ) -> SkillFiles:
        files = {SKILL_FILE_NAME: skill_file_content}
        remaining_bytes = self._format.max_total_bytes - len(skill_file_content)
        for relative_path in relative_paths:
            real_path = _resolve_readable_path(snapshot, gate, skill, relative_path)
            files[relative_path] = read_bytes(real_path, remaining_bytes)
            remaining_bytes -= len(files[relative_path])
        return files


def _is_public_path(relative_path: str) -> bool:
    """Return whether no segment is empty or starts with a dot, which also excludes `..`."""
    return all(segment and not segment.startswith(".") for segment in relative_path.split("/"))


def _resolve_readable_path(snapshot: Snapshot, gate: Gate, skill: Skill, relative_path: str) -> str:
    real_path = resolve_bundled_path(skill, relative_path)
    if decide_skill_file_read(snapshot, real_path, gate).verdict != "allow":
        message = (
            f"No permission rule allows the model to read {real_path} of skill `{skill.name}`. "
            "Use the read_skill_file tool."
        )
        raise SkillsdError(ErrorCode.PERMISSION_DENIED, message)
    return real_path


def _read_skill_file(snapshot: Snapshot, skill: Skill) -> tuple[bytes, Document]:
    """Read and parse SKILL.md. Raise if that content does not let the model invoke `skill`."""
    content = read_bytes(skill.real_path, FILE_LIMIT)
    document = parse_document_bytes(content)
    snapshot.check_invocable(skill, "model", document.metadata)
    return content, document


def _can_serve_skill(snapshot: Snapshot, gate: Gate, skill: Skill) -> bool:
    """Return whether settings allow `skill` to be served as files.

    Such a client cannot request approval, always shows the description, and requires `name` to
    equal the directory name.
    """
    return (
        not skill.is_command
        and skill.metadata.name == skill.name.rpartition(":")[2]
        and snapshot.get_override(skill).value == "on"
        and not snapshot.settings.problems
        and gate.decide_skill_load(snapshot.catalog.list_skill_names(skill), "").verdict == "allow"
        and gate.find_path_restriction(skill.path) is None
        and not snapshot.catalog.get_derived_value(_has_skill_guard)
    )


def _has_skill_guard(catalog: Catalog) -> bool:
    """Return whether a hook guards skill loads, which serving files would bypass."""
    event = create_tool_event(
        "PreToolUse", "load_skill", {}, catalog.search_paths.settings.project.start
    )
    return any(
        matches_event(hook, event) for hook in catalog.get_derived_value(load_configured_hooks)
    )


def _can_grant_tools(snapshot: Snapshot, skill: Skill) -> bool:
    return skill.trusted and not snapshot.settings.is_switch_on("allowManagedPermissionRulesOnly")


def _is_static_skill(snapshot: Snapshot, skill: Skill, document: Document) -> bool:
    """Return whether `document` means the same without being rendered."""
    metadata = document.metadata
    if (
        metadata.fork
        or not metadata.user_invocable
        or any(map(document.get_entry, _HOST_DEPENDENT_KEYS))
    ):
        return False
    grants = document.get_list("allowed-tools")
    if grants and not _can_grant_tools(snapshot, skill):
        return False
    if any("CLAUDE_" in grant for grant in grants):
        return False
    body = document.body
    if body.commands or body.placeholders or any(kind == "escaped" for kind, _ in body.literals):
        return False
    return not list_mentioned_paths(body, PlaceholderValues("", {}), snapshot.project.start, [])
