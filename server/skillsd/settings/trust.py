"""The trust store: the projects that the user trusts, and their permanently approved commands."""

import os
from collections.abc import Callable
from typing import NamedTuple

from skillsd.errors import ErrorCode, Problem, SkillsdError
from skillsd.system import directories
from skillsd.system.files import FileDependencies, write_file_atomically
from skillsd.system.json_store import JsonObject, edit_object, find_newer_format, read_object
from skillsd.system.paths import is_same_path

FORMAT_VERSION = 1


class Project(NamedTuple):
    #: The start directory, with symbolic links resolved.
    start: str
    #: The git root, or else the start directory. Trust is granted to this directory.
    root: str
    in_git: bool
    trusted: bool = False
    approved_commands: frozenset[str] = frozenset()
    #: Every trusted project. A repository inside this one must be trusted separately.
    trusted_roots: frozenset[str] = frozenset()


def get_trust_file_path() -> str:
    return os.path.join(directories.get_data_directory(), "trust.json")


def find_project_repository(start: str) -> str | None:
    """Return the git root of `start`, unless that root is a home directory.

    Trust is recursive, so it would apply to every file that the user downloads.
    """
    root = directories.find_git_root(start)
    return None if root and root != start and directories.contains_home(root) else root


def find_project_root(start: str) -> str:
    return find_project_repository(start) or start


def is_trusted_root(project: Project, root: str) -> bool:
    return any(is_same_path(root, trusted_root) for trusted_root in project.trusted_roots)


def _find_store_problem(stored: JsonObject) -> Problem | None:
    """Return a problem if the trust store `stored` has a newer version or an invalid structure."""
    if problem := find_newer_format(get_trust_file_path(), stored, FORMAT_VERSION):
        return problem
    has_known_version = not stored or stored.get("version") == FORMAT_VERSION
    projects = stored.get("projects", {})
    if (
        has_known_version
        and isinstance(projects, dict)
        and all(
            isinstance(record, dict) and isinstance(record.get("approved", []), list)
            for record in projects.values()
        )
    ):
        return None
    cause = (
        "`projects` must map each path to an object whose `approved` is a list"
        if has_known_version
        else f"`version` must be {FORMAT_VERSION}; got {stored.get('version')!r:.40}"
    )
    return Problem(
        get_trust_file_path(),
        f"The trust store is corrupt: {cause}. Repair or delete the file, then run "
        "`skillsd trust` again.",
    )


def load_project(start: str, dependencies: FileDependencies, problems: list[Problem]) -> Project:
    """Return the project that contains `start`, with its trust state.

    If the trust store is invalid, the project is untrusted and a problem is appended to `problems`.
    """
    git_root = find_project_repository(start)
    for directory in directories.iter_ancestors(start, git_root):
        dependencies.track_path(os.path.join(directory, ".git"), existence_only=True)
    project = Project(start, git_root or start, git_root is not None)
    stored = (
        read_object(get_trust_file_path()) if dependencies.track_path(get_trust_file_path()) else {}
    )
    if problem := stored if isinstance(stored, Problem) else _find_store_problem(stored):
        problems.append(problem)
        return project
    assert isinstance(stored, dict)
    records = stored.get("projects", {})
    approved_commands = frozenset(
        str(key)
        for root, record in records.items()
        if is_same_path(root, project.root)
        for key in record.get("approved", [])
    )
    roots = frozenset(root for root, record in records.items() if record.get("trusted") is True)
    project = project._replace(approved_commands=approved_commands, trusted_roots=roots)
    return project._replace(trusted=is_trusted_root(project, project.root))


def _edit_projects(edit: Callable[[JsonObject], object]) -> None:
    def validate_and_edit(stored: JsonObject) -> None:
        if problem := _find_store_problem(stored):
            raise SkillsdError(ErrorCode.INVALID_SETTINGS, f"{problem} Nothing was changed.")
        stored["version"] = FORMAT_VERSION
        edit(stored.setdefault("projects", {}))

    os.makedirs(directories.get_data_directory(), mode=0o700, exist_ok=True)
    edit_object(get_trust_file_path(), validate_and_edit)


def grant_trust(root: str) -> None:
    _edit_projects(lambda projects: projects.setdefault(root, {}).update(trusted=True))
    write_file_atomically(_get_timestamp_path(root), b"", durable=False)


def _get_timestamp_path(root: str) -> str:
    name = directories.make_path_key(root)
    return os.path.join(directories.get_data_directory(), "trust-times", name)


def read_trust_time(root: str) -> float:
    """Return when the user last trusted `root`, in seconds since the epoch, or 0 if unknown."""
    try:
        return os.path.getmtime(_get_timestamp_path(root))
    except OSError:
        return 0.0


def revoke_trust(root: str) -> None:
    """Remove the trust record of `root`, including its approved commands."""

    def remove_records(projects: JsonObject) -> None:
        for stored_root in [key for key in projects if is_same_path(key, root)]:
            del projects[stored_root]

    _edit_projects(remove_records)


def store_approval(root: str, key: str) -> None:
    def add_approval(projects: JsonObject) -> None:
        record = projects.setdefault(root, {})
        record["approved"] = sorted({*map(str, record.get("approved", [])), key})

    _edit_projects(add_approval)
