"""Detection of local edits to an installed skill, and of line ending conversion by git."""

from collections.abc import Iterator, Sequence

from skillsd.bundle.files import (
    Bundle,
    BundleFile,
    Manifest,
    compute_manifest_digest,
    format_manifest_line,
)
from skillsd.format.names import is_skill_file_name

_LINE_ENDINGS = (b"\n", b"\r\n")


def is_converted_checkout(
    files: Bundle, manifest: Manifest, known_manifests: Sequence[Manifest], digest: str
) -> bool:
    """Return whether `manifest` differs from an expected manifest only in line endings.

    An expected manifest is one of `known_manifests`, or the one that has `digest`. SKILL.md must be
    among the converted files, because git converts it with all other text files, whereas a script
    converted alone may be a deliberate fix.
    """
    candidates = iter_converted_manifests(files, manifest)
    for expected in (
        *known_manifests,
        *(candidate for candidate in candidates if compute_manifest_digest(candidate) == digest),
    ):
        changed_paths = _list_changed_paths(manifest, expected)
        if any(map(is_skill_file_name, changed_paths)) and all(
            _classify_difference(files.get(path), expected.get(path)) == "line endings"
            for path in changed_paths
        ):
            return True
    return False


def iter_converted_manifests(files: Bundle, manifest: Manifest) -> Iterator[Manifest]:
    """Yield `manifest` as it would be with each kind of line ending in all text `files`."""
    for line_ending in _LINE_ENDINGS:
        lines = {
            path: _format_converted_manifest_line(line_ending, file) for path, file in files.items()
        }
        yield {**manifest, **lines}


def describe_edits(files: Bundle, manifest: Manifest, expected: Manifest) -> tuple[str, ...]:
    """Return each path in which `manifest` differs from `expected`.

    A difference only in line endings or the executable bit is described as such.
    """
    return tuple(
        f"the {cause} of {path}"
        if (cause := _classify_difference(files.get(path), expected.get(path)))
        else path
        for path in _list_changed_paths(manifest, expected)
    )


def _list_changed_paths(manifest: Manifest, expected: Manifest) -> list[str]:
    return sorted({path for path, _ in manifest.items() ^ expected.items()})


def _classify_difference(file: BundleFile | None, expected_line: str | None) -> str | None:
    """Return the cause if `file` differs from `expected_line` only in line endings or mode."""
    if file and any(
        _format_converted_manifest_line(line_ending, file) == expected_line
        for line_ending in _LINE_ENDINGS
    ):
        return "line endings"
    if (
        file
        and format_manifest_line(file._replace(executable=not file.executable)) == expected_line
    ):
        return "executable bit"
    return None


def _format_converted_manifest_line(line_ending: bytes, file: BundleFile) -> str:
    """Return the manifest line that `file` would have with `line_ending` on every line."""
    if b"\0" not in file.data:  # git's test for a text file
        file = file._replace(data=file.data.replace(b"\r\n", b"\n").replace(b"\n", line_ending))
    return format_manifest_line(file)
