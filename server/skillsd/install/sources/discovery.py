"""Discovery of the skill directories in a source's file tree."""

from collections import deque
from typing import NamedTuple

from skillsd.bundle.private_files import is_dependency_directory
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.format.names import is_skill_file_name
from skillsd.install.sources.file_tree import (
    FileTree,
    TreeEntry,
    UnresolvedPathError,
    find_tree_entry,
    is_within,
    join_path,
    resolve_tree_path,
)
from skillsd.spelling import format_suggestion
from skillsd.system.log import log_debug
from skillsd.system.walk import EXCLUDED_DIRECTORY_NAMES

STAGING_PREFIX = ".skillsd-"
_DIRECTORY_LIMIT = 50_000


class DiscoveredSkills(NamedTuple):
    #: The SKILL.md of each skill by its directory, sorted. A broken link stays a `link` entry.
    skill_files: dict[str, TreeEntry]
    #: The submodules outside any skill, which may contain more skills.
    submodules: list[str]


def resolve_subpath(tree: FileTree, subpath: str, source: str, *, has_refs: bool) -> str:
    """Return the real directory that `subpath` names in `tree`, the content of `source`.

    A Markdown file, such as a README, stands for its directory.
    """
    path = ""
    for name in filter(None, subpath.split("/")):
        if name not in (entries := tree.list_entries(path)):
            hint = format_suggestion(name, entries)
            hint = hint or (" Specify a branch, tag or commit after `@`." if has_refs else "")
            message = f"Directory {join_path(path, name)} does not exist in {source}.{hint}"
            raise SkillsdError(ErrorCode.NO_SKILL, message)
        try:
            real_path, entry = resolve_tree_path(tree, join_path(path, name))
        except UnresolvedPathError as error:
            message = f"The symbolic link {join_path(path, name)} in {source} {error}."
            raise SkillsdError(
                ErrorCode.UNSAFE_LINK, f"{message} Specify the skill's real directory."
            ) from None
        if entry.kind == "submodule":
            message = f"{real_path} in {source} is a submodule."
            raise SkillsdError(
                ErrorCode.NO_SKILL, f"{message} Install from the URL that .gitmodules gives for it."
            )
        if entry.kind == "folder":
            path = real_path
        elif not name.lower().endswith(".md"):
            message = f"{real_path} in {source} is not a directory."
            raise SkillsdError(
                ErrorCode.NO_SKILL,
                f"{message} Specify the skill's directory, or download an archive and install it.",
            )
    return path


def find_skill_file(tree: FileTree, directory: str) -> str | None:
    """Return the name of the SKILL.md in `directory`, in its letter case, if there is one."""
    entries = tree.list_entries(directory)
    names = (name for name in entries if is_skill_file_name(name))
    return next((name for name in names if entries[name].kind != "folder"), None)


def find_skills(tree: FileTree, root: str, source: str) -> DiscoveredSkills:
    """Return the skills of `tree` at or below `root`, and those to which a link there points.

    A SKILL.md below another skill is part of that skill, unless it is in a `skills` directory or
    the other skill is the root of the tree.
    """
    skill_files: dict[str, TreeEntry] = {}
    submodules = []
    queue, visited_directories = deque([(root, False)]), set()
    while queue:
        directory, is_in_skill = queue.popleft()
        entries = tree.list_entries(directory)
        if directory in visited_directories or (
            directory != root and is_dependency_directory("", entries)
        ):
            continue
        visited_directories.add(directory)
        if len(visited_directories) > _DIRECTORY_LIMIT:
            message = f"{source} exceeds the limit of {_DIRECTORY_LIMIT:,} directories."
            raise SkillsdError(
                ErrorCode.LIMIT_EXCEEDED, f"{message} Specify the skill's own directory."
            )
        if file_name := find_skill_file(tree, directory):
            skill_files |= _resolve_skill_file(tree, directory, file_name)
            is_in_skill = bool(directory)
        for name, entry in entries.items():
            if (is_in_skill and name != "skills") or _is_excluded_name(name):
                continue
            path = join_path(directory, name)
            if entry.kind == "folder":
                queue.append((path, False))
            elif entry.kind == "submodule" and not file_name:
                submodules.append(path)
            elif entry.kind == "link" and root:
                target = find_tree_entry(tree, path)
                if target and target[1].kind == "folder" and not is_within(root, target[0]):
                    queue.append((target[0], False))
    if not skill_files:
        hint = f" Its submodules were not fetched: {', '.join(submodules[:10])}." * bool(submodules)
        raise SkillsdError(
            ErrorCode.NO_SKILL,
            f"No SKILL.md found in {source} (searched the root and its subdirectories).{hint} "
            "Specify a source that contains a SKILL.md file.",
        )
    log_debug(
        "install.discovered", skill_count=len(skill_files), directory_count=len(visited_directories)
    )
    return DiscoveredSkills(dict(sorted(skill_files.items())), sorted(submodules))


def _is_excluded_name(name: str) -> bool:
    return (
        name in (*EXCLUDED_DIRECTORY_NAMES, ".", "..")
        or "\\" in name
        or name.startswith(STAGING_PREFIX)
        or is_dependency_directory(name)
    )


def _resolve_skill_file(tree: FileTree, directory: str, name: str) -> dict[str, TreeEntry]:
    """Return the skill whose file is `name` in `directory`, or the skill to which it links."""
    entry = tree.list_entries(directory)[name]
    if entry.kind == "link" and (target := find_tree_entry(tree, join_path(directory, name))):
        target_directory, _, target_name = target[0].rpartition("/")
        return {target_directory if is_skill_file_name(target_name) else directory: target[1]}
    return {directory: entry}
