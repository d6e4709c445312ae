"""A directory of a source's file tree, and the collection of a plugin's files from it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.install.sources.fetcher import Fetcher
from skillsd.install.sources.file_selection import (
    CollectedFiles,
    FileSelection,
    read_selected_files,
)
from skillsd.install.sources.file_tree import (
    FileTree,
    TreeEntry,
    UnresolvedPathError,
    find_tree_entry,
    join_path,
    resolve_tree_path,
)
from skillsd.install.sources.specifier import Source
from skillsd.system.files import format_byte_size

JSON_SIZE_LIMIT = 16 << 20


class SourceTree(NamedTuple):
    """The directory `directory` of `files`. Symbolic links may lead anywhere in `files`."""

    files: FileTree
    #: The name of the directory, which names a plugin without a manifest.
    name: str
    directory: str = ""
    commit: str | None = None

    def list_entries(self, path: str) -> Mapping[str, TreeEntry]:
        return self.files.list_entries(join_path(self.directory, path))

    def read_json_file(self, path: str) -> bytes | None:
        """Return the content of the file `path`, or None if there is none."""
        match = find_tree_entry(self.files, join_path(self.directory, path))
        if match is None or match[1].kind != "file":
            return None
        if (file := self.files.load_files([match[1]])[0]).size > JSON_SIZE_LIMIT:
            message = f"{path} exceeds the limit of {format_byte_size(JSON_SIZE_LIMIT)}."
            raise SkillsdError(ErrorCode.LIMIT_EXCEEDED, message)
        return self.files.read_files([file])[0]

    def open_subdirectory(self, path: str) -> SourceTree:
        try:
            directory, entry = resolve_tree_path(self.files, join_path(self.directory, path))
            if entry.kind != "folder":
                raise UnresolvedPathError(f"is a {entry.kind}")
        except UnresolvedPathError as error:
            message = f"The plugin's directory {path[:200]} {error}. Report it to the publisher."
            raise SkillsdError(ErrorCode.INVALID_SOURCE, message) from None
        return self._replace(directory=directory)


def open_source_tree(source: Source, fetcher: Fetcher) -> SourceTree:
    if not (location := fetcher.open_tree(source)):
        message = (
            f"{source} is not a repository, archive, directory, marketplace file or known "
            "marketplace. For a single skill, use `skillsd install`."
        )
        raise SkillsdError(ErrorCode.INVALID_SOURCE, message)
    name = location.directory.rpartition("/")[2] or location.root_name
    return SourceTree(location.tree, name, location.directory, location.commit)


def collect_plugin_files(
    trees: Sequence[SourceTree], fetcher: Fetcher
) -> list[CollectedFiles | SkillsdError]:
    """Return the files, or the error, for each of `trees`, reading each source in one batch."""
    results: dict[int, CollectedFiles | SkillsdError] = {}
    batches: dict[FileTree, dict[int, FileSelection]] = {}
    for index, tree in enumerate(trees):
        try:
            selection = fetcher.select_plugin_files(tree.files, tree.directory)
            batches.setdefault(tree.files, {})[index] = selection
        except SkillsdError as error:
            results[index] = error
    for files, batch in batches.items():
        try:
            all_contents = read_selected_files(files, list(batch.values()))
        except SkillsdError as error:
            results |= dict.fromkeys(batch, error)
            continue
        for (index, selection), contents in zip(batch.items(), all_contents, strict=True):
            try:
                results[index] = selection.build_bundle(contents)
            except SkillsdError as error:
                results[index] = error
    return [results[index] for index in range(len(trees))]
