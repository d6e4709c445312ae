"""The requests and results of fetching skills."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from skillsd.bundle.files import Bundle
from skillsd.install.sources.file_tree import FileTree
from skillsd.install.sources.specifier import Source


class SkillCandidate(NamedTuple):
    #: The name under which the skill is installed, unless another selected skill has it too.
    name: str
    description: str
    source: Source
    #: Why `--all` and the selection list omit the skill, or None.
    skip_reason: str | None = None
    #: Whether the skill is the directory that the user named.
    is_root: bool = False
    #: As in `SkillDirectory`.
    loads_other_skills: bool = False


class FetchRequest(NamedTuple):
    source: Source
    #: The server that resolves a published name, if it is not the configured registry.
    registry: str | None = None
    #: Select the files by the rules of the first release, which added no shared files.
    first_release: bool = False
    #: As in `LockEntry`.
    renamed_siblings: Mapping[str, str] = frozendict()


class Sibling(NamedTuple):
    """Another skill of the same source, to which a skill links."""

    #: The directory name that the links need.
    name: str
    source: Source


class SkillDependencies(NamedTuple):
    """What a skill refers to outside its own directory."""

    #: The path in the source of each file that was copied, by its path in the skill.
    shared_files: Mapping[str, str] = frozendict()
    #: By the path from the skill to the sibling in the source.
    siblings: Mapping[str, Sibling] = frozendict()
    #: The reason for each path that will not be there.
    missing_files: Mapping[str, str] = frozendict()
    #: Whether the result depends on any path outside the skill's directory.
    uses_source_root: bool = False


class FetchResult(NamedTuple):
    files: Bundle
    #: The name of the skill's directory in the source.
    directory_name: str
    excluded_files: dict[str, str]
    commit: str | None = None
    version: str | None = None
    registry: str | None = None
    dependencies: SkillDependencies = SkillDependencies()
    #: As `assembled` in `LockEntry`.
    is_assembled: bool = False


class TreeLocation(NamedTuple):
    """The directory of a file tree that a source names."""

    tree: FileTree
    directory: str
    #: The name of the tree's root.
    root_name: str
    #: Returns the source of a directory of `tree`.
    build_source: Callable[[str], Source]
    commit: str | None = None
