"""The result of an install, update, sync or removal for one skill."""

from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import msgspec

from skillsd.bundle.files import Bundle
from skillsd.errors import SkillsdError
from skillsd.install.lockfile import LockEntry
from skillsd.install.targets import InstallTarget
lazy from skillsd.install.text_diff import format_diff
lazy from skillsd.registry.versions import is_lower_version

if TYPE_CHECKING:  # `NamedTuple` evaluates its annotations, which would run a lazy import
    from skillsd.bundle.audit import BundleChanges
    from skillsd.install.merge import MergedSkill
    from skillsd.install.staging import StagedSkill

InstallStatus = Literal[
    "installed",
    "updated",
    "restored",
    "removed",
    "unchanged",
    "unlisted",
    "refused",
    "imported",
    "moved",
    "available",
    "removed-upstream",
    "missing",
    "different",
]


class InstallResult(NamedTuple):
    name: str
    status: InstallStatus
    path: str = ""
    entry: LockEntry | None = None
    staged_skill: StagedSkill | None = None
    changes: BundleChanges | None = None
    error: SkillsdError | None = None
    #: The lock entry that `entry` replaces.
    previous_entry: LockEntry | None = None
    #: The user-added files and directories, which are preserved.
    user_paths: tuple[str, ...] = ()
    #: The files that the new version replaces, if `changes` is set.
    previous_files: Bundle = frozendict()
    #: The new version with local edits merged in, which is written instead of `staged_skill`.
    merged_skill: MergedSkill | None = None
    #: What the user must know about a skill that was not refused.
    notice: str = ""
    #: None if a skill was refused before it had a name.
    target: InstallTarget | None = None

    @property
    def is_plugin(self) -> bool:
        return self.target is not None and self.target.holds_plugins

    def format_diff(self) -> str:
        """Return the unified diff of the installed files, or an empty string if none changed."""
        new_skill = self.merged_skill or self.staged_skill
        return (
            format_diff(self.previous_files, new_skill.files) if self.changes and new_skill else ""
        )

    @property
    def is_downgrade(self) -> bool:
        old_version = self.previous_entry and self.previous_entry.version
        new_version = self.entry and self.entry.version
        return bool(old_version and new_version and is_lower_version(new_version, old_version))

    def to_json(self) -> dict[str, Any]:
        value: dict[str, Any] = {"name": self.name, "status": self.status, "path": self.path}
        value |= msgspec.to_builtins(self.entry) or {}
        value["findings"] = []
        if self.is_plugin:
            value["kind"] = "plugin"
        if staged_skill := self.staged_skill:
            value["findings"] = [
                finding.to_finding_json() for finding in staged_skill.audit.findings
            ]
            value["may_run"] = staged_skill.audit.capabilities._asdict()
            value["left_out"] = staged_skill.excluded_files
            if staged_skill.notes:
                value["notes"] = list(staged_skill.notes)
            dependencies = staged_skill.dependencies
            related_paths = {
                "shared_files": dict(dependencies.shared_files),
                "siblings": [sibling.name for sibling in dependencies.siblings.values()],
                "missing": dict(dependencies.missing_files),
            }
            value |= {key: paths for key, paths in related_paths.items() if paths}
        if changes := self.changes:
            capability_changes = {
                "gained": changes.gained._asdict(),
                "lost": changes.lost._asdict(),
            }
            value["changes"] = changes._asdict() | capability_changes
            value["diff"] = self.format_diff()
        if self.merged_skill:
            value["merged"] = list(self.merged_skill.edited_paths)
        if self.notice:
            value["notice"] = self.notice
        if (previous_entry := self.previous_entry) and previous_entry != self.entry:
            fields = {
                "previous_version": previous_entry.version,
                "previous_commit": previous_entry.commit,
            }
            value |= {key: text for key, text in fields.items() if text}
            if self.status == "moved":
                value["previous_source"] = previous_entry.source
            value["downgrade"] = self.is_downgrade
        if self.user_paths:
            value["kept"] = list(self.user_paths)
        if self.error:
            value["error"] = {"code": self.error.code, "message": self.error.message}
        return value
