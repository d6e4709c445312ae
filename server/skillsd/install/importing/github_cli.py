"""Reads the provenance that `gh skill` writes into the `metadata` of each installed SKILL.md."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress

from skillsd.format.document import Document, parse_document_bytes
from skillsd.format.findings import FILE_LIMIT
from skillsd.format.names import SKILL_FILE_NAME
from skillsd.format.yaml_nodes import Value
from skillsd.install.importing.peer_skill import PeerSkill, build_git_source
from skillsd.install.sources.specifier import DirectorySource
from skillsd.install.version_ranges import is_version
from skillsd.system.files import read_bytes

_PROVENANCE_PREFIXES = ("github-", "local-path")


def iter_skills(client_directories: Mapping[str, str]) -> Iterator[PeerSkill]:
    """Yield the skills with provenance in `client_directories`, which are paths by their name."""
    for label, directory in client_directories.items():
        for name in sorted(os.listdir(directory)) if os.path.isdir(directory) else ():
            with suppress(OSError):
                data = read_bytes(os.path.join(directory, name, SKILL_FILE_NAME), FILE_LIMIT)
                if skill := _parse_provenance(name, data):
                    yield skill._replace(directories=(label,))


def is_rewritten_skill_file(installed_data: bytes, source_data: bytes) -> bool:
    """Return whether `installed_data` is `source_data` with provenance and reserialized YAML."""
    installed, source = map(parse_document_bytes, (installed_data, source_data))
    return (
        _parse_provenance("", installed_data) is not None
        and installed.body_text.strip("\n") == source.body_text.strip("\n")
        and _normalize_frontmatter(installed) == _normalize_frontmatter(source)
    )


def _parse_provenance(name: str, data: bytes) -> PeerSkill | None:
    if not any(prefix.encode() in data for prefix in _PROVENANCE_PREFIXES):
        return None
    metadata = _get_metadata(parse_document_bytes(data))
    fields = {key: value for key, value in metadata.items() if isinstance(value, str)}
    if os.path.isabs(local_path := fields.get("local-path", "")):
        return PeerSkill(name, DirectorySource(local_path))
    if not (fields.get("github-repo") and fields.get("github-tree-sha")):
        return None
    url, path = fields["github-repo"], fields.get("github-path")
    if "://" not in url:  # early releases record the owner separately
        url = f"https://github.com/{fields.get('github-owner', '')}/{url}"
    ref, pinned_ref = fields.get("github-ref", ""), fields.get("github-pinned")
    # Unless the skill is pinned, `gh skill update` moves to the latest release.
    follows_releases = not pinned_ref and is_version(ref.removeprefix("refs/tags/"))
    return PeerSkill(
        name,
        build_git_source(f"{url.removesuffix('.git')}.git", pinned_ref or ref, path),
        None if path else name,
        "*" if follows_releases else None,
        tree_id=fields["github-tree-sha"],
    )


def _get_metadata(document: Document) -> dict[str, Value]:
    entry = document.get_entry("metadata")
    return entry.value if entry and isinstance(entry.value, dict) else {}


def _normalize_frontmatter(document: Document) -> object:
    values = {entry.key: entry.value for entry in document.entries}
    values["metadata"] = {
        key: value
        for key, value in _get_metadata(document).items()
        if not key.startswith(_PROVENANCE_PREFIXES)
    }
    return _normalize_value(values)


def _normalize_value(value: Value) -> object:
    """Return `value` with one spelling for each number, date and boolean, as Go's YAML has."""
    if isinstance(value, dict):
        return {key: _normalize_value(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_normalize_value, value))
    with suppress(ValueError):
        return repr(float(value))
    is_boolean = value.lower() in ("true", "false")
    return value.lower() if is_boolean else value.removesuffix("T00:00:00Z")
