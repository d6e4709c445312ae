"""What the resident process needs in order to keep workspaces between requests."""

lazy from skillsd.catalog.workspace import WORKSPACE_CACHE, Workspace
lazy from skillsd.runtime.usage_store import insert_use
lazy from skillsd.settings.config import get_user_config_path
lazy from skillsd.settings.daemon import read_daemon_options
lazy from skillsd.system.step_limit import StepLimit
lazy from skillsd.trigger.matching import has_pending_embeddings, match_skills

__all__ = [
    "WORKSPACE_CACHE",
    "Workspace",
    "count_loaded_skills",
    "get_user_config_path",
    "insert_use",
    "read_daemon_options",
    "refresh_workspace",
]


def count_loaded_skills(workspace: Workspace) -> int:
    snapshot = workspace.latest_snapshot
    return len(snapshot.catalog.skills) if snapshot else 0


def refresh_workspace(workspace: Workspace) -> bool:
    """Update the catalog and the indexes of `workspace`, if a request has loaded it.

    Take at most one slow step, and return whether more remain.
    """
    if (previous := workspace.latest_snapshot) is None:
        return False
    snapshot, scan_count = previous, previous.catalog.scan_count
    # The second scan starts the watch. If that reports no events, each request rescans anyway.
    if scan_count < 2 or not workspace.poll_interval_seconds:
        snapshot = workspace.get_snapshot(previous.files)
    has_changed = snapshot is not previous or snapshot.catalog.scan_count != scan_count
    with StepLimit(lambda: 1) as limit:
        if has_changed or has_pending_embeddings(snapshot):
            match_skills(snapshot, "skill", limit=1)
    return limit.is_reached
