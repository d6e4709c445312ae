"""Fetching of skill files from any kind of source, with one fetch per repository and ref."""

import os
import posixpath
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Any, cast
from urllib.parse import unquote, urlsplit

from skillsd.bundle.files import BundleFile
from skillsd.bundle.names import SkillReference
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.format.document import parse_document_bytes
from skillsd.format.names import SKILL_FILE_NAME, is_skill_file_name
from skillsd.install.sources.candidates import choose_skill_name, classify_skills
from skillsd.install.sources.discovery import resolve_subpath
from skillsd.install.sources.fetch_types import (
    FetchRequest,
    FetchResult,
    SkillCandidate,
    SkillDependencies,
    TreeLocation,
)
from skillsd.install.sources.file_selection import (
    FileSelection,
    WorkingCopyReader,
)
from skillsd.install.sources.file_tree import (
    TOTAL_SIZE_LIMIT,
    DirectoryTree,
    FileTree,
    ProgressCallback,
    is_within,
    make_relative_path,
)
from skillsd.install.sources.skill_reader import SelectedSkill, read_skills
from skillsd.install.sources.specifier import (
    ArchiveSource,
    DirectorySource,
    GitSource,
    Source,
    WebSource,
)
from skillsd.registry.resolver import RegistryResolver
from skillsd.system.files import read_bytes
lazy from skillsd.install.sources import web
lazy from skillsd.install.sources.archive import ArchiveTree, unpack_archive
lazy from skillsd.install.sources.git import GitTree, open_git_tree
lazy from skillsd.install.sources.local_roots import find_source_root
lazy from skillsd.install.sources.url import Download


class Fetcher(ExitStack):
    def __init__(self, registries: RegistryResolver, report_progress: ProgressCallback) -> None:
        super().__init__()
        self.registries, self.report_progress = registries, report_progress
        self.callback(registries.close)
        self._results_by_key: dict[tuple[Any, ...], Any] = {}

    def list_candidates(self, source: Source) -> list[SkillCandidate]:
        """Return every skill that `source` contains, including those that are skipped."""
        if isinstance(source, SkillReference):
            return [SkillCandidate(source.name, "", source, is_root=True)]
        if isinstance(source, WebSource):
            content = self.get_web_content(source.url)
            if isinstance(content, web.SkillIndex):
                return _list_index_candidates(content, source)
            if isinstance(content, Download):
                document = parse_document_bytes(content.data)
                name = choose_skill_name(document, _get_file_skill_name(source.url))
                description = document.metadata.description
                return [SkillCandidate(name, description, WebSource(source.url), is_root=True)]
        location = cast(TreeLocation, self._open_source(source))
        return [
            SkillCandidate(
                skill.name,
                skill.description,
                location.build_source(skill.path),
                skill.skip_reason,
                is_root=skill.path == location.directory,
                loads_other_skills=skill.loads_other_skills,
            )
            for skill in classify_skills(*location[:3], str(source))
        ]

    def fetch_skills(self, requests: Sequence[FetchRequest]) -> list[FetchResult | SkillsdError]:
        """Return the files, or the error, for each of `requests` in order.

        Each source must be one skill's root directory. A failure does not stop the other requests.
        """
        results: dict[int, FetchResult | SkillsdError] = {}
        batches: dict[FileTree, dict[int, SelectedSkill]] = {}
        for index, request in enumerate(requests):
            source, registry, first_release, _ = request
            try:
                if isinstance(source, SkillReference):
                    results[index] = self._fetch_release(source, registry)
                elif isinstance(location := self._open_source(source, first_release), FetchResult):
                    results[index] = location
                else:
                    skill = self._select_skill(request, location)
                    batches.setdefault(location.tree, {})[index] = skill
            except SkillsdError as error:
                results[index] = error
        # Starting git costs more than reading a skill, so each tree is read in one batch.
        for tree, batch in batches.items():
            results |= read_skills(tree, batch)
        return [results[index] for index in range(len(requests))]

    def open_tree(self, source: Source) -> TreeLocation | None:
        """Return the directory that `source` names, or None if it names only a skill's files."""
        location = None if isinstance(source, SkillReference) else self._open_source(source)
        return location if isinstance(location, TreeLocation) else None

    def select_plugin_files(self, tree: FileTree, directory: str) -> FileSelection:
        """Select the files of the plugin in `directory`, with any dependencies that it ships."""
        if isinstance(tree, DirectoryTree):
            return self._working_copy_reader.select_files(tree, directory, is_plugin=True)
        return FileSelection(tree, directory, keeps_dependencies=True, is_plugin=True)

    def get_git_tree(self, source: GitSource) -> GitTree:
        """Return the tree of `source`, fetching each URL and ref once."""
        return self._call_once(self._enter_git_tree, source.url, source.ref)

    def get_web_content(self, url: str) -> ArchiveTree | web.SkillIndex | Download:
        """Return the content of `url`, downloading it once."""
        return self._call_once(self._download_content, url)

    def _call_once[Result](self, function: Callable[..., Result], *arguments: object) -> Result:
        """Call `function` with `arguments` once, and repeat its result or error afterwards."""
        if (key := (function, *arguments)) not in self._results_by_key:
            try:
                self._results_by_key[key] = function(*arguments)
            except SkillsdError as error:
                self._results_by_key[key] = error
        if isinstance(result := self._results_by_key[key], SkillsdError):
            raise result
        return cast(Result, result)

    def _enter_git_tree(self, url: str, ref: str | None) -> GitTree:
        return self.enter_context(open_git_tree(url, ref, self.report_progress))

    def _download_content(self, url: str) -> ArchiveTree | web.SkillIndex | Download:
        self.report_progress(f"Fetching {WebSource(url)}", "")
        return web.fetch_web_content(url)

    @cached_property
    def _working_copy_reader(self) -> WorkingCopyReader:
        return WorkingCopyReader()

    def _select_skill(self, request: FetchRequest, location: TreeLocation) -> SelectedSkill:
        selection = self._select_files(location, request.first_release)
        is_same = isinstance(request.source, GitSource | DirectorySource)
        if is_same and (selection.excluded_files or isinstance(location.tree, DirectoryTree)):
            try:
                is_same = self._select_files(location, True).files == selection.files
            except SkillsdError:
                is_same = False
        return SelectedSkill(request, location, selection, is_same)

    def _select_files(self, location: TreeLocation, first_release: bool) -> FileSelection:
        tree, directory = location.tree, location.directory
        if isinstance(tree, DirectoryTree):
            return self._working_copy_reader.select_files(
                tree, directory, first_release=first_release
            )
        return FileSelection(tree, directory, keeps_dependencies=first_release)

    def _open_source(
        self,
        source: GitSource | WebSource | DirectorySource | ArchiveSource,
        first_release: bool = False,
    ) -> TreeLocation | FetchResult:
        """Return the location of `source` in its tree, or its files if it has no tree."""
        if isinstance(source, DirectorySource):
            return self._open_directory(source)
        if isinstance(source, GitSource):
            git_tree = self.get_git_tree(source)
            name = re.split(r"[/:]", source.url.removesuffix(".git").rstrip("/"))[-1]
            return _locate_subpath(git_tree, source, name)._replace(commit=git_tree.commit)
        if isinstance(source, ArchiveSource):
            tree = self._call_once(_read_archive, source.path)
            return _locate_subpath(tree, source, tree.root_name or _get_archive_name(source.path))
        content = self.get_web_content(source.url)
        if isinstance(content, ArchiveTree):
            name = content.root_name or _get_archive_name(unquote(urlsplit(source.url).path))
            return _locate_subpath(content, source, name)
        if isinstance(content, Download):
            name = _get_file_skill_name(source.url)
            if first_release:
                return FetchResult({SKILL_FILE_NAME: BundleFile(content.data)}, name, {})
            skill = web.complete_skill_file(content)
        else:
            self.report_progress(f"Fetching {WebSource(source.url)}", name := source.subpath)
            if isinstance(entry_content := content.fetch_entry(name), ArchiveTree):
                return TreeLocation(entry_content, "", name, lambda directory: source)
            skill = entry_content
        dependencies = SkillDependencies(missing_files=skill.missing_files)
        is_assembled = len(skill.files) > 1 or not isinstance(content, Download)
        return FetchResult(
            skill.files, name, {}, dependencies=dependencies, is_assembled=is_assembled
        )

    def _open_directory(self, source: DirectorySource) -> TreeLocation:
        path = get_source_directory(source)
        real_path = os.path.realpath(path)
        root = find_source_root(real_path, source.root)
        directory = real_path[len(root) :].replace(os.sep, "/").strip("/")

        def build_source(other_directory: str) -> DirectorySource:
            relative_path = make_relative_path(other_directory, directory)
            base_path = path if is_within(other_directory, directory) else real_path
            other_path = os.path.normpath(os.path.join(base_path, relative_path))
            return DirectorySource(
                other_path, source.root or (None if relative_path == "." else path)
            )

        tree = self._call_once(DirectoryTree, root)
        return TreeLocation(tree, directory, os.path.basename(os.path.abspath(path)), build_source)

    def _fetch_release(self, reference: SkillReference, server_url: str | None) -> FetchResult:
        self.report_progress(f"Fetching {reference}", "")
        registry = self.registries.open_registry(server_url)
        release = registry.resolve_release(reference)
        files = registry.read_bundle(release.digest)
        server_url = self.registries.get_server_url(server_url)
        return FetchResult(files, release.name, {}, None, release.version, server_url)


def _locate_subpath(
    tree: FileTree, source: GitSource | WebSource | ArchiveSource, root_name: str
) -> TreeLocation:
    label, has_refs = str(source._replace(subpath="")), isinstance(source, GitSource)
    directory = resolve_subpath(tree, source.subpath, label, has_refs=has_refs)
    return TreeLocation(tree, directory, root_name, lambda path: source._replace(subpath=path))


def _list_index_candidates(index: web.SkillIndex, source: WebSource) -> list[SkillCandidate]:
    if source.subpath:
        entry = index.entries.get(source.subpath)
        return [
            SkillCandidate(source.subpath, entry.description if entry else "", source, None, True)
        ]
    return [
        SkillCandidate(
            name, entry.description, source._replace(subpath=name), index.find_entry_problem(entry)
        )
        for name, entry in index.entries.items()
    ]


def _read_archive(path: str) -> ArchiveTree:
    try:
        return unpack_archive(read_bytes(path, TOTAL_SIZE_LIMIT), path)
    except OSError as error:
        message = f"Cannot read the archive {path}: {error.strerror or error}."
        raise SkillsdError(ErrorCode.SOURCE_UNAVAILABLE, message) from None


def _get_archive_name(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0].removesuffix(".tar")


def _get_file_skill_name(url: str) -> str:
    directory, name = posixpath.split(unquote(urlsplit(url).path))
    return posixpath.basename(directory) if is_skill_file_name(name) else name.removesuffix(".md")


def get_source_directory(source: DirectorySource) -> str:
    """Return the directory of `source`, whose path may be the directory or its SKILL.md."""
    path = source.path
    if is_skill_file_name(os.path.basename(path)) and os.path.isfile(path):
        return os.path.dirname(path) or "."
    if not os.path.isdir(path):
        hint = (
            " Specify a directory, a SKILL.md or an archive."
            if os.path.lexists(path)
            else " For a repository on GitHub, use git:owner/repo."
        )
        raise SkillsdError(
            ErrorCode.SOURCE_UNAVAILABLE, f"The source {source} is not a directory.{hint}"
        )
    return path
