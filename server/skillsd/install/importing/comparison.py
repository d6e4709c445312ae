"""Tells what another installer did to a skill's files from what the user did."""

import posixpath

from skillsd.bundle.files import Bundle, BundleFile
from skillsd.format.names import is_skill_file_name
from skillsd.install.importing import apm, github_cli, vercel
from skillsd.install.importing.peer_skill import PeerSkill


def select_verified_files(skill: PeerSkill, installed_files: Bundle) -> Bundle | None:
    """Return the files that the hashes of `skill` cover, or None unless the hashes match."""
    if skill.file_hashes:
        is_verified = all(
            path in installed_files and apm.has_file_hash(installed_files[path], expected_hash)
            for path, expected_hash in skill.file_hashes.items()
        )
        return {path: installed_files[path] for path in skill.file_hashes} if is_verified else None
    files = {path: file for path, file in installed_files.items() if not _is_omitted(path)}
    return (
        files if skill.content_hash and vercel.has_content_hash(files, skill.content_hash) else None
    )


def select_equivalent_files(
    installed_files: Bundle, source_files: Bundle, *, allow_missing: bool
) -> Bundle | None:
    """Return the installed counterparts of `source_files`, or None if one differs in content.

    Installers drop executable bits, convert line endings and add provenance to SKILL.md. With
    `allow_missing` they may also have omitted any file.
    """
    for path, source_file in source_files.items():
        if path in installed_files:
            if not _is_equivalent(path, installed_files[path], source_file):
                return None
        elif is_skill_file_name(path) or not (allow_missing or _is_omitted(path)):
            return None
    return {path: installed_files[path] for path in source_files if path in installed_files}


def _is_omitted(path: str) -> bool:
    return posixpath.basename(path) == vercel.OMITTED_FILE_NAME


def _is_equivalent(path: str, installed_file: BundleFile, source_file: BundleFile) -> bool:
    installed_data, source_data = installed_file.data, source_file.data
    if b"\0" in source_data:
        return installed_data == source_data
    return installed_data.replace(b"\r\n", b"\n") == source_data.replace(b"\r\n", b"\n") or (
        is_skill_file_name(posixpath.basename(path))
        and github_cli.is_rewritten_skill_file(installed_data, source_data)
    )
