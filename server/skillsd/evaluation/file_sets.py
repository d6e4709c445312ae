"""Lists, hashes and copies the files of a subject or a case, from the disk or from a git ref."""

import hashlib
import os
import shutil
from collections.abc import Collection, Iterator, Mapping
from functools import cache

from skillsd.credentials import is_credential_file
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.system.directories import find_git_root
from skillsd.system.files import format_byte_size
from skillsd.system.paths import is_inside, make_relative_posix_path
from skillsd.system.processes import ProcessSpec, build_child_environment, run_process
from skillsd.system.programs import find_program
from skillsd.system.text import collapse_to_line
from skillsd.system.walk import DirectoryWalk, has_excluded_name

ENTRY_LIMIT = 50_000
SIZE_LIMIT = 512 << 20
_MAX_LINK_DEPTH = 4
_GIT_TIMEOUT_SECONDS = 60

#: Maps each relative path, with `/` separators, to the file that provides its content.
type FileSet = Mapping[str, str]


def list_files(directory: str, source_root: str, excluded_paths: Collection[str] = ()) -> FileSet:
    """Return the regular files below `directory`, without `excluded_paths` and credential files.

    A symbolic link is followed if it resolves inside `source_root`, and omitted otherwise.
    """
    files, total_size = {}, 0
    for relative_path, path in _iter_files(directory, source_root, excluded_paths, 0):
        files[relative_path] = path
        total_size += os.path.getsize(path)
        if len(files) > ENTRY_LIMIT or total_size > SIZE_LIMIT:
            raise _make_limit_error(directory)
    return files


def _iter_files(
    directory: str, source_root: str, excluded_paths: Collection[str], link_depth: int
) -> Iterator[tuple[str, str]]:
    walk = DirectoryWalk(
        directory,
        ENTRY_LIMIT,
        prune=lambda entry: has_excluded_name(entry) or entry.path in excluded_paths,
    )
    for entry in walk.iter_files():
        path, relative_path = entry.path, make_relative_posix_path(entry.path, directory)
        if path in excluded_paths or has_excluded_name(entry):
            continue
        if entry.is_symlink():
            path = os.path.realpath(path)
            is_excluded = any(is_inside(path, excluded) for excluded in excluded_paths)
            if is_excluded or not is_inside(path, source_root) or is_inside(entry.path, path):
                continue
        if entry.is_file() and not is_credential_file(path):
            yield relative_path, path
        elif entry.is_dir() and link_depth < _MAX_LINK_DEPTH:
            for name, file in _iter_files(path, source_root, excluded_paths, link_depth + 1):
                yield f"{relative_path}/{name}", file
    if walk.truncated:
        raise _make_limit_error(directory)


def _make_limit_error(directory: str) -> SkillsdError:
    return SkillsdError(
        ErrorCode.LIMIT_EXCEEDED,
        f"{directory} exceeds the limit of {ENTRY_LIMIT:,} entries or "
        f"{format_byte_size(SIZE_LIMIT)} for an evaluation. Remove unused files from it.",
    )


def prefix_paths(prefix: str, files: FileSet) -> dict[str, str]:
    return {f"{prefix}/{path}": source for path, source in files.items()}


def hash_file(path: str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class FileSetHasher:
    """Computes digests of file sets, reading each file once."""

    def __init__(self) -> None:
        self._hash_file = cache(hash_file)

    def hash_files(self, files: FileSet) -> str:
        entries = sorted((path, self._hash_file(source)) for path, source in files.items())
        return hashlib.sha256(ascii(entries).encode()).hexdigest()


def copy_files(files: FileSet, directory: str) -> None:
    """Copy `files` into `directory` as writable files that keep their executable bit."""
    for relative_path, source in files.items():
        target = os.path.join(directory, relative_path)
        os.makedirs(os.path.dirname(target), exist_ok=True)
        shutil.copyfile(source, target)
        if os.stat(source).st_mode & 0o100:
            os.chmod(target, 0o755)


def resolve_git_ref(directory: str, ref: str) -> str:
    """Return the id of the commit `ref` in the repository of `directory`."""
    arguments = ("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    return _run_git(directory, ref, *arguments).decode().strip()


def export_git_directory(directory: str, commit: str, output_root: str) -> str:
    """Write `directory` as of `commit` to its repository path below `output_root`, and return it.

    The result is empty if the commit lacks the directory. Blobs are read directly, because a
    checkout or archive would run the repository's filters.
    """
    repository = find_git_root(directory) or directory
    prefix = make_relative_posix_path(directory, repository)
    listing = _run_git(repository, commit, "ls-tree", "-rz", "--name-only", commit, prefix or ".")
    paths = [path for path in listing.split(b"\0") if path and b"\n" not in path]
    requests = b"".join(b"%s:%s\n" % (commit.encode(), path) for path in paths)
    output = _run_git(
        repository, commit, "cat-file", "--batch", "--follow-symlinks", stdin=requests
    )
    offset = 0
    for path in map(os.fsdecode, paths):
        header_end = output.index(b"\n", offset)
        *labels, size = output[offset:header_end].split(b" ")
        offset = header_end + 1
        if not size.isdigit():  # a submodule
            continue
        content, offset = output[offset : offset + int(size)], offset + int(size) + 1
        target = os.path.normpath(os.path.join(output_root, path))
        if labels[-1] == b"blob" and is_inside(target, output_root):
            os.makedirs(os.path.dirname(target), exist_ok=True)
            with open(target, "wb") as file:
                file.write(content)
            if content.startswith(b"#!"):
                os.chmod(target, 0o755)
    return os.path.normpath(os.path.join(output_root, prefix))


def _run_git(directory: str, ref: str, *arguments: str, stdin: bytes = b"") -> bytes:
    if (git := find_program("git")) is None:
        raise SkillsdError(ErrorCode.NOT_FOUND, "`--against` requires `git`. Install it.")
    # Fetching a missing object would run the repository's transport commands.
    variables = {"GIT_NO_LAZY_FETCH": "1", "GIT_LITERAL_PATHSPECS": "1"}
    argv = [git, "-c", "core.fsmonitor=false", *arguments]
    environment = build_child_environment() | variables
    result = run_process(
        ProcessSpec(argv, directory, environment, _GIT_TIMEOUT_SECONDS, stdin, False, SIZE_LIMIT)
    )
    if result.exit_code or result.stop_reason:
        cause = result.stop_reason or collapse_to_line(result.stderr.decode(errors="replace"), 200)
        raise SkillsdError(
            ErrorCode.INVALID_ARGUMENT,
            f"`--against` must be a commit in the repository of {directory}; "
            f"got {ref!r:.100} ({cause}).",
        )
    return result.stdout
