"""Scans one location for skills, using directory entries and file status, not file contents."""

import os
import stat
from collections import deque
from operator import attrgetter
from typing import NamedTuple

from skillsd.catalog.plain_directories import PlainDirectories
from skillsd.catalog.plugins.layout import MANIFEST_PATH
from skillsd.catalog.skill import (
    CODEX_POLICY_FILE,
    LEARNED_DIRECTORY_NAME,
    Location,
    Skill,
    read_document,
)
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.format.names import (
    CLIENT_DIRECTORY_NAMES,
    SKILL_FILE_NAME,
    is_skill_file_name,
    is_usable_name,
    normalize_skill_name,
)
from skillsd.system.files import FileDependencies, compute_fingerprint, read_fingerprint
from skillsd.system.generated import read_generated_command_sizes
from skillsd.system.paths import is_inside
from skillsd.system.walk import EXCLUDED_DIRECTORY_NAMES

SKILL_LIMIT = 100_000
MAX_GROUP_DEPTH = 3
_GROUP_LIMIT = 20_000
_SKILL_FILE_SUFFIX = os.sep + SKILL_FILE_NAME
_MANIFEST_DIRECTORY_SUFFIX = os.sep + os.path.dirname(MANIFEST_PATH)
_PORTABLE_SKILLS_SUFFIX = os.path.join(CLIENT_DIRECTORY_NAMES[1], "skills")
_CODEX_DIRECTORY_SUFFIX = os.sep + os.path.dirname(CODEX_POLICY_FILE)


class InvalidSkillEntry(NamedTuple):
    """A file or directory that may be intended as a skill, and why it is not loaded."""

    name: str
    path: str
    reason: str
    #: False if the entry may not be intended as a skill. Only `explain` reports such entries.
    is_certain: bool = True


class LocationScan(NamedTuple):
    location: Location
    skills: list[Skill]
    invalid_entries: list[InvalidSkillEntry]
    #: Every directory whose entries the result depends on.
    directories: list[str]
    #: The subdirectories that have a plugin manifest, in a `.claude/skills` directory.
    plugin_roots: list[str]


class _QueuedDirectory(NamedTuple):
    path: str
    real_path: str
    group_names: tuple[str, ...]
    is_linked: bool


def make_skill_limit_error(location_name: str) -> SkillsdError:
    message = f"{location_name} exceeds the limit of {SKILL_LIMIT:,} skills. Remove unused skills."
    return SkillsdError(ErrorCode.LIMIT_EXCEEDED, message)


def scan_location(
    location: Location, dependencies: FileDependencies, previous_scan: LocationScan | None = None
) -> LocationScan:
    """Scan `location` for skills, and record the paths that need tracking in `dependencies`.

    Unchanged skills are the same objects as in `previous_scan`, so they retain cached metadata.
    """
    is_inline = location.command is not None and location.command.content is not None
    if is_inline or dependencies.track_path(location.path):
        scan = _LocationScanner(location, dependencies, previous_scan).run_scan()
    else:
        scan = LocationScan(location, [], [], [], [])
    return previous_scan if scan == previous_scan else scan


class _LocationScanner:
    """The state of one breadth-first scan of a location."""

    def __init__(
        self, location: Location, dependencies: FileDependencies, previous_scan: LocationScan | None
    ) -> None:
        self.location, self.dependencies = location, dependencies
        self.previous_skills = (
            {skill.path: skill for skill in previous_scan.skills} if previous_scan else {}
        )
        self.is_rescan = previous_scan is not None
        self.name_prefix = f"{location.plugin.name}:" if location.plugin else ""
        self.scan = LocationScan(location, [], [], [], [])
        self.may_contain_plugins = (
            location.scope in ("personal", "project")
            and location.content_kind == "skills"
            and not location.is_other_client
            and not location.path.endswith(_PORTABLE_SKILLS_SUFFIX)
        )
        self.plain_directories = (
            PlainDirectories(location.path) if self.may_contain_plugins else None
        )
        self.queue: deque[_QueuedDirectory] = deque()
        #: The command files through which Claude Code's TUI reaches other locations' skills.
        self.generated_sizes = (
            read_generated_command_sizes(location.path, dependencies)
            if location.content_kind == "commands" and location.scope in ("personal", "project")
            else {}
        )

    def run_scan(self) -> LocationScan:
        path = self.location.path
        root = _QueuedDirectory(path, os.path.realpath(path), (), False)
        if self._reject_external_link(os.path.basename(path), path, root.real_path):
            return self.scan
        if command := self.location.command:
            self._add_skill(command.name, path, root.real_path, is_linked=command.content is None)
            return self.scan
        if self.location.content_kind == "commands" and os.path.isfile(path):
            self._add_skill(os.path.basename(path)[:-3], path, root.real_path, is_linked=True)
            return self.scan
        visited_paths: set[str] = set()
        self.queue.append(root)
        while self.queue:
            directory = self.queue.popleft()
            if directory.real_path in visited_paths:
                continue
            visited_paths.add(directory.real_path)
            if len(visited_paths) > _GROUP_LIMIT:
                reason = (
                    f"The skills directory exceeds the limit of {_GROUP_LIMIT:,} grouping "
                    "directories, so its scan is incomplete. Move unrelated directories out of it."
                )
                self._add_invalid_entry("", path, reason)
                break
            self._scan_directory(directory)
        return self.scan

    def _scan_directory(self, directory: _QueuedDirectory) -> None:
        """List `directory`, and add it as a skill or visit each of its entries."""
        self.scan.directories.append(directory.path)
        name = os.path.basename(directory.path)
        try:
            with os.scandir(directory.path) as listing:
                entries = sorted(listing, key=attrgetter("name"))
        except OSError as error:
            self._add_invalid_entry(
                name, directory.path, f"{error.strerror}. The path must be a readable directory."
            )
            return
        if len(entries) > 2 * SKILL_LIMIT:
            raise make_skill_limit_error(directory.path)
        contains_skills = self.location.content_kind == "skills"
        if contains_skills and self._try_add_skill_directory(directory, entries):
            return
        links = []
        for entry in entries:
            if entry.is_symlink():
                links.append(entry)
            else:
                self._visit_entry(
                    directory, entry, directory.real_path + os.sep + entry.name, directory.is_linked
                )
        # Links are visited last, so that a skill is named after its directory, not after a link.
        for entry in links:
            real_path = os.path.realpath(entry.path)
            if not self.dependencies.track_path(entry.path) or not os.path.exists(real_path):
                reason = f"Broken symbolic link to {os.readlink(entry.path)}. Repair or remove it."
                self._add_invalid_entry(entry.name.removesuffix(".md"), entry.path, reason)
            elif not self._reject_external_link(entry.name, entry.path, real_path):
                self._visit_entry(directory, entry, real_path, True)
        if contains_skills and directory.group_names and not any(map(os.path.isdir, entries)):
            reason = (
                f"Directory `{name}` has no SKILL.md. "
                "Add one, or rename the skill file to SKILL.md."
            )
            has_misnamed_file = any(entry.name.lower().startswith("skill") for entry in entries)
            self._add_invalid_entry(name, directory.path, reason, is_certain=has_misnamed_file)

    def _try_add_skill_directory(
        self, directory: _QueuedDirectory, entries: list[os.DirEntry[str]]
    ) -> bool:
        """Add `directory` as a skill if `entries` include a SKILL.md. Return whether it is one."""
        skill_file = next((entry for entry in entries if is_skill_file_name(entry.name)), None)
        if skill_file is None:
            return False
        name, plugin = os.path.basename(directory.path), self.location.plugin
        if not directory.group_names and self.location.scope not in ("extra", "plugin"):
            reason = "SKILL.md must be in its own directory. Move it to <skill-name>/SKILL.md."
            self._add_invalid_entry(name, skill_file.path, reason)
            return False
        if not directory.group_names and plugin and directory.path == plugin.root:
            declared_name = read_document(skill_file.path).metadata.name.removeprefix(
                self.name_prefix
            )
            name = declared_name if is_usable_name(declared_name) else plugin.name
        self._add_skill(name, skill_file.path, os.path.realpath(skill_file.path), is_linked=True)
        return True

    def _visit_entry(
        self, parent: _QueuedDirectory, entry: os.DirEntry[str], real_path: str, is_linked: bool
    ) -> None:
        """Add `entry` as a skill or command, queue it as a grouping directory, or skip it."""
        name, contains_skills = entry.name, self.location.content_kind == "skills"
        if not entry.is_dir():
            generated_size = self.generated_sizes.get(entry.path)
            if generated_size and generated_size == entry.stat().st_size:
                return
            if name.lower().endswith(".md") and not contains_skills:
                self._add_skill(
                    ":".join((*parent.group_names, name[:-3])),
                    entry.path,
                    real_path,
                    is_linked=is_linked,
                )
            elif name.lower().endswith(".md") and not is_skill_file_name(name):
                reason = (
                    f"The standalone file `{name}` is not a skill. Move it to {name[:-3]}/SKILL.md."
                )
                self._add_invalid_entry(name[:-3], entry.path, reason, is_certain=False)
            return
        if name in EXCLUDED_DIRECTORY_NAMES:
            return
        if name == "synced" and self.location.scope == "personal" and not parent.group_names:
            reason = "The `synced` directory is managed by claude.ai and is not scanned."
            self._add_invalid_entry(name, entry.path, reason, is_certain=False)
            return
        plain_fingerprint = (
            self.plain_directories.find_fingerprint(entry.path) if self.plain_directories else None
        )
        is_plugin = (
            plain_fingerprint is None
            and self.may_contain_plugins
            and not parent.group_names
            and os.access(entry.path + _MANIFEST_DIRECTORY_SUFFIX, os.F_OK)
            and self._try_add_plugin_root(entry)
        )
        if contains_skills:
            path = entry.path + _SKILL_FILE_SUFFIX
            try:
                file_status = os.lstat(path)
            except OSError:
                file_status = None
            if file_status and not stat.S_ISLNK(file_status.st_mode):
                self.scan.directories.append(entry.path)
                # Equal paths share one string, which is then allocated and hashed once.
                real_path = path if real_path == entry.path else real_path + _SKILL_FILE_SUFFIX
                self._add_skill(name, path, real_path, is_linked, file_status, plain_fingerprint)
                return
        is_unsearched = is_plugin or not self.location.has_groups
        if self._is_hidden_group(entry) or (is_unsearched and not _has_skill_file(entry.path)):
            self.scan.directories.append(entry.path)
        elif (
            len(parent.group_names) < MAX_GROUP_DEPTH
            or not contains_skills
            or _has_skill_file(entry.path)
        ):
            self.queue.append(
                _QueuedDirectory(entry.path, real_path, (*parent.group_names, name), is_linked)
            )
        else:
            self.scan.directories.append(entry.path)
            reason = (
                f"Directory `{name}` exceeds the depth limit of {MAX_GROUP_DEPTH} grouping "
                "directories. Move its skills to a parent directory."
            )
            self._add_invalid_entry(name, entry.path, reason, is_certain=False)

    def _try_add_plugin_root(self, entry: os.DirEntry[str]) -> bool:
        """Record the directory `entry` as a plugin if it has a manifest. Return whether it does."""
        manifest_path = os.path.join(entry.path, MANIFEST_PATH)
        is_plugin = self.dependencies.track_path(manifest_path, existence_only=True)
        if is_plugin and not entry.name.startswith("."):
            self.scan.plugin_roots.append(entry.path)
        return is_plugin

    def _is_hidden_group(self, entry: os.DirEntry[str]) -> bool:
        """Return whether `entry` is a directory such as `.trash`, whose skills are not loaded."""
        if not is_hidden_group_name(entry.name):
            return False
        if entry.name == LEARNED_DIRECTORY_NAME and self.location.scope == "agent":
            return False
        return self.location.content_kind == "commands" or not _has_skill_file(entry.path)

    def _track_codex_policy(self, skill_path: str) -> int | None:
        """Return the fingerprint of the skill's `agents/openai.yaml`, or None if it has none."""
        directory = skill_path[: -len(_SKILL_FILE_SUFFIX)] + _CODEX_DIRECTORY_SUFFIX
        if self.location.content_kind != "skills" or not os.access(directory, os.F_OK):
            return None
        self.scan.directories.append(directory)
        path = os.path.join(os.path.dirname(directory), CODEX_POLICY_FILE)
        if os.path.islink(path):
            self.dependencies.track_path(path)
        return read_fingerprint(path)

    def _add_skill(
        self,
        name: str,
        path: str,
        real_path: str,
        is_linked: bool,
        file_status: os.stat_result | None = None,
        plain_directory_fingerprint: int | None = None,
    ) -> None:
        """Add the skill file `path`, reusing the previous scan's object if it is unchanged."""
        if is_linked:
            self.dependencies.track_path(path)
            if self._reject_external_link(name, path, real_path):
                return
        command = self.location.command
        try:
            if command is None:
                fingerprint = compute_fingerprint(file_status or os.stat(path))
            else:
                fingerprint = command.compute_fingerprint()
                if command.content is None:
                    fingerprint ^= compute_fingerprint(os.stat(path))
        except OSError as error:
            reason = f"{error.strerror}. If the path is a broken symbolic link, repair it."
            self._add_invalid_entry(name, path, reason)
            return
        skill = self.previous_skills.get(path)
        # Only a rescan tracks the policy file, so a one-shot command reads it only if it must.
        policy_fingerprint = self._track_codex_policy(path) if self.is_rescan else None
        if skill and (
            skill.policy_fingerprint != policy_fingerprint
            or (skill.cached_codex_disabled and policy_fingerprint is None)
        ):
            skill = None
        if skill is None or skill.fingerprint != fingerprint or skill.real_path != real_path:
            name = normalize_skill_name(name).strip(" ")
            if not is_usable_name(name):
                reason = (
                    "A skill name must not contain `<`, `>`, or invisible or control characters; "
                    f"got {name!r:.80}. Rename the file or directory."
                )
                self._add_invalid_entry(name, path, reason)
                return
            skill = Skill(self.name_prefix + name, path, real_path, self.location, fingerprint)
            skill.policy_fingerprint = policy_fingerprint
        skill.plain_directory_fingerprint = plain_directory_fingerprint
        self.scan.skills.append(skill)
        if len(self.scan.skills) > SKILL_LIMIT:
            raise make_skill_limit_error(self.location.path)

    def _reject_external_link(self, name: str, path: str, real_path: str) -> bool:
        """Report `path` if `real_path` is outside the untrusted project. Return whether it is."""
        root = self.location.untrusted_root
        if not root or is_inside(real_path, root):
            return False
        reason = (
            f"The symbolic link resolves outside the untrusted project {root}. "
            "Run `skillsd trust` to follow it."
        )
        self._add_invalid_entry(name.removesuffix(".md"), path, reason)
        return True

    def _add_invalid_entry(
        self, name: str, path: str, reason: str, *, is_certain: bool = True
    ) -> None:
        self.scan.invalid_entries.append(
            InvalidSkillEntry(self.name_prefix + name, path, reason, is_certain)
        )


def is_hidden_group_name(name: str) -> bool:
    return name.startswith(".") and name not in CLIENT_DIRECTORY_NAMES


def _has_skill_file(directory: str) -> bool:
    try:
        return any(map(is_skill_file_name, os.listdir(directory)))
    except OSError:
        return False
