"""Subscriptions to whole sources: the skills that a source has gained, moved or lost."""

import os
import posixpath
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache, partial
from typing import NamedTuple

from msgspec.structs import replace

from skillsd.errors import SkillsdError
from skillsd.install.lockfile import LockEntry, LockFile, Subscription
from skillsd.install.sources.fetcher import Fetcher
from skillsd.install.sources.specifier import (
    DirectorySource,
    GitSource,
    Source,
    format_source_origin,
    make_source_absolute,
    parse_source,
)
from skillsd.install.staging import format_recorded_source
from skillsd.install.targets import InstallTarget
from skillsd.install.transaction import InstallTransaction
from skillsd.install.version_ranges import VersionResolver


class NewSkill(NamedTuple):
    """A skill of a subscribed source that is neither installed nor known to the subscription."""

    name: str
    #: The specifier that installs the skill.
    source: str


class SourceChanges(NamedTuple):
    #: The key of every skill that the source has now.
    keys: Collection[str]
    added: dict[str, NewSkill]
    #: The new specifier of each installed skill that has moved, by name.
    moved: dict[str, str]
    removed: list[str]


def subscribe(
    transaction: InstallTransaction,
    whole_source: Source,
    skill_sources: Iterable[Source],
    version_range: str | None,
    *,
    is_absolute_input: bool,
) -> None:
    """Subscribe to `whole_source`, which has `skill_sources`, if one of them is installed.

    This replaces a subscription to another ref.
    """
    source, *specifiers = (
        format_recorded_source(parsed, transaction.target, is_absolute_input=is_absolute_input)
        for parsed in (whole_source, *skill_sources)
    )
    origin = _get_origin(source)
    keys = {_make_key(origin, specifier) for specifier in specifiers}
    subscriptions = {
        other_source: subscription
        for other_source, subscription in transaction.lock_file.subscriptions.items()
        if _get_origin(other_source) != origin
    }
    subscription = Subscription(version_range=version_range, skills=tuple(sorted(keys)))
    can_grow = keys != {"."} or isinstance(whole_source, GitSource | DirectorySource)
    if can_grow and list_members(source, subscription, transaction.lock_entries):
        subscriptions[origin if version_range else source] = subscription
        transaction.replace_lock_file(replace(transaction.lock_file, subscriptions=subscriptions))


def remove_unused_subscriptions(transaction: InstallTransaction) -> None:
    """End each subscription of which no skill is installed."""
    subscriptions = {
        source: subscription
        for source, subscription in transaction.lock_file.subscriptions.items()
        if list_members(source, subscription, transaction.lock_entries)
    }
    transaction.replace_lock_file(replace(transaction.lock_file, subscriptions=subscriptions))


def list_members(
    source: str, subscription: Subscription, entries: Mapping[str, LockEntry]
) -> dict[str, str]:
    """Return the key of each of `entries` that `subscription` knows, by skill name."""
    known_keys = set(subscription.skills)
    return {name: key for name, key in _index_keys(source, entries).items() if key in known_keys}


def find_source_changes(
    target: InstallTarget,
    lock_file: LockFile,
    source: str,
    failed_names: Collection[str],
    fetcher: Fetcher,
    versions: VersionResolver,
) -> SourceChanges:
    """Compare the subscribed `source` with `lock_file`.

    Only the skills in `failed_names`, which were not at their paths, can be moved or removed.
    """
    subscription, origin = lock_file.subscriptions[source], _get_origin(source)
    parsed_source = make_source_absolute(parse_source(source), target.base_directory)
    if subscription.version_range:
        parsed_source = versions.resolve_range(parsed_source, subscription.version_range)
    format_source = partial(
        format_recorded_source, target=target, is_absolute_input=os.path.isabs(source)
    )
    candidates = {
        _make_key(origin, format_source(candidate.source)): candidate
        for candidate in fetcher.list_candidates(parsed_source)
        if not candidate.skip_reason
    }
    known_keys = {*subscription.skills, *_index_keys(source, lock_file.skills).values()}
    added = {
        key: NewSkill(candidate.name, format_source(_apply_range(candidate.source, subscription)))
        for key, candidate in candidates.items()
        if key not in known_keys
    }
    moved, removed = {}, []
    for name, old_key in list_members(source, subscription, lock_file.skills).items():
        if name not in failed_names or old_key in candidates:
            continue
        new_keys = [key for key in added if added[key].name == name] or [
            key for key in added if posixpath.basename(key) == posixpath.basename(old_key)
        ]
        if len(new_keys) == 1:
            del added[new_keys[0]]
            moved[name] = format_source(candidates[new_keys[0]].source, with_root=True)
        else:
            removed.append(name)
    return SourceChanges(candidates.keys(), added, moved, removed)


def record_source_changes(
    transaction: InstallTransaction, changes: Mapping[str, SourceChanges], *, ignore_new: bool
) -> None:
    """Bring each subscription in `changes` in line with its source and the installed skills.

    With `ignore_new`, the added skills become known, and are not reported again.
    """
    subscriptions = dict(transaction.lock_file.subscriptions)
    for source, source_changes in changes.items():
        known_keys, current_keys = set(subscriptions[source].skills), set(source_changes.keys)
        locked_keys = set(_index_keys(source, transaction.lock_entries).values())
        keys = (known_keys & (current_keys | locked_keys)) | (current_keys & locked_keys)
        if ignore_new:
            keys |= source_changes.added.keys()
        subscriptions[source] = replace(subscriptions[source], skills=tuple(sorted(keys)))
    transaction.replace_lock_file(replace(transaction.lock_file, subscriptions=subscriptions))


def _apply_range(source: Source, subscription: Subscription) -> Source:
    """Return `source` with the range of `subscription`, if any, in place of the resolved tag."""
    if subscription.version_range and isinstance(source, GitSource):
        return source._replace(ref=subscription.version_range)
    return source


def _index_keys(source: str, entries: Mapping[str, LockEntry]) -> dict[str, str]:
    """Return the key that each of `entries` has in a subscription to `source`, by skill name."""
    origin = _get_origin(source)
    return {
        name: _make_key(origin, entry.source)
        for name, entry in entries.items()
        if entry.version is None
    }


def _make_key(origin: str, skill_source: str) -> str:
    """Return the path of `skill_source` below `origin`, or else its specifier without a ref."""
    skill_origin = _get_origin(skill_source)
    if skill_origin == origin:
        return "."
    is_below = skill_origin.startswith((f"{origin}/", f"{origin}#"))
    return skill_origin[len(origin) + 1 :] if is_below else skill_origin


@lru_cache(maxsize=4096)
def _get_origin(specifier: str) -> str:
    """Return `specifier` without its ref. An invalid one is reported when it is fetched."""
    try:
        return format_source_origin(parse_source(specifier))
    except SkillsdError:
        return specifier
