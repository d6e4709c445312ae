"""Opens marketplaces, and stages their requested or locked plugins."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from skillsd.catalog.plugins.policy import find_source_violation
from skillsd.catalog.plugins.reader import get_object
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.install.lockfile import LockEntry, PluginPin, read_lock_file
from skillsd.install.plugins.entry_sources import EntryFetcher, get_source_type
from skillsd.install.plugins.marketplace import (
    Marketplace,
    find_known_marketplace,
    format_policy_source,
    normalize_marketplace_source,
    open_marketplace,
)
from skillsd.install.plugins.staging import PluginRequest, ScanPredicate, stage_plugins
from skillsd.install.plugins.trees import SourceTree, open_source_tree
from skillsd.install.sources.resolution import parse_user_source, resolve_source_specifier
from skillsd.install.sources.specifier import (
    GitSource,
    Source,
    WebSource,
    is_absolute_specifier,
    make_source_absolute,
    parse_source,
)
from skillsd.install.staging import format_recorded_source
from skillsd.install.targets import InstallTarget
from skillsd.install.transaction import InstallTransaction, open_install_transaction
from skillsd.install.upstream import StagingResults, make_locked_digest_error
from skillsd.system.json_store import JsonObject


def get_pin(entry: LockEntry) -> PluginPin:
    return entry.plugin or PluginPin(entry={})


class PluginResolver:
    """Opens marketplaces and stages plugins for `target`.

    `other_versions` has the version of each plugin that is enabled outside `target`, by name.
    """

    def __init__(
        self,
        target: InstallTarget,
        entry_fetcher: EntryFetcher,
        other_versions: Mapping[str, str | None],
    ) -> None:
        self.target = target
        self.locked_entries = read_lock_file(target.lock_path).plugins
        self._transaction: InstallTransaction | None = None
        self._entry_fetcher, self.other_versions = entry_fetcher, other_versions
        self._marketplaces: dict[tuple[type, Source], Marketplace | SkillsdError] = {}

    @contextmanager
    def open_transaction(self) -> Iterator[InstallTransaction]:
        """Yield a transaction for `target`, and resolve against its lock entries."""
        with open_install_transaction(self.target) as transaction:
            self._transaction, self.locked_entries = transaction, transaction.lock_entries
            yield transaction

    def _is_new_content(self, name: str, digest: str) -> bool:
        """Return whether an open transaction would have to write the plugin with `digest`."""
        transaction = self._transaction
        return (
            transaction is not None and transaction.inspect_installed_skill(name).digest != digest
        )

    def check_source_allowed(self, source: Source) -> None:
        settings = self._entry_fetcher.settings
        if violation := find_source_violation(settings, format_policy_source(source)):
            raise SkillsdError(ErrorCode.PERMISSION_DENIED, violation)

    def open_marketplace(self, source: Source) -> Marketplace:
        """Return the marketplace in `source`, fetching it once, if managed settings allow it."""
        if (key := (type(source), source)) not in self._marketplaces:
            try:
                self.check_source_allowed(source)
                self._marketplaces[key] = open_marketplace(source, self._entry_fetcher.fetcher)
            except SkillsdError as error:
                self._marketplaces[key] = error
        if isinstance(marketplace := self._marketplaces[key], SkillsdError):
            raise marketplace
        return marketplace

    def resolve_specifier(self, text: str) -> tuple[Source, list[str]]:
        """Return the source that the user means by `text`, and the plugin that it names, if any."""
        fetcher, text = self._entry_fetcher.fetcher, text.strip()
        start = self._entry_fetcher.settings.project.start
        if os.path.isdir(os.path.join(start, text)) and text and not os.path.isabs(text):
            text = os.path.join(os.curdir, text)
        match = re.fullmatch(r"(?:([\w.-]+)@)?([\w.-]+)", text)
        if match and (known_source := self.find_named_marketplace(match[2])):
            return known_source, [match[1]] if match[1] else []
        source = parse_user_source(text, start)
        # Only its server knows whether a URL is a repository, or where a page's branch name ends.
        is_page = isinstance(source, GitSource) and source.ref and source.subpath
        source = normalize_marketplace_source(source)
        if is_page or isinstance(source, WebSource):
            source = normalize_marketplace_source(resolve_source_specifier(text, start, fetcher))
        return source, []

    def format_source(self, source: Source, specifier: str = "/") -> str:
        """Return `source` as the lock file records it. `specifier` is what the user typed."""
        return format_recorded_source(
            source, self.target, is_absolute_input=is_absolute_specifier(specifier)
        )

    def parse_recorded_source(self, entry: LockEntry) -> Source:
        return make_source_absolute(parse_source(entry.source), self.target.base_directory)

    def find_named_marketplace(self, name: str) -> Source | None:
        """Return the source of the marketplace `name` that the lock file or the settings know."""
        for entry in self.locked_entries.values():
            if entry.plugin and entry.plugin.marketplace == name:
                return self.parse_recorded_source(entry)
        return find_known_marketplace(self._entry_fetcher.settings, name)

    def stage_requests(
        self,
        names: list[str],
        build_request: Callable[[str], PluginRequest],
        needs_scan: ScanPredicate | None = None,
    ) -> StagingResults:
        """Stage the request that `build_request` returns for each of `names`, or keep its error."""
        results: StagingResults = {}
        requests = {}
        for name in names:
            try:
                requests[name] = build_request(name)
            except SkillsdError as error:
                results[name] = error
        return results | stage_plugins(
            self.target, requests, self._entry_fetcher, needs_scan or self._is_new_content
        )

    def stage_locked(self, entries: Mapping[str, LockEntry]) -> StagingResults:
        """Stage each of `entries` at its locked revision, and require its locked digest."""
        results = self.stage_requests(
            list(entries),
            lambda name: self._build_locked_request(entries[name]),
            lambda name, digest: True,
        )
        for name, staged in results.items():
            if isinstance(staged, SkillsdError):
                continue
            if staged.entry.digest == entries[name].digest:
                results[name] = staged._replace(entry=entries[name])
            else:
                results[name] = make_locked_digest_error(self.target, staged, entries[name].digest)
        return results

    def _build_locked_request(self, locked_entry: LockEntry) -> PluginRequest:
        pin, source = get_pin(locked_entry), self.parse_recorded_source(locked_entry)
        self.check_source_allowed(source)
        marketplace, entry = Marketplace(pin.marketplace, source, None, {}, {}), pin.entry
        if not isinstance(entry.get("name"), str):
            raise SkillsdError(ErrorCode.INVALID_LOCK, '`plugin.entry` must have a string "name".')
        if pin.has_headers:
            # Headers may be credentials, so they are not in the lock file.
            current_entry = self.open_marketplace(source).require_entry(entry["name"])
            if _get_server(current_entry) == _get_server(entry):
                keys = current_entry.keys() & {"headers", "headersHelper"}
                entry = entry | {key: current_entry[key] for key in keys}
        if get_source_type(entry) == "relative" and not pin.revision:
            marketplace = marketplace._replace(tree=self._open_commit(source, locked_entry.commit))
        return PluginRequest(marketplace, locked_entry.source, entry, pin=pin)

    def _open_commit(self, source: Source, commit: str | None) -> SourceTree:
        """Return the tree of `commit`, or of the ref if a rebase has dropped that commit."""
        fetcher = self._entry_fetcher.fetcher
        if commit and isinstance(source, GitSource):
            try:
                return open_source_tree(source._replace(ref=commit), fetcher)
            except SkillsdError as error:
                if "commit" not in error.details:
                    raise
        return open_source_tree(source, fetcher)


def _get_server(entry: JsonObject) -> list[str]:
    """Return the scheme and authority of the archive URL in `entry`."""
    return str(get_object(entry, "source").get("url")).split("/")[:3]
