"""Lists and resolves a skill's files. No path outside its directory or plugin is returned."""

import os

from skillsd.catalog.skill import Skill
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.system.paths import is_inside, make_relative_posix_path
from skillsd.system.walk import DirectoryWalk, is_excluded_from_skill

LISTED_FILE_LIMIT = 200


def list_bundled_files(skill: Skill, limit: int = LISTED_FILE_LIMIT) -> list[str]:
    """Return up to `limit` paths relative to the directory of `skill`, shallowest first.

    SKILL.md is excluded. The list may be incomplete, because the walk is bounded too. It does not
    control access: `resolve_bundled_path` resolves a file whether or not it is listed.
    """
    if skill.is_command:
        return []
    real_directory, files = os.path.realpath(skill.directory), list[str]()
    walk = DirectoryWalk(skill.directory, limit * 10, prune=is_excluded_from_skill)
    for entry in walk.iter_files():
        if len(files) == limit:
            break
        is_contained = not entry.is_symlink() or is_inside(
            os.path.realpath(entry.path), real_directory
        )
        if is_contained and entry.path != skill.path and os.path.isfile(entry):
            files.append(make_relative_posix_path(entry.path, skill.directory))
    return files


def resolve_readable_path(skill: Skill, relative_path: str) -> str:
    """Return the real path of a file of `skill` or, if it has one, of its plugin.

    The path is tried against the skill's directory, then against the plugin's root. The caller
    must check that the file does not belong to a hidden skill.
    """
    if plugin := skill.location.plugin:
        root = os.path.realpath(plugin.root)
        text = relative_path.replace("\0", "\ufffd").replace("${CLAUDE_PLUGIN_ROOT}", root)
        for directory in (skill.directory, root):
            path = os.path.realpath(os.path.join(directory, text))
            if is_inside(path, root) and os.path.isfile(path):
                is_private = any(name.startswith(".") for name in path[len(root) :].split(os.sep))
                if not is_private:
                    return path
                break
    return resolve_bundled_path(skill, relative_path)


def resolve_bundled_path(skill: Skill, relative_path: str) -> str:
    """Return the real path of the file `relative_path` in the directory of `skill`."""
    if skill.is_command:
        raise SkillsdError(
            ErrorCode.NOT_FOUND,
            f"Cannot read `{relative_path[:200]}`: skill `{skill.name}` is a command file and has "
            "no bundled files.",
        )
    joined_path = os.path.join(skill.directory, relative_path.replace("\0", "\ufffd"))
    if os.path.normpath(joined_path) == skill.path:
        return skill.real_path
    path = os.path.realpath(joined_path)
    if not is_inside(path, os.path.realpath(skill.directory)):
        message = (
            f"`{relative_path}` is outside the directory of skill `{skill.name}`. "
            "Use a path inside that directory."
        )
        raise SkillsdError(ErrorCode.PERMISSION_DENIED, message)
    if not os.path.isfile(path):
        file_list = ", ".join(list_bundled_files(skill, 20)) or "none"
        message = (
            f"Skill `{skill.name}` has no file `{relative_path}`. Available files: {file_list}."
        )
        raise SkillsdError(ErrorCode.NOT_FOUND, message)
    return path
