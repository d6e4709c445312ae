"""Excludes selected skills from one conversation."""

from collections.abc import Callable

from skillsd.catalog.skill import Actor, Skill
from skillsd.catalog.snapshot import InvocationDenial, Snapshot
from skillsd.errors import ErrorCode
from skillsd.format.metadata import SkillMetadata


class FilteredSnapshot(Snapshot):
    """A snapshot that denies each skill for which `get_exclusion_reason` returns a reason.

    Listing, search and loading all consult `get_denial`.
    """

    def __init__(
        self, snapshot: Snapshot, get_exclusion_reason: Callable[[Skill], str | None]
    ) -> None:
        super().__init__(snapshot.catalog, snapshot.files)
        self.unfiltered_snapshot, self._get_exclusion_reason = snapshot, get_exclusion_reason

    def get_denial(
        self, skill: Skill, actor: Actor, metadata: SkillMetadata | None = None
    ) -> InvocationDenial | None:
        if reason := self._get_exclusion_reason(skill):
            return InvocationDenial(ErrorCode.NOT_INVOCABLE, reason)
        return super().get_denial(skill, actor, metadata)
