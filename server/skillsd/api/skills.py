"""Lists and watches the skills of a workspace."""

from collections.abc import AsyncIterator, Iterable, Sequence
from functools import partial
lazy import asyncio

from skillsd.catalog.skill import Actor
from skillsd.catalog.skill_info import SkillInfo, list_skills
from skillsd.catalog.snapshot import Snapshot
from skillsd.catalog.workspace import StrPath, Workspace
from skillsd.errors import Problem
from skillsd.runtime import usage
from skillsd.system.paths import to_strings
lazy from skillsd.api.watch import watch_snapshots
lazy from skillsd.format.arguments import join_arguments


def list_skill_infos(snapshot: Snapshot, actor: Actor | None = None) -> list[SkillInfo]:
    """Return the skills that `actor` may invoke, or every skill, with their usage counts."""
    return add_usage_counts(snapshot.project.root, list_skills(snapshot, actor))


def list_skills_and_problems(
    workspace: Workspace, actor: Actor | None, files: Iterable[StrPath]
) -> tuple[list[SkillInfo], list[Problem]]:
    """Return the results of `Host.skills` and `Host.problems` from a single scan."""
    snapshot = workspace.get_snapshot(files)
    return list_skill_infos(snapshot, actor), snapshot.catalog.list_problems()


def list_skill_names(workspace: Workspace) -> list[str]:
    """Return every skill name in `workspace`, without reading any skill's file."""
    return list(workspace.get_snapshot().catalog.skills)


def add_usage_counts(project_root: str, skills: list[SkillInfo]) -> list[SkillInfo]:
    """Return `skills` with `uses` and `last_used` set from the usage record of `project_root`."""
    totals = usage.read_totals(project_root)
    return [
        skill._replace(uses=total.uses, last_used=total.last_used)
        if (total := totals.get(skill.name)) and skill.state != "shadowed"
        else skill
        for skill in skills
    ]


async def watch_skills(
    workspace: Workspace, files: Iterable[StrPath]
) -> AsyncIterator[list[SkillInfo]]:
    """Yield every skill now, and again after each change to a skill or to the settings."""
    take_snapshot = partial(workspace.get_snapshot, to_strings("files", files))
    previous = await asyncio.to_thread(take_snapshot)
    yield await asyncio.to_thread(list_skill_infos, previous)
    async for snapshot in watch_snapshots(workspace, take_snapshot, previous):
        # A request with other `files` replaces the workspace's snapshot, but not its catalog.
        if snapshot.catalog is not previous.catalog:
            previous = snapshot
            yield await asyncio.to_thread(list_skill_infos, snapshot)


def join_invocation(arguments: Sequence[str]) -> str:
    """Return `/name args` from one argument, or from the arguments into which a shell split it."""
    if len(arguments) == 1:
        return arguments[0]
    return f"{arguments[0]} {join_arguments(list(arguments[1:]))}"
