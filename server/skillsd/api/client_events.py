"""What the adapters of agent clients need: events, replies and each client's view of the skills."""

from collections.abc import Sequence
from typing import NamedTuple

from skillsd.integration.events import (
    DEFERRED_LOAD_TEXT,
    ClientEvent,
    ClientReply,
    EventKind,
    NativeSupport,
    ToolCall,
)
lazy from skillsd.catalog.skill import Skill
lazy from skillsd.catalog.snapshot import Snapshot
lazy from skillsd.catalog.workspace import Workspace, open_workspace
lazy from skillsd.integration.dispatch import answer_event
lazy from skillsd.integration.listing import list_unlisted_skills
lazy from skillsd.integration.native import NativeSkills
lazy from skillsd.integration.state import get_state_directory
lazy from skillsd.settings.client_directories import get_codex_home, get_xdg_config_home
lazy from skillsd.trigger.listing import sort_by_ownership

__all__ = [
    "DEFERRED_LOAD_TEXT",
    "ClientEvent",
    "ClientReply",
    "EventKind",
    "NativeSkills",
    "NativeSupport",
    "ToolCall",
    "Workspace",
    "answer_event",
    "count_skills",
    "describe_visibility",
    "get_codex_home",
    "get_state_directory",
    "get_xdg_config_home",
    "list_command_skills",
    "open_workspace",
]


class SkillCounts(NamedTuple):
    """The number of model-invocable skills that a client lists itself, and that it does not."""

    native: int
    added: int


def count_skills(native: NativeSkills) -> SkillCounts:
    skills = native.snapshot.list_invocable_skills("model")
    return SkillCounts(sum(map(native.has_skill, skills)), len(list_unlisted_skills(native)))


def list_command_skills(snapshot: Snapshot) -> Sequence[Skill]:
    """Return the skills that the user may invoke, with the user's own first."""
    return sort_by_ownership(snapshot.list_invocable_skills("user"))


def describe_visibility(native: NativeSkills, skill: Skill, *, is_connected: bool) -> str:
    """Return what the client, and its model, sees of `skill`."""
    denial = native.snapshot.get_denial(skill, "model")
    if native.is_disabled(skill):
        return "disabled in the client's own settings"
    if native.renders_skill(skill):
        return "found and rendered by the client"
    if not native.has_skill(skill):
        if not is_connected:
            return "not found without `skillsd setup`"
        return "not listed to the model" if denial else "listed and rendered by skillsd"
    is_leaked = denial and any(
        copy in native.list_copies(skill) for copy in native.list_leaked_copies()
    )
    if not is_connected:
        return "found, but not rendered" + (", and listed to the model" if is_leaked else "")
    if is_leaked:
        return "listed by the client, and refused to the model by skillsd"
    return f"{'found' if denial else 'listed'} by the client, and rendered by skillsd"
