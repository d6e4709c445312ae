"""The links to, and copies of, an imported skill in the directories of further clients."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple
lazy import tempfile

from skillsd.bundle.files import Bundle, compute_digest, compute_manifest_digest, write_bundle
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.install.installed_files import read_installed_files
from skillsd.install.sources.discovery import STAGING_PREFIX
from skillsd.install.sources.file_tree import DirectoryTree
from skillsd.system.files import rename_path


class Mirrors(NamedTuple):
    """The paths that mirror the skill in `directory`. An edited one is never replaced."""

    directory: str
    links: Sequence[str]
    copies: Sequence[str]
    #: Returns the files of `directory`, without those that the user added.
    read_files: Callable[[], Bundle]

    def list_missing_paths(self) -> list[str]:
        return [path for path in (*self.links, *self.copies) if not os.path.lexists(path)]

    def check_paths(self) -> None:
        """Raise `local-edit` if an existing link or copy no longer mirrors the skill."""
        changed_paths = [
            path
            for path in self.links
            if os.path.lexists(path) and not is_link_to(path, self.directory)
        ]
        if self.copies:
            digest = compute_digest(self.read_files())
            changed_paths += [
                path
                for path in self.copies
                if os.path.lexists(path) and compute_directory_digest(path) != digest
            ]
        if changed_paths:
            raise SkillsdError(
                ErrorCode.LOCAL_EDIT,
                f"{changed_paths[0]} must mirror {self.directory}, but differs from it. Move your "
                "changes to the latter, delete the former, and run `skillsd sync`.",
            )

    def list_valid_links(self) -> list[str]:
        return [path for path in self.links if is_link_to(path, self.directory)]

    def list_unedited_copies(self, digests: Collection[str]) -> list[str]:
        return [path for path in self.copies if compute_directory_digest(path) in digests]

    def restore_missing(self) -> None:
        """Create each link and copy that does not exist."""
        for path in self.list_missing_paths():
            os.makedirs(parent := os.path.dirname(path), exist_ok=True)
            if path in self.links:
                link_target = os.path.relpath(
                    os.path.realpath(self.directory), os.path.realpath(parent)
                )
                os.symlink(link_target, path, target_is_directory=True)
            else:
                with _open_temporary_path(path) as temporary_path:
                    write_bundle(self.read_files(), temporary_path)
                    rename_path(temporary_path, path)


def is_link_to(path: str, directory: str) -> bool:
    """Return whether `path` is a symbolic link or a junction that resolves to `directory`."""
    is_link = os.path.islink(path) or os.path.isjunction(path)
    return is_link and os.path.realpath(path) == os.path.realpath(directory)


def compute_directory_digest(path: str) -> str | None:
    """Return the digest of the files in `path`, or None if it is not a real directory."""
    if os.path.islink(path) or not os.path.isdir(path):
        return None
    return compute_manifest_digest(read_installed_files(DirectoryTree(path)).manifest)


def delete_mirror(path: str) -> None:
    """Delete the link or copy at `path` in one rename, so that a kill leaves no part of it."""
    if os.path.islink(path) or os.path.isjunction(path):
        os.unlink(path)
    else:
        with _open_temporary_path(path) as temporary_path:
            rename_path(path, temporary_path)


@contextmanager
def _open_temporary_path(path: str) -> Iterator[str]:
    """Yield a new path beside `path`, in a hidden directory that is deleted on exit."""
    with tempfile.TemporaryDirectory(prefix=STAGING_PREFIX, dir=os.path.dirname(path)) as directory:
        yield os.path.join(directory, "mirror")
