"""The user's choices for an install, update or sync."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from skillsd.install.installed_state import InstalledState
from skillsd.install.result import InstallResult

if TYPE_CHECKING:  # `NamedTuple` evaluates its annotations, which would run a lazy import
    from skillsd.install.merge import MergedSkill
    from skillsd.install.staging import StagedSkill


class InstallPolicy(NamedTuple):
    """The overrides and the confirmation callback that the user has chosen."""

    force: bool = False
    allow_dangerous: bool = False
    dry_run: bool = False
    #: Called for each update that adds capabilities. It raises `SkillsdError` to refuse the update.
    confirm: Callable[[InstallResult], None] | None = None
    #: Merges local edits into a new version, or raises `SkillsdError`. Without it they are refused.
    merge: Callable[[StagedSkill, InstalledState], MergedSkill] | None = None
