"""A skill's files as one in-memory value, so that the scanned bytes are the written bytes."""

import os
import re
import unicodedata
from collections.abc import Iterable, Mapping
from hashlib import sha256
from typing import NamedTuple

from skillsd.bundle.private_files import is_ignored_artifact
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.format.document import Document, parse_document_bytes
from skillsd.format.names import is_skill_file_name
from skillsd.system.files import format_byte_size, is_binary_data

FILE_LIMIT = 2000
PLUGIN_FILE_LIMIT = 10_000
SIZE_LIMIT = 64 << 20
DIGEST_PATTERN = re.compile(r"sha256:[0-9a-f]{64}")
#: With this file, Claude Code loads a skill as a plugin and runs its hooks and servers unprompted.
PLUGIN_MANIFEST_PATH = ".claude-plugin/plugin.json"
_MAX_PATH_BYTES = 1024
_MAX_NAME_BYTES = 255
# A lone surrogate is a file name that is not UTF-8. Windows reads a colon as a drive or stream.
_UNSAFE_CHARACTER_PATTERN = re.compile(
    "[\x00-\x1f\x7f-\x9f\\\\\u200b-\u200f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufeff"
    + (":]" if os.name == "nt" else "]")
)
_SCRIPT_NAME_PATTERN = re.compile(
    r".*\.(?:(?:ba|z|k|fi)?sh|command|pyw?|pth|ipynb|[mc]?[jt]s|rb|pl|php|lua|r|awk|tcl|psm?1|bat"
    r"|cmd|vbs|applescript|scpt|mk|envrc)|(?:gnu)?makefile|justfile|rakefile"
)


class BundleFile(NamedTuple):
    data: bytes
    executable: bool = False


#: Files by their POSIX path relative to the skill's directory.
Bundle = Mapping[str, BundleFile]
#: Each file's input to the digest (its hash and executable bit), by path.
Manifest = Mapping[str, str]


def build_manifest(bundle: Bundle) -> dict[str, str]:
    return {path: format_manifest_line(file) for path, file in bundle.items()}


def format_manifest_line(file: BundleFile) -> str:
    return f"{sha256(file.data).hexdigest()} {'x' if file.executable else '-'}"


def compute_manifest_digest(manifest: Manifest) -> str:
    lines = "".join(f"{manifest[path]} {path}\n" for path in sorted(manifest))
    return f"sha256:{sha256(lines.encode(errors='surrogateescape')).hexdigest()}"


def compute_digest(bundle: Bundle) -> str:
    """Return the digest of `bundle`, which depends only on paths, bytes and executable bits."""
    return compute_manifest_digest(build_manifest(bundle))


def get_skill_file_path(bundle: Bundle) -> str:
    for path in bundle:
        if is_skill_file_name(path):
            return path
    paths = ", ".join(repr(path[:100]) for path in sorted(bundle)[:5]) or "no files"
    raise SkillsdError(
        ErrorCode.NO_SKILL,
        f"A skill must have a SKILL.md file in its root directory; got {paths}"
        f"{', ...' if len(bundle) > 5 else ''}. Add SKILL.md.",
    )


def parse_skill_document(bundle: Bundle) -> Document:
    """Parse the SKILL.md of `bundle`, and raise `invalid-skill` if it would not load."""
    path = get_skill_file_path(bundle)
    document = parse_document_bytes(bundle[path].data)
    if (metadata := document.metadata).error:
        raise SkillsdError(
            ErrorCode.INVALID_SKILL, f"{path}:{metadata.error_line}: {metadata.error}"
        )
    return document


def check_bundle_limits(
    file_count: int, total_size: int, last_path: str = "", *, is_plugin: bool = False
) -> None:
    """Raise `limit-exceeded` above a limit, naming `last_path`, the last file that was counted."""
    noun, file_limit = ("plugin", PLUGIN_FILE_LIMIT) if is_plugin else ("skill", FILE_LIMIT)
    if file_count > file_limit:
        exceeded_limit = f"{file_limit:,} files; got at least {file_count:,}"
    elif total_size > SIZE_LIMIT:
        exceeded_limit = f"{format_byte_size(SIZE_LIMIT)}; got at least {total_size:,} bytes"
    else:
        return
    location = f" after adding {last_path[:200]!r}" if last_path else ""
    raise SkillsdError(
        ErrorCode.LIMIT_EXCEEDED,
        f"The {noun}'s directory exceeds the limit of {exceeded_limit}{location}. "
        "Remove unneeded files.",
    )


def validate_bundle(bundle: Bundle, *, is_plugin: bool = False) -> None:
    """Raise `SkillsdError` if `bundle` exceeds a limit, has an unsafe path or lacks a SKILL.md.

    A plugin needs no SKILL.md.
    """
    total_size = sum(len(file.data) for file in bundle.values())
    check_bundle_limits(len(bundle), total_size, is_plugin=is_plugin)
    _check_paths(bundle)
    if not is_plugin:
        get_skill_file_path(bundle)


def _check_paths(paths: Iterable[str]) -> None:
    """Raise `unsafe-path` if one of `paths` is unsafe, or if two collide on some file system."""
    seen_paths: dict[str, tuple[str, bool]] = {}
    for path in paths:
        if violation := _find_path_violation(path):
            raise SkillsdError(
                ErrorCode.UNSAFE_PATH, f"The path {path[:200]!r} {violation}. Rename or remove it."
            )
        prefix, is_file = path, True
        while prefix:
            key = unicodedata.normalize("NFC", prefix).casefold()
            if seen_paths.get(key) == (prefix, False) and not is_file:
                break
            if key in seen_paths:
                message = (
                    f"{seen_paths[key][0]!r} and {prefix!r} are the same path on file systems "
                    "that ignore case or Unicode normalization."
                )
                raise SkillsdError(ErrorCode.UNSAFE_PATH, f"{message} Rename either path.")
            seen_paths[key] = (prefix, is_file)
            prefix, is_file = prefix.rpartition("/")[0], False


def _find_path_violation(path: str) -> str | None:
    """Return the reason that `path` is not allowed in a bundle, or None if it is allowed."""
    if _UNSAFE_CHARACTER_PATTERN.search(path):
        return "contains a backslash, an invisible character or bytes that are not UTF-8"
    names = path.split("/")
    if len(path.encode()) > _MAX_PATH_BYTES or any(
        len(name.encode()) > _MAX_NAME_BYTES for name in names
    ):
        return (
            f"exceeds the limit of {_MAX_PATH_BYTES} bytes, or {_MAX_NAME_BYTES} bytes per "
            "component"
        )
    # Windows drops trailing dots and spaces, and also resolves the short name `git~1` to `.git`.
    normalized_names = {name.rstrip(". ").lower() for name in names}
    if "" in normalized_names:
        return "points outside the skill's directory"
    if normalized_names & {".git", "git~1"}:
        return "is part of a .git directory"
    if any(map(is_ignored_artifact, names)):
        return "is a cache or metadata file, not part of a skill"
    return None


def is_script(path: str, file: BundleFile) -> bool:
    name = path.rpartition("/")[2].lower()
    if name.endswith((".md", ".txt")):  # some file systems mark every file as executable
        return False
    return (
        file.executable or file.data.startswith(b"#!") or bool(_SCRIPT_NAME_PATTERN.fullmatch(name))
    )


def select_text_files(bundle: Bundle) -> dict[str, BundleFile]:
    """Return `bundle` without scripts, binaries, executable bits or a plugin manifest."""
    return {
        path: BundleFile(file.data)
        for path, file in bundle.items()
        if is_skill_file_name(path)
        or not (
            is_script(path, file)
            or is_binary_data(file.data)
            or path.lower() == PLUGIN_MANIFEST_PATH
        )
    }


def write_bundle(bundle: Bundle, directory: str) -> None:
    """Create `directory` and write the files of `bundle`, which must be validated, into it."""
    os.makedirs(directory)
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
    for path, file in bundle.items():
        target_path = os.path.join(directory, path)
        if "/" in path:
            os.makedirs(os.path.dirname(target_path), exist_ok=True)
        with open(
            os.open(target_path, flags, 0o777 if file.executable else 0o666), "wb"
        ) as output_file:
            output_file.write(file.data)
