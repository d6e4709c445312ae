"""Reports which agent clients are connected, and what each one sees."""

import os
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from skillsd.api.client_events import NativeSkills, count_skills, describe_visibility
from skillsd.api.types import Snapshot
from skillsd.clients.adapter import Adapter, get_adapter
from skillsd.clients.changes import plan_changes, read_text
from skillsd.clients.names import CLIENT_NAMES
from skillsd.clients.record import Entries, SetupRecord
from skillsd.clients.setup import is_installed
from skillsd.clients.target import Target
from skillsd.system.directories import contains_home
from skillsd.system.generated import is_generated_command


class ClientStatus(NamedTuple):
    client: str
    title: str
    #: The levels at which `setup` has configured the client.
    connected: list[Literal["user", "project"]]
    #: The number of model-invocable skills that the client lists itself, and that it does not.
    native_skills: int
    other_skills: int
    #: What the user must still do, if anything.
    step: str

    def to_json(self) -> dict[str, Any]:
        return self._asdict()

    def __str__(self) -> str:
        counts = f"lists {self.native_skills} of {self.native_skills + self.other_skills} skills"
        if self.connected:
            scopes = ", ".join(self.connected)
            state = f"connected ({scopes}); it {counts}, and skillsd supplies the others."
        else:
            state = f"not connected; it {counts}."
        return f"{self.client}: {state} {self.step}".rstrip()


def list_client_statuses(snapshot: Snapshot) -> list[ClientStatus]:
    """Return the status of each installed or connected client."""
    statuses = []
    for adapter in map(get_adapter, CLIENT_NAMES):
        levels = _list_connected_levels(adapter, snapshot)
        if levels or is_installed(adapter):
            counts = count_skills(_get_native_skills(adapter, snapshot, bool(levels)))
            step = _find_step(adapter, levels)
            statuses.append(ClientStatus(adapter.name, adapter.title, levels, *counts, step))
    return statuses


def describe_skill_by_client(snapshot: Snapshot, name: str) -> dict[str, str]:
    """Return what each installed or connected client sees of the skill `name`."""
    skill, descriptions = snapshot.catalog.find_skill(name), {}
    for adapter in map(get_adapter, CLIENT_NAMES):
        is_connected = bool(_list_connected_levels(adapter, snapshot))
        if skill and (is_connected or is_installed(adapter)):
            native = _get_native_skills(adapter, snapshot, is_connected)
            descriptions[adapter.name] = describe_visibility(
                native, skill, is_connected=is_connected
            )
    return descriptions


def _get_native_skills(adapter: Adapter, snapshot: Snapshot, is_connected: bool) -> NativeSkills:
    entries = SetupRecord(adapter.name).entries
    if is_connected and adapter.hides_at_start:
        native = NativeSkills(snapshot, adapter.get_support(entries))
        entries = Entries({}, {skill.path: skill.path for skill in native.list_leaked_copies()})
    return NativeSkills(snapshot, adapter.get_support(entries))


def _list_connected_levels(
    adapter: Adapter, snapshot: Snapshot
) -> list[Literal["user", "project"]]:
    levels: list[Literal["user", "project"]] = []
    if _has_command(adapter, Target(adapter.name)):
        levels.append("user")
    root = snapshot.project.root
    if not contains_home(root) and _has_command(adapter, Target(adapter.name, root)):
        levels.append("project")
    return levels


def _has_command(adapter: Adapter, target: Target) -> bool:
    with suppress(OSError, ValueError):
        return is_generated_command(read_text(next(iter(adapter.list_edits(target))).path) or "")
    return False


def _find_step(adapter: Adapter, levels: list[Literal["user", "project"]]) -> str:
    if not levels:
        return f"Run `skillsd setup {adapter.name}`."
    if "user" in levels:
        edits = adapter.list_edits(Target(adapter.name))
        for change in plan_changes(adapter.name, edits, SetupRecord(adapter.name)):
            if change.error:
                return f"{change.path}: {change.error}"
            if change.action != "unchanged":
                return f"{os.path.basename(change.path)} is outdated. Run `skillsd setup`."
    return "" if adapter.is_approved() else adapter.user_step
