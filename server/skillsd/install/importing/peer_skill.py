"""What another installer has recorded about one skill."""

import posixpath
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import quote

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.format.names import is_skill_file_name
from skillsd.install.sources.specifier import Source, parse_source


class PeerSkill(NamedTuple):
    #: The name of the installed directory.
    name: str
    #: The skill's directory or, with `search_name`, a source that contains it.
    source: Source | SkillsdError
    search_name: str | None = None
    version_range: str | None = None
    commit: str | None = None
    #: The git tree ID of the skill's directory.
    tree_id: str | None = None
    #: The `computedHash` of `skills-lock.json`.
    content_hash: str | None = None
    #: apm's hash of each file, by its path in the skill's directory.
    file_hashes: Mapping[str, str] = frozendict()
    #: The skills directories, as the lock file names them, that are searched first.
    directories: tuple[str, ...] = ()
    #: Whether the record may be of another scope, and so is skipped if nothing is installed.
    is_optional: bool = False


def build_git_source(url: str, ref: str | None, path: str | None) -> Source | SkillsdError:
    """Return the validated source for `path` at `ref` in the repository `url`, or the error."""
    path = path or ""
    if is_skill_file_name(posixpath.basename(path)):
        path = posixpath.dirname(path)
    ref = ref and ref.removeprefix("refs/heads/").removeprefix("refs/tags/")
    return try_parse_source(f"git+{url}{f'@{ref}' if ref else ''}#{quote(path)}")


def try_parse_source(specifier: str) -> Source | SkillsdError:
    try:
        return parse_source(specifier)
    except SkillsdError as error:
        return error


def make_invalid_peer_lock_error(path: str, reason: object) -> SkillsdError:
    message = f"{path} cannot be imported: {str(reason).rstrip('.')}."
    return SkillsdError(
        ErrorCode.INVALID_LOCK, f"{message} Restore the file from git, or let its tool rewrite it."
    )
