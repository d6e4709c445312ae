"""Recovery of the executable bits, which a digest includes, on file systems that lack them."""

from collections.abc import Collection, Iterator, Sequence
from itertools import combinations

from skillsd.bundle.files import (
    Bundle,
    Manifest,
    build_manifest,
    compute_manifest_digest,
    is_script,
)
from skillsd.install.installed_files import InstalledFiles
from skillsd.install.local_changes import iter_converted_manifests
from skillsd.system.files import HAS_EXECUTABLE_BIT

#: Up to this number of scripts, every subset of them is tried.
_MAX_SCRIPT_COUNT = 8


def restore_executable_bits(
    installed: InstalledFiles, known_manifests: Sequence[Manifest], digest: str
) -> InstalledFiles:
    """Return `installed` with the executable bits that give it `digest`, if its own mean nothing.

    Windows reports no file as executable, and a FAT or NTFS volume on another system reports all.
    If no bits give `digest`, those of the first of `known_manifests` are used.
    """
    files, manifest, user_paths = installed
    if HAS_EXECUTABLE_BIT and not all(file.executable for file in files.values()):
        return installed
    known_sets = [
        {path for path, line in known.items() if line.endswith(" x")} for known in known_manifests
    ]
    variants = [manifest, *iter_converted_manifests(files, manifest)]
    matching_sets = (
        paths
        for paths in (*known_sets, *_iter_likely_sets(files))
        for variant in variants
        if compute_manifest_digest(_set_executable_bits(variant, files, paths)) == digest
    )
    executable_paths = next(matching_sets, known_sets[0] if known_sets else ())
    files = {
        path: file._replace(executable=path in executable_paths) for path, file in files.items()
    }
    return InstalledFiles(files, manifest | build_manifest(files), user_paths)


def _iter_likely_sets(files: Bundle) -> Iterator[Collection[str]]:
    """Yield sets of the paths in `files` that may have been executable."""
    scripts = [
        path for path, file in files.items() if is_script(path, file._replace(executable=False))
    ]
    yield from ((), files, set(scripts), {path for path in files if files[path].data[:2] == b"#!"})
    if len(scripts) <= _MAX_SCRIPT_COUNT:
        for size in range(1, len(scripts)):
            yield from combinations(scripts, size)


def _set_executable_bits(manifest: Manifest, files: Bundle, paths: Collection[str]) -> Manifest:
    return {
        path: line[:-1] + ("x" if path in paths else "-") if path in files else line
        for path, line in manifest.items()
    }
