"""The `skillsd.lock` file, which records the source and digest of each installed skill.

A reader of version 1 drops unknown keys when it rewrites the file, and refuses a higher version.
A file is therefore written as version 2 exactly when it has a non-empty section other than
`skills`, or an entry with a key that version 1 lacks. A field with a default, added to `LockFile`
or `LockEntry`, needs no other change here.
"""

import glob
import os
from typing import Annotated, Any

import msgspec

from skillsd.bundle.files import DIGEST_PATTERN
from skillsd.bundle.names import is_directory_name
from skillsd.errors import ErrorCode, Problem, SkillsdError
from skillsd.system.json_store import (
    JsonObject,
    KeyValuePairs,
    check_format_version,
    read_object,
    write_json,
)

LOCK_FILE_NAME = "skillsd.lock"
FORMAT_VERSION = 2
_VERSION_1_ENTRY_KEYS = frozenset(
    {"source", "commit", "version", "registry", "digest", "text_only"}
)
_SECTIONS_KEYED_BY_DIRECTORY = ("skills", "plugins")


class PluginPin(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True):
    """How a plugin is taken from the marketplace that its lock entry's `source` names."""

    #: The marketplace's name. Empty if the source has no marketplace file.
    marketplace: str = ""
    #: The fields of the marketplace entry that determine the plugin's content.
    entry: dict[str, Any]
    #: The commit, package version or archive digest of content outside the locked commit.
    revision: str | None = None
    #: The version in the release tag that a dependent plugin's range selected.
    tag_version: str | None = None
    #: The version range, which may be empty, by `name` or `name@marketplace`.
    dependencies: dict[str, str] = {}
    #: Whether the download needs headers, which only the marketplace has.
    has_headers: bool = False


class LockEntry(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True):
    #: The specifier as `install` accepts it, with the requested ref or version.
    source: str
    commit: Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{40}([0-9a-f]{24})?$")] | None = None
    version: str | None = None
    registry: str | None = None
    digest: Annotated[str, msgspec.Meta(pattern=f"^{DIGEST_PATTERN.pattern}$")]
    text_only: bool = False
    #: The range within which `update` moves the version or tag of `source`.
    version_range: str | None = msgspec.field(default=None, name="range")
    #: Whether a reader of version 1 would fetch other files for `source`, as it would for an
    #: archive, a shared file or a rewritten link.
    assembled: bool = False
    plugin: PluginPin | None = None
    #: The installed name of each linked skill that lacks its default name, by the path from this
    #: skill to it in the source. The digest covers the links, which are rewritten to these names.
    renamed_siblings: dict[str, Annotated[str, msgspec.Meta(pattern=r"^\w[\w.+ -]*$")]] = {}


class Subscription(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True):
    """A source that was installed as a whole, so that `update` reports the skills that it gains."""

    version_range: str | None = msgspec.field(default=None, name="range")
    #: The path in the source of each known skill, whether or not it is installed.
    skills: tuple[str, ...] = ()


class ImportedLayout(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True):
    """How another installer left a skill. Each directory is a client's skills directory."""

    #: The directory that contains the skill, if it is not the install target's.
    directory: str | None = None
    links: tuple[str, ...] = ()
    copies: tuple[str, ...] = ()
    #: Maps a locked digest to that of the same version as the other installer wrote it.
    digests: dict[str, str] = {}


class LockFile(msgspec.Struct, frozen=True, kw_only=True):
    """The sections of a lock file. Each maps a string key to one type of entry."""

    #: By directory name.
    skills: dict[str, LockEntry] = {}
    #: By source specifier.
    subscriptions: dict[str, Subscription] = {}
    #: By the name in `skills`.
    imports: dict[str, ImportedLayout] = {}
    #: By directory name.
    plugins: dict[str, LockEntry] = {}


def read_lock_file(path: str) -> LockFile:
    """Return the contents of the lock file at `path`, or raise `invalid-lock`."""

    def build_object(pairs: KeyValuePairs) -> JsonObject:
        """Build an object from `pairs`, rejecting a duplicate key with a different value.

        A git merge may have kept the keys of both branches, and a mix of two lock entries
        identifies neither version.
        """
        json_object: JsonObject = {}
        for key, value in pairs:
            if json_object.setdefault(key, value) != value:
                raise _make_invalid_lock_error(
                    f"{path}: key {key[:100]!r} appears twice with different values. "
                    "Remove either occurrence."
                )
        return json_object

    document = read_object(path, build_object)
    if isinstance(document, Problem):
        raise _make_invalid_lock_error(f"{document} After a merge, check for conflict markers.")
    check_format_version(path, document, FORMAT_VERSION)
    version = document.get("version", None if document else 1)
    if version not in range(1, FORMAT_VERSION + 1):
        raise _make_invalid_lock_error(
            f'{path}: "version" must be an integer from 1 to {FORMAT_VERSION}; got {version!r:.40}.'
        )
    sections = {
        field.name: _parse_section(path, field, document.get(field.encode_name, {}))
        for field in msgspec.structs.fields(LockFile)
    }
    return LockFile(**sections)


def _parse_section(path: str, field: msgspec.structs.FieldInfo, section: object) -> dict[str, Any]:
    """Convert `section` to the type of `field`, entry by entry so that an error names the key."""
    if not isinstance(section, dict):
        raise _make_invalid_lock_error(
            f'{path}: "{field.encode_name}" must be an object; got {type(section).__name__}.'
        )
    entries: dict[str, Any] = {}
    for key, entry in section.items():
        if field.name in _SECTIONS_KEYED_BY_DIRECTORY and not is_directory_name(key):
            raise _make_invalid_lock_error(
                f'{path}: {key[:100]!r} in "{field.encode_name}" is not a valid directory name. '
                "Rename or remove the entry."
            )
        try:
            entries |= msgspec.convert({key: entry}, field.type)
        except msgspec.ValidationError as error:
            raise _make_invalid_lock_error(
                f'{path}: the entry for {key[:100]} in "{field.encode_name}" is invalid: {error}. '
                "Correct or remove it."
            ) from None
    return entries


def write_lock_file(path: str, lock_file: LockFile) -> None:
    """Write `lock_file` to `path` in the lowest format version that can represent it.

    Entries are sorted and have no timestamps, so the file changes only when an entry does.
    """
    sections = {
        name: dict(sorted(section.items()))
        for name, section in msgspec.to_builtins(lock_file).items()
        if section or name == "skills"
    }
    is_version_1 = sections.keys() == {"skills"} and all(
        map(is_version_1_entry, lock_file.skills.values())
    )
    write_json(path, {"version": 1 if is_version_1 else FORMAT_VERSION, **sections})


def is_version_1_entry(entry: LockEntry) -> bool:
    """Return whether a reader of version 1 understands all of `entry`."""
    return _VERSION_1_ENTRY_KEYS.issuperset(msgspec.to_builtins(entry))


def clear_unfinished_writes(path: str) -> None:
    """Delete the temporary files that an interrupted `write_lock_file` left for `path`."""
    for temporary_path in glob.glob(f"{glob.escape(os.path.realpath(path))}.{'[0-9a-f]' * 12}.tmp"):
        os.unlink(temporary_path)


def _make_invalid_lock_error(message: str) -> SkillsdError:
    return SkillsdError(ErrorCode.INVALID_LOCK, f"{message} Nothing was changed.")
