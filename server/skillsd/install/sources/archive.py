"""Unpacking of zip and tar archives into memory, with limits that are counted while unpacking."""

import io
import stat
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from importlib import import_module
from typing import IO, NamedTuple, cast
lazy import lzma
lazy import tarfile
lazy import zipfile
lazy import zlib
lazy from compression import zstd

from skillsd.bundle.files import SIZE_LIMIT
from skillsd.bundle.private_files import is_ignored_artifact
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.install.sources.file_tree import (
    LINK_SIZE_LIMIT,
    TOTAL_SIZE_LIMIT,
    EntryKind,
    TreeEntry,
    join_path,
)
from skillsd.system.files import format_byte_size

_ENTRY_LIMIT = 50_000
_PATH_LENGTH_LIMIT = 1024
_ZIP_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")
_ZIP_UTF8_FLAG = 0x800
_MODULE_BY_SIGNATURE = {
    b"\x1f\x8b": "gzip",
    b"BZh": "bz2",
    b"\xfd7zXZ\x00": "lzma",
    b"\x28\xb5\x2f\xfd": "compression.zstd",
}


class _Member(NamedTuple):
    name: str
    kind: EntryKind
    size: int
    mode: int
    #: Returns the content of a file, or the target of a symbolic link.
    read_data: Callable[[], bytes]
    #: For a hard link, the name of the earlier member that has the content.
    original_name: str = ""


class ArchiveTree:
    """The file tree of an archive, held in memory.

    A single top-level directory, such as `repo-1.0` or npm's `package`, becomes the root.
    """

    def __init__(self, label: str) -> None:
        #: The name of the top-level directory that became the root, if any.
        self.root_name = ""
        self._label = label
        self._entries_by_directory: dict[str, dict[str, TreeEntry]] = defaultdict(dict)
        self._data_by_key: dict[str, bytes] = {}
        self._entry_count = self._total_size = 0

    def list_entries(self, directory: str) -> Mapping[str, TreeEntry]:
        return self._entries_by_directory[join_path(self.root_name, directory)]

    def load_files(self, files: Sequence[TreeEntry]) -> Sequence[TreeEntry]:
        return files

    def read_files(self, files: Sequence[TreeEntry]) -> list[bytes]:
        for file in files:
            if file.size > SIZE_LIMIT:
                raise _make_limit_error(
                    f"{file.key} in {self._label}", format_byte_size(SIZE_LIMIT)
                )
        return [self._data_by_key[file.key] for file in files]

    def read_link(self, link: TreeEntry) -> str:
        return self._data_by_key[link.key].decode(errors="surrogateescape")

    def add_members(self, members: Iterator[_Member]) -> None:
        """Add `members`, checking each one's path and declared size before reading it."""
        for member in members:
            self._count_entry()
            self._add_member(member)
        match list(self._entries_by_directory[""].items()):
            case [(name, TreeEntry(kind="folder"))] if name != "skills" and name[0] != ".":
                self.root_name = name

    def _add_member(self, member: _Member) -> None:
        names = self._split_path(member.name)
        entry = TreeEntry(member.kind, "/".join(names), member.size, bool(member.mode & 0o100))
        if member.original_name:
            *parents, name = self._split_path(member.original_name) or [""]
            original = self._entries_by_directory["/".join(parents)].get(name)
            if original is None or original.kind != "file":
                raise self._make_path_error(member.name, "is a hard link to no earlier file")
            entry = original
        self._total_size += entry.size
        if self._total_size > TOTAL_SIZE_LIMIT:
            raise _make_limit_error(self._label, f"{format_byte_size(TOTAL_SIZE_LIMIT)} unpacked")
        if entry.kind == "link" and entry.size > LINK_SIZE_LIMIT:
            raise self._make_path_error(member.name, "is a symbolic link with an oversized target")
        if not names or names[0] == "__MACOSX" or any(map(is_ignored_artifact, names)):
            return
        directory = ""
        for name in names[:-1]:
            if name not in self._entries_by_directory[directory]:
                self._count_entry()
            self._insert_entry(directory, name, TreeEntry("folder"))
            directory = join_path(directory, name)
        self._insert_entry(directory, names[-1], entry)
        if entry.kind in ("file", "link") and not member.original_name and entry.size <= SIZE_LIMIT:
            self._data_by_key[entry.key] = member.read_data()

    def _insert_entry(self, directory: str, name: str, entry: TreeEntry) -> None:
        entries = self._entries_by_directory[directory]
        if name in entries and not entries[name].kind == entry.kind == "folder":
            raise self._make_path_error(join_path(directory, name), "occurs twice")
        entries[name] = entry

    def _count_entry(self) -> None:
        self._entry_count += 1
        if self._entry_count > _ENTRY_LIMIT:
            raise _make_limit_error(self._label, f"{_ENTRY_LIMIT:,} entries")

    def _split_path(self, path: str) -> list[str]:
        names = [name for name in path.split("/") if name not in ("", ".")]
        if path.startswith("/") or path[1:2] == ":" or ".." in names:
            raise self._make_path_error(path, "points outside the archive")
        if len(path) > _PATH_LENGTH_LIMIT:
            raise self._make_path_error(path, f"exceeds {_PATH_LENGTH_LIMIT:,} characters")
        return names

    def _make_path_error(self, path: str, reason: str) -> SkillsdError:
        message = f"The path {path[:200]!r} in {self._label} {reason}."
        return SkillsdError(ErrorCode.UNSAFE_PATH, f"{message} Recreate the archive without it.")


class _LimitedReader:
    """A reader of a decompressed tar stream. It also counts headers, which declare no size."""

    def __init__(self, stream: IO[bytes], label: str) -> None:
        self._stream, self._label = stream, label
        self._remaining_bytes = TOTAL_SIZE_LIMIT

    def read(self, size: int) -> bytes:
        data = self._stream.read(size)
        self._remaining_bytes -= len(data)
        if self._remaining_bytes < 0:
            raise _make_limit_error(self._label, f"{format_byte_size(TOTAL_SIZE_LIMIT)} unpacked")
        return data


def is_archive(data: bytes) -> bool:
    """Return whether `data` starts like a zip file, a tar file or a compressed tar file."""
    return data.startswith((*_ZIP_SIGNATURES, *_MODULE_BY_SIGNATURE)) or (
        data[257:263] in (b"ustar\0", b"ustar ") and b"\0" in data[:257]
    )


def unpack_archive(data: bytes, label: str) -> ArchiveTree:
    """Return the file tree of the archive `data`, which error messages call `label`."""
    if not is_archive(data):
        message = f"{label} is not a zip or tar archive. Specify an archive or a directory."
        raise SkillsdError(ErrorCode.INVALID_SOURCE, message)
    tree = ArchiveTree(label)
    try:
        is_zip = data.startswith(_ZIP_SIGNATURES)
        tree.add_members(_iter_zip_members(data) if is_zip else _iter_tar_members(data, label))
    except (
        *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, zstd.ZstdError),
        *(EOFError, OSError, RuntimeError, ValueError),
    ) as error:
        message = f"Cannot unpack {label}: {str(error)[:200] or type(error).__name__}."
        raise SkillsdError(
            ErrorCode.INVALID_SOURCE,
            f"{message} Download it again, or unpack it and install the directory.",
        ) from None
    return tree


def _iter_zip_members(data: bytes) -> Iterator[_Member]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:

        def read_member(info: zipfile.ZipInfo) -> bytes:
            if info.flag_bits & 1:
                raise ValueError(f"{info.filename} is encrypted")
            # zipfile limits the output of one read only for these two methods.
            if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError(f"{info.filename} is compressed with a method other than Deflate")
            with archive.open(info) as file:
                return file.read(info.file_size + 1)

        for info in archive.infolist():
            name, mode = info.filename, info.external_attr >> 16
            if not info.flag_bits & _ZIP_UTF8_FLAG:  # macOS writes UTF-8 without the flag
                name = _decode_as_utf8(name)
            name = name.replace("\\", "/")  # as Windows PowerShell writes it
            kind: EntryKind = (
                "folder" if name.endswith("/") else "link" if stat.S_ISLNK(mode) else "file"
            )
            yield _Member(name, kind, info.file_size, mode, partial(read_member, info))


def _decode_as_utf8(name: str) -> str:
    """Return the CP437 `name` decoded as UTF-8, or unchanged if its bytes are not UTF-8."""
    try:
        return name.encode("cp437").decode()
    except UnicodeError:
        return name


def _iter_tar_members(data: bytes, label: str) -> Iterator[_Member]:
    stream: IO[bytes] = io.BytesIO(data)
    for signature, module in _MODULE_BY_SIGNATURE.items():
        if data.startswith(signature):
            stream = import_module(module).open(stream)
    reader = _LimitedReader(stream, label)
    with stream, tarfile.open(fileobj=cast(IO[bytes], reader), mode="r|") as archive:

        def read_member(info: tarfile.TarInfo) -> bytes:
            if info.issym():
                return info.linkname.encode(errors="surrogateescape")
            return cast(IO[bytes], archive.extractfile(info)).read()

        for info in archive:
            kind: EntryKind = "file" if info.isreg() else "folder" if info.isdir() else "special"
            yield _Member(
                info.name,
                "link" if info.issym() else kind,
                len(info.linkname) if info.issym() else max(info.size, 0),
                info.mode,
                partial(read_member, info),
                info.linkname if info.islnk() else "",
            )
        while reader.read(1 << 16):  # the checksum is at the end of the compressed stream
            pass


def _make_limit_error(label: str, limit: str) -> SkillsdError:
    message = f"{label} exceeds the limit of {limit}."
    return SkillsdError(
        ErrorCode.LIMIT_EXCEEDED, f"{message} Unpack it and install the skill's own directory."
    )
