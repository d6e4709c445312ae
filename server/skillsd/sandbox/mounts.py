"""The paths that a sandbox exposes, independent of the platform."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class SandboxMounts(NamedTuple):
    """The paths that a sandboxed program can access, besides system programs and libraries."""

    #: This and `temporary_directory` are the only writable directories.
    working_directory: str
    temporary_directory: str
    #: Maps each read-only path in the sandbox to its source path.
    read_only_paths: Mapping[str, str] = {}
    #: Maps each symlink to create to its target.
    symlinks: Mapping[str, str] = {}
    #: Maps each partially exposed directory to a copy that contains only the exposed files.
    filtered_copies: Mapping[str, str] = {}
    #: Real paths of files and directories to hide, which `read_only_paths` would expose.
    masked_paths: Sequence[str] = ()
