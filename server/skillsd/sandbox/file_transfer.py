"""Copies a script's input files into the sandbox and its output files out, never as links."""

import os
import shutil
import stat
from codecs import BOM_UTF8
from collections.abc import Iterable, Sequence
from contextlib import suppress

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.system.files import NO_FOLLOW_FLAG, format_byte_size, read_bytes, write_file_atomically
from skillsd.system.paths import is_inside, make_relative_posix_path
from skillsd.system.temporary import create_output_directory
from skillsd.system.walk import DirectoryWalk

FILE_COUNT_LIMIT = 10_000
SIZE_LIMIT = 256 << 20


class FileTransfer:
    """Copies files into and out of `working_directory`, within the count and size limits."""

    def __init__(self, working_directory: str) -> None:
        self._working_directory = working_directory
        self._input_bytes = 0
        self._signature_by_input: dict[str, tuple[int, int]] = {}

    def copy_inputs(self, pairs: Iterable[tuple[str, str]]) -> None:
        """Copy each `(source, target)` of `pairs`, and record its size and modification time."""
        for source, target in pairs:
            if target in self._signature_by_input:
                continue
            self._input_bytes += os.path.getsize(source)
            _check_transfer_limits(
                len(self._signature_by_input) + 1,
                self._input_bytes,
                "inputs",
                "Pass fewer or smaller files.",
            )
            os.makedirs(os.path.dirname(target), exist_ok=True)
            shutil.copyfile(source, target)
            # Backdate the modification time, so that a write just after the copy is detected.
            os.utime(target, (0, min(os.path.getmtime(source), os.path.getmtime(target) - 2)))
            self._signature_by_input[target] = _get_file_signature(os.stat(target))

    def copy_outputs(self, notes: list[str]) -> tuple[str, list[str]]:
        """Copy new and modified files to a new private directory, and return it and their paths.

        Return `("", [])` if there are none. Each skipped link or special file adds to `notes`.
        """
        walk = DirectoryWalk(
            self._working_directory,
            FILE_COUNT_LIMIT + 2 * len(self._signature_by_input),
            prune=None,
        )
        output_names, total_bytes = [], 0
        for entry in walk.iter_entries():
            status = entry.stat(follow_symlinks=False)
            name = make_relative_posix_path(entry.path, self._working_directory)
            if stat.S_ISDIR(status.st_mode):
                os.chmod(entry.path, 0o700)
            elif not stat.S_ISREG(status.st_mode):
                notes.append(f"{name} is a link or a special file, so it is not returned.")
            elif self._signature_by_input.get(entry.path) != _get_file_signature(status):
                output_names.append(name)
                total_bytes += status.st_size
        file_count = FILE_COUNT_LIMIT + 1 if walk.truncated else len(output_names)
        _check_transfer_limits(
            file_count,
            total_bytes,
            "output files",
            "The files were discarded. Write fewer or smaller files.",
        )
        if not output_names:
            return "", []
        output_directory = create_output_directory()
        try:
            paths = {name: self._copy_output(name, output_directory) for name in output_names}
        except BaseException:
            shutil.rmtree(output_directory, ignore_errors=True)
            raise
        notes += (
            f"The script changed a copy of the input {name}; the original is unchanged. "
            f"To apply the change, replace it with {path}."
            for name, path in paths.items()
            if os.path.join(self._working_directory, name) in self._signature_by_input
        )
        return output_directory, sorted(paths.values())

    def _copy_output(self, name: str, output_directory: str) -> str:
        source, target = (
            os.path.join(self._working_directory, name),
            os.path.join(output_directory, name),
        )
        os.makedirs(os.path.dirname(target), exist_ok=True)
        with suppress(OSError):
            os.chmod(source, 0o600)
        # Copy the content, so that a hard link is not returned as a link either.
        with (
            open(os.open(source, os.O_RDONLY | NO_FOLLOW_FLAG), "rb") as reader,
            open(target, "xb") as writer,
        ):
            shutil.copyfileobj(reader, writer)
        return target


def is_windows_text(path: str) -> bool:
    """Return whether the first line of `path` has a UTF-8 BOM or a CRLF ending."""
    with open(path, "rb") as file:
        first_line = file.readline(1 << 16)
    return first_line.startswith(BOM_UTF8) or first_line.endswith(b"\r\n")


def copy_skill_for_bash(
    skill_directory: str,
    script: str,
    files: Sequence[str],
    target_directory: str,
    masked_paths: Sequence[str],
) -> None:
    """Copy a skill's `files` to `target_directory`, converting shell scripts to LF without a BOM.

    bash treats a CR as part of a word. `script` is a shell script whatever its extension. Files
    inside `masked_paths` are skipped.
    """
    real_paths = ((file, os.path.realpath(f"{skill_directory}/{file}")) for file in files)
    files = [
        file
        for file, real_path in real_paths
        if not any(is_inside(real_path, mask) for mask in masked_paths)
    ]
    FileTransfer(target_directory).copy_inputs(
        (f"{skill_directory}/{file}", f"{target_directory}/{file}") for file in files
    )
    for file in files:
        copy_path = f"{target_directory}/{file}"
        is_shell_script = file == script or file.lower().endswith((".sh", ".bash"))
        if is_shell_script and is_windows_text(copy_path):
            text = read_bytes(copy_path, SIZE_LIMIT).removeprefix(BOM_UTF8)
            write_file_atomically(copy_path, text.replace(b"\r\n", b"\n"), durable=False)
        shutil.copymode(f"{skill_directory}/{file}", copy_path)


def _get_file_signature(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns


def _check_transfer_limits(
    file_count: int, total_bytes: int, description: str, remediation: str
) -> None:
    if file_count > FILE_COUNT_LIMIT or total_bytes > SIZE_LIMIT:
        limit = f"{FILE_COUNT_LIMIT:,} files and {format_byte_size(SIZE_LIMIT)}"
        message = (
            f"The script's {description} exceed the limit of {limit}; "
            f"got at least {file_count:,} files and {total_bytes:,} bytes. {remediation}"
        )
        raise SkillsdError(ErrorCode.LIMIT_EXCEEDED, message)
