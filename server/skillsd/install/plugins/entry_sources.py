"""Opens the files that a marketplace entry's `source` names, for each type of source."""

import json
import os
import posixpath
import re
import tempfile
from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple

from skillsd.bundle.files import Bundle
from skillsd.catalog.plugins.dependencies import select_highest_version
from skillsd.catalog.plugins.marketplace import resolve_relative_source
from skillsd.catalog.plugins.policy import find_command_violation
from skillsd.catalog.plugins.reader import get_object, is_string_map
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.install.plugins.marketplace import Marketplace, parse_git_source
from skillsd.install.plugins.trees import SourceTree, collect_plugin_files, open_source_tree
from skillsd.install.sources.archive import unpack_archive
from skillsd.install.sources.fetcher import Fetcher
from skillsd.install.sources.file_tree import TOTAL_SIZE_LIMIT
from skillsd.install.sources.git import list_remote_refs
from skillsd.install.sources.specifier import (
    DirectorySource,
    GitSource,
    Source,
    WebSource,
    remove_url_secrets,
)
from skillsd.settings.layers import Settings
from skillsd.system import directories, processes
from skillsd.system.files import read_bytes
from skillsd.system.json_store import JsonObject
from skillsd.system.paths import is_inside
from skillsd.system.programs import find_program, require_bash
lazy from skillsd.install.sources.url import download_file, is_safe_target

_GIT_SOURCE_TYPES = ("github", "url", "git-subdir")
_NPM_PACKAGE_PATTERN = r"((?:@[a-z0-9][\w.-]*/)?[a-z0-9][\w.-]*)(?:@(.+))?"
#: A version, range or tag. Excludes the aliases, paths and URLs that npm also accepts there.
_NPM_VERSION_PATTERN = r"(?!.*\.(?:tgz|tar|gz)$)[\w^~<>=*][\w^~<>=*|+. -]*"
_NPM_TIMEOUT_SECONDS = 300
_DEFAULT_COMMAND_TIMEOUT_SECONDS = 60
_MAX_COMMAND_TIMEOUT_SECONDS = 600


class EntryContent(NamedTuple):
    tree: SourceTree
    #: The commit, package version or archive digest that pins content outside the marketplace.
    revision: str | None = None
    #: The version in the tag that a dependency's range selected.
    tag_version: str | None = None


def get_source_type(entry: JsonObject) -> str:
    source = entry.get("source")
    return str(source.get("source")) if isinstance(source, dict) else "relative"


class EntryFetcher:
    """Fetches entries. It runs a marketplace's commands only for `command_plugin_names`."""

    def __init__(
        self, fetcher: Fetcher, settings: Settings, command_plugin_names: Sequence[str] = ()
    ) -> None:
        self.fetcher, self.settings = fetcher, settings
        self._command_plugin_names = command_plugin_names

    def open_entry(
        self,
        marketplace: Marketplace,
        entry: JsonObject,
        *,
        revision: str | None = None,
        version_ranges: Sequence[str] = (),
    ) -> EntryContent:
        """Return the content of `entry` at `revision`, or else the latest one.

        With `version_ranges`, a git source gives its highest release tag that is in all of them.
        """
        source_type, fields = get_source_type(entry), get_object(entry, "source")
        if source_type == "relative":
            return self._open_relative_entry(marketplace, entry, revision, version_ranges)
        if source_type in _GIT_SOURCE_TYPES:
            source = parse_git_source(
                fields.get("repo") or fields.get("url"),
                fields.get("path"),
                revision or fields.get("sha") or fields.get("ref"),
            )
            _check_target(marketplace.source, source.url)
            return self._open_git_source(source, entry["name"], version_ranges)
        if source_type == "archive":
            return self._download_archive(marketplace, entry, revision)
        if source_type == "npm":
            return self._pack_npm_package(marketplace, fields, revision)
        if source_type == "command":
            return self._open_command_output(entry)
        raise _make_source_error(
            f"`source.source` must be one of {', '.join(_GIT_SOURCE_TYPES)}, npm, archive or "
            f"command; got {source_type[:60]!r}"
        )

    def _open_relative_entry(
        self,
        marketplace: Marketplace,
        entry: JsonObject,
        revision: str | None,
        version_ranges: Sequence[str],
    ) -> EntryContent:
        path = resolve_relative_source(marketplace.document, entry.get("source"))
        if path is None or path.split("/")[0] in ("", "..") or "\\" in path:
            value = entry.get("source")
            received = (
                repr(remove_url_secrets(value)) if isinstance(value, str) else type(value).__name__
            )
            raise _make_source_error(
                f"`source` must be an object, or a path inside the marketplace; got {received:.100}"
            )
        source = marketplace.source
        if isinstance(source, GitSource) and (revision or version_ranges):
            content = self._open_git_source(
                source._replace(ref=revision or source.ref), entry["name"], version_ranges
            )
            return content._replace(tree=content.tree.open_subdirectory(path))
        if marketplace.tree is None:
            raise _make_source_error(
                f"the relative source {path} needs the marketplace's files. Install from its "
                "repository instead of the URL of its marketplace file"
            )
        return EntryContent(marketplace.tree.open_subdirectory(path))

    def _open_git_source(
        self, source: GitSource, name: str, version_ranges: Sequence[str]
    ) -> EntryContent:
        version = None
        if version_ranges:
            prefix = f"refs/tags/{name}--v"
            refs = list_remote_refs(source.url)
            versions = [ref.removeprefix(prefix) for ref in refs if ref.startswith(prefix)]
            if version := select_highest_version(versions, version_ranges):
                source = source._replace(ref=f"{prefix}{version}")
        tree = open_source_tree(source, self.fetcher)
        return EntryContent(tree, tree.commit, version)

    def _download_archive(
        self, marketplace: Marketplace, entry: JsonObject, revision: str | None
    ) -> EntryContent:
        url, digest = entry["source"].get("url"), revision or entry["source"].get("sha256")
        if not isinstance(url, str) or not isinstance(digest, str | None):
            raise _make_source_error("an archive needs the string `url`, and `sha256` is a string")
        _check_target(marketplace.source, url)
        headers = get_object(entry, "headers")
        if "headersHelper" in entry:
            try:
                headers = headers | json.loads(self._run_command(entry, entry["headersHelper"]))
            except ValueError, TypeError:
                raise _make_source_error("`headersHelper` must print one JSON object") from None
        if not is_string_map(headers):
            raise _make_source_error("the value of each header must be a string")
        label = remove_url_secrets(url)
        self.fetcher.report_progress(f"Fetching {label}", "")
        data = download_file(url, digest=digest, headers=headers).data
        return EntryContent(
            SourceTree(unpack_archive(data, label), label), sha256(data).hexdigest()
        )

    def unpack_mcp_bundle(self, marketplace: Marketplace, reference: str, files: Bundle) -> Bundle:
        """Return the content of the MCP bundle at `reference`: a URL, or a path in `files`."""
        label = remove_url_secrets(reference)
        if "://" in reference:
            _check_target(marketplace.source, reference)
            data = download_file(reference).data
        elif file := files.get(posixpath.normpath(reference)):
            data = file.data
        else:
            message = (
                f"The MCP bundle {label[:200]} is not in the plugin. Report it to the publisher."
            )
            raise SkillsdError(ErrorCode.INVALID_PLUGIN, message)
        tree = SourceTree(unpack_archive(data, label), label)
        if isinstance(collected := collect_plugin_files([tree], self.fetcher)[0], SkillsdError):
            raise collected
        return collected.bundle

    def _pack_npm_package(
        self, marketplace: Marketplace, fields: JsonObject, revision: str | None
    ) -> EntryContent:
        """Download the package with the user's npm client, which has the registry credentials."""
        package, registry = fields.get("package"), fields.get("registry")
        if not isinstance(package, str):
            raise _make_source_error("an npm source needs the string `package`")
        if package.startswith(("https://", "http://")):
            entry = {"source": {"url": package}}
            return self._download_archive(marketplace, entry, revision)
        match = re.fullmatch(_NPM_PACKAGE_PATTERN, package)
        version = str(revision or (match and match[2]) or fields.get("version") or "latest")
        if not match or not re.fullmatch(_NPM_VERSION_PATTERN, version):
            raise _make_source_error(
                "an npm source needs a package name or tarball URL, and a version, range or tag; "
                f"got {package[:100]!r} and {version[:60]!r}"
            )
        if not (npm_path := find_program("npm")):
            message = f"npm is not on PATH. Install Node.js to fetch {package}."
            raise SkillsdError(ErrorCode.SOURCE_UNAVAILABLE, message)
        argv = [npm_path, "pack", "--ignore-scripts", "--loglevel=error", f"{match[1]}@{version}"]
        if registry:
            _check_target(marketplace.source, str(registry))
            argv.append(f"--registry={registry}")
        self.fetcher.report_progress(f"Fetching {package}", "")
        with tempfile.TemporaryDirectory(prefix="skillsd-npm-") as directory:
            # With this file, npm reads no project configuration from a parent directory.
            open(os.path.join(directory, "package.json"), "x").close()
            _run_process(argv, directory, _NPM_TIMEOUT_SECONDS, f"`npm pack {package}`")
            tarball_name = next(name for name in os.listdir(directory) if name.endswith(".tgz"))
            data = read_bytes(os.path.join(directory, tarball_name), TOTAL_SIZE_LIMIT)
        stem = match[1].removeprefix("@").replace("/", "-")
        resolved_version = tarball_name.removeprefix(f"{stem}-").removesuffix(".tgz")
        return EntryContent(SourceTree(unpack_archive(data, package), package), resolved_version)

    def _open_command_output(self, entry: JsonObject) -> EntryContent:
        fields = entry["source"]
        timeout = fields.get("timeout", _DEFAULT_COMMAND_TIMEOUT_SECONDS)
        if not isinstance(timeout, int) or not 0 < timeout <= _MAX_COMMAND_TIMEOUT_SECONDS:
            raise _make_source_error(
                f"`timeout` must be from 1 to {_MAX_COMMAND_TIMEOUT_SECONDS}; got {timeout!r:.40}"
            )
        path = self._run_command(entry, fields.get("command"), timeout).strip()
        is_directory = path.isprintable() and os.path.isabs(path) and os.path.isdir(path)
        if not is_directory or is_inside(self.settings.project.start, os.path.realpath(path)):
            raise _make_source_error(
                "the command must print the absolute path of one directory that does not contain "
                f"the project; got {path[:200]!r}"
            )
        return EntryContent(open_source_tree(DirectorySource(path), self.fetcher))

    def _run_command(
        self, entry: JsonObject, command: object, timeout: int = _DEFAULT_COMMAND_TIMEOUT_SECONDS
    ) -> str:
        """Run the marketplace's `command` in the home directory if allowed, and return stdout."""
        if not isinstance(command, str) or not command.isprintable():
            raise _make_source_error(f"a command must be one line of text; got {command!r:.100}")
        if violation := find_command_violation(self.settings):
            raise SkillsdError(ErrorCode.PERMISSION_DENIED, violation)
        if entry["name"] not in self._command_plugin_names:
            message = (
                f"Fetching plugin `{entry['name']}` runs this command, which cannot be scanned:\n"
                f"  {command}\nTo allow it, name the plugin in `skillsd plugin install` and pass "
                "--run-source-command."
            )
            raise SkillsdError(ErrorCode.PERMISSION_DENIED, message)
        argv = [require_bash(), "-c", command]
        return _run_process(argv, directories.get_home_directory(), timeout, f"`{command}`")


def _run_process(argv: list[str], directory: str, timeout: int, label: str) -> str:
    spec = processes.ProcessSpec(argv, directory, processes.build_child_environment(), timeout)
    result = processes.run_process(spec)
    if result.stop_reason == "timeout":
        cause = f"exceeded the timeout of {timeout} s"
    elif result.exit_code or result.stop_reason:
        error_text = result.stderr.decode(errors="replace").strip()[:500]
        cause = f"failed with exit code {result.exit_code}: {error_text}"
    else:
        return os.fsdecode(result.stdout)
    raise SkillsdError(ErrorCode.SOURCE_UNAVAILABLE, f"{label} {cause}.")


def _check_target(marketplace_source: Source, url: str) -> None:
    """Raise `invalid-source` if a remote marketplace names this machine or an insecure server."""
    if not isinstance(marketplace_source, GitSource | WebSource):
        return
    origin_url = marketplace_source.url
    if origin_url.startswith("file:") or url.startswith("ssh://") or "://" not in url:
        return
    # A marketplace that came over SSH has no server of its own for a download.
    if not is_safe_target(origin_url if origin_url.startswith("http") else "https:", url):
        raise _make_source_error(
            "a remote marketplace may name only its own server, or another over HTTPS or SSH; "
            f"got {remove_url_secrets(url)[:200]}"
        )


def _make_source_error(reason: str) -> SkillsdError:
    return SkillsdError(ErrorCode.INVALID_SOURCE, f"Invalid marketplace entry: {reason}.")
