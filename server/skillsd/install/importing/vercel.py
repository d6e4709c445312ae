"""Reads `skills-lock.json` and `.skill-lock.json`, the lock files of the npm package `skills`."""

import os
import re
from hashlib import sha256

import msgspec

from skillsd.bundle.files import Bundle
from skillsd.errors import ErrorCode, Problem, SkillsdError
from skillsd.install.importing.peer_skill import (
    PeerSkill,
    build_git_source,
    make_invalid_peer_lock_error,
    try_parse_source,
)
from skillsd.install.sources.specifier import DirectorySource, Source
from skillsd.system.directories import get_home_directory
from skillsd.system.json_store import read_object

PROJECT_LOCK_NAME = "skills-lock.json"
PERSONAL_LOCK_NAME = ".skill-lock.json"
#: A file that `skills` neither installs nor hashes.
OMITTED_FILE_NAME = "metadata.json"
_MAX_VERSION = 3
# Version 1 sorts paths with `localeCompare`, in which these characters precede digits and letters.
_COLLATION_TABLE = str.maketrans("_-./", "\1\2\3\4")


class _Entry(msgspec.Struct, rename="camel"):
    source: str
    source_type: str = "github"
    source_url: str | None = None
    ref: str | None = None
    #: Written by `gh skill`, which shares the personal lock file.
    pinned_ref: str | None = None
    commit: str | None = None
    skill_path: str | None = None
    skill_name: str | None = None
    computed_hash: str | None = None
    skill_folder_hash: str | None = None


class _LockFile(msgspec.Struct):
    version: int
    skills: dict[str, _Entry]


def list_personal_lock_paths() -> list[str]:
    """Return where `skills` writes its personal lock file, then where `gh skill` does."""
    state_home = os.environ.get("XDG_STATE_HOME")
    parents = [os.path.join(state_home, "skills")] if state_home else []
    parents.append(os.path.join(get_home_directory(), ".agents"))
    return [os.path.join(parent, PERSONAL_LOCK_NAME) for parent in parents]


def read_skills(path: str) -> list[PeerSkill]:
    """Return the skills of the lock file at `path`, or raise `invalid-lock`."""
    if isinstance(document := read_object(path), Problem):
        raise make_invalid_peer_lock_error(path, f"line {document.line or 1}: {document.message}")
    try:
        lock_file = msgspec.convert(document, _LockFile)
    except msgspec.ValidationError as error:
        raise make_invalid_peer_lock_error(path, error) from None
    if lock_file.version > _MAX_VERSION:
        message = f"{path} has version {lock_file.version}; skillsd reads at most {_MAX_VERSION}."
        raise SkillsdError(ErrorCode.NEWER_FORMAT, f"{message} Upgrade skillsd.")
    return [
        PeerSkill(
            _get_directory_name(name),
            _build_source(entry, os.path.dirname(path)),
            None if entry.skill_path and _is_git_entry(entry) else entry.skill_name or name,
            commit=entry.commit,
            tree_id=entry.skill_folder_hash,
            content_hash=entry.computed_hash or entry.skill_folder_hash,
            directories=(".agents/skills", "~/.agents/skills"),
            is_optional=os.path.basename(path) == PERSONAL_LOCK_NAME,
        )
        for name, entry in lock_file.skills.items()
    ]


def has_content_hash(files: Bundle, content_hash: str) -> bool:
    """Return whether `files` have `content_hash` by the rule of version 2 or of version 1."""
    hasher, version_1_hasher = sha256(), sha256()
    for path in sorted(files, key=os.fsencode):
        data = files[path].data
        data = data if b"\0" in data else data.replace(b"\r\n", b"\n")
        hasher.update(b"%b\0%d\0%b" % (os.fsencode(path), len(data), data))
    for path in sorted(files, key=lambda path: path.casefold().translate(_COLLATION_TABLE)):
        version_1_hasher.update(os.fsencode(path) + files[path].data)
    return content_hash in (hasher.hexdigest(), version_1_hasher.hexdigest())


def _get_directory_name(name: str) -> str:
    """Return the directory that `skills` creates for the skill `name`."""
    directory_name = re.sub(r"[^a-z0-9._]+", "-", name.lower()).strip(".-")
    return directory_name or name


def _is_git_entry(entry: _Entry) -> bool:
    return entry.source_type not in ("local", "node_modules", "well-known", "download")


def _build_source(entry: _Entry, lock_directory: str) -> Source | SkillsdError:
    if entry.source_type in ("local", "node_modules"):
        parent = "node_modules" if entry.source_type == "node_modules" else ""
        return DirectorySource(os.path.normpath(os.path.join(lock_directory, parent, entry.source)))
    url = entry.source_url or entry.source
    if not _is_git_entry(entry):
        return try_parse_source(url if "://" in url else f"https://{url}")
    if ":" not in url:
        host = "gitlab.com" if entry.source_type == "gitlab" else "github.com"
        url = f"https://{host}/{url.removesuffix('.git')}.git"
    return build_git_source(url, entry.ref or entry.pinned_ref, entry.skill_path)
