"""The unified diff between two versions of a skill's files."""

from collections.abc import Iterator
lazy from difflib import unified_diff

from skillsd.bundle.files import Bundle, BundleFile

#: `difflib` takes quadratic time in the worst case.
LINE_LIMIT = 5000


def format_diff(old_files: Bundle, new_files: Bundle) -> str:
    """Return the changes from `old_files` to `new_files` as a unified diff."""
    return "".join(
        line
        for path in sorted(old_files.keys() | new_files.keys())
        if old_files.get(path) != new_files.get(path)
        for line in _iter_file_diff(path, old_files.get(path), new_files.get(path))
    )


def _iter_file_diff(
    path: str, old_file: BundleFile | None, new_file: BundleFile | None
) -> Iterator[str]:
    if old_file and new_file and old_file.executable != new_file.executable:
        yield f"{path} is {'now' if new_file.executable else 'no longer'} executable\n"
    old_data, new_data = (file.data if file else b"" for file in (old_file, new_file))
    if old_data == new_data:
        return
    if b"\0" in old_data or b"\0" in new_data:
        yield f"Binary file {path} differs\n"
        return
    old_lines, new_lines = _split_lines(old_data), _split_lines(new_data)
    if old_lines == new_lines:
        yield f"{path} differs only in its line endings\n"
    elif min(len(old_lines), len(new_lines)) > LINE_LIMIT:
        yield f"{path} differs, and exceeds the diff limit of {LINE_LIMIT:,} lines\n"
    else:
        labels = f"a/{path}" if old_file else "/dev/null", f"b/{path}" if new_file else "/dev/null"
        yield from unified_diff(old_lines, new_lines, *labels)


def _split_lines(data: bytes) -> list[str]:
    """Return the lines of `data`, each ending in a line feed. A lone carriage return is kept."""
    text = data.decode(errors="backslashreplace").replace("\r\n", "\n")
    return [f"{line}\n" for line in text.removesuffix("\n").split("\n")] if text else []
