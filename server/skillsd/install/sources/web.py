"""Skills on web servers: a SKILL.md with the files that it links to, and `.well-known` indexes."""

import posixpath
from collections import deque
from typing import NamedTuple
from urllib.parse import quote, urljoin, urlsplit

import msgspec

from skillsd.bundle.files import (
    DIGEST_PATTERN,
    SIZE_LIMIT,
    BundleFile,
    check_bundle_limits,
    validate_bundle,
)
from skillsd.bundle.names import is_spec_name
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.format.findings import FILE_LIMIT
from skillsd.format.names import SKILL_FILE_NAME
from skillsd.install.sources.archive import ArchiveTree, is_archive, unpack_archive
from skillsd.install.sources.completion import CompletedSkill
from skillsd.install.sources.link_resolution import NOT_DOWNLOADED_REASON
from skillsd.install.sources.references import find_references
from skillsd.install.sources.specifier import remove_url_secrets
from skillsd.install.sources.url import Download, download_file, is_safe_target

INDEX_PATHS = (".well-known/agent-skills/index.json", ".well-known/skills/index.json")
_SCHEMA_URI = "https://schemas.agentskills.io/discovery/0.2.0/schema.json"
_LINKED_FILE_LIMIT = 200


class IndexEntry(msgspec.Struct, frozen=True):
    name: str
    description: str = ""
    type: str = ""
    url: str = ""
    digest: str = ""
    #: The skill's files in version 0.1 of the format, which has no types, URLs or digests.
    files: tuple[str, ...] = ()


class _IndexDocument(msgspec.Struct):
    skills: list[IndexEntry]
    schema: str | None = msgspec.field(default=None, name="$schema")


class SkillIndex(NamedTuple):
    #: The URL after redirects.
    url: str
    entries: dict[str, IndexEntry]
    has_digests: bool

    def find_entry_problem(self, entry: IndexEntry) -> str | None:
        """Return the reason that `entry` cannot be fetched, if any."""
        if not is_spec_name(entry.name):
            return "its name in the index is invalid"
        if self.has_digests and entry.type not in ("skill-md", "archive"):
            return f"its type {entry.type[:50]!r} is unknown"
        if self.has_digests and not (entry.url and DIGEST_PATTERN.fullmatch(entry.digest)):
            return "the index gives no URL or no valid digest for it"
        return None

    def fetch_entry(self, name: str) -> ArchiveTree | CompletedSkill:
        """Download the skill `name`, and verify it against its digest."""
        entry = self.entries.get(name)
        if entry is None or (problem := self.find_entry_problem(entry)):
            reason = problem if entry else "the index does not list it"
            message = f"Cannot install {name[:100]} from {remove_url_secrets(self.url)}: {reason}."
            raise SkillsdError(ErrorCode.NO_SKILL, f"{message} List the skills with --list.")
        if not self.has_digests:
            return self._fetch_listed_files(entry)
        if not is_safe_target(self.url, entry.url):
            message = f"The index gives the unsafe URL {remove_url_secrets(entry.url)} for {name}."
            raise SkillsdError(ErrorCode.SOURCE_UNAVAILABLE, f"{message} It must use https.")
        url = urljoin(self.url, entry.url)
        if entry.type == "archive":
            data = download_file(url, SIZE_LIMIT, entry.digest).data
            return unpack_archive(data, remove_url_secrets(url))
        return complete_skill_file(download_file(url, FILE_LIMIT, entry.digest), can_download=False)

    def _fetch_listed_files(self, entry: IndexEntry) -> CompletedSkill:
        files = dict.fromkeys(entry.files or (SKILL_FILE_NAME,), BundleFile(b""))
        validate_bundle(files)
        size = 0
        for path in files:
            data = download_file(urljoin(self.url, quote(f"{entry.name}/{path}")), SIZE_LIMIT).data
            check_bundle_limits(len(files), size := size + len(data), path)
            files[path] = _build_file(data)
        return CompletedSkill(files, {}, {}, {})


def fetch_web_content(url: str) -> ArchiveTree | SkillIndex | Download:
    """Download `url`, and return it as an archive, an index, or else the content of a SKILL.md."""
    path, label = urlsplit(url).path.lower(), remove_url_secrets(url)
    download = download_file(url, FILE_LIMIT) if path.endswith(".md") else download_file(url)
    if is_archive(download.data):
        return unpack_archive(download.data, label)
    if download.is_web_page:
        raise SkillsdError(
            ErrorCode.NO_SKILL,
            f"{label} is a web page. Use the URL of a raw SKILL.md, an archive or a repository.",
        )
    if path.endswith(".json"):
        return _parse_index(download, label)
    if len(download.data) > FILE_LIMIT:
        message = f"{label} is not an archive, and exceeds the limit of 1 MiB for a SKILL.md."
        raise SkillsdError(ErrorCode.LIMIT_EXCEEDED, message)
    return download


def _parse_index(download: Download, label: str) -> SkillIndex:
    try:
        text = download.data.decode("utf-8-sig")
        schema = msgspec.json.decode(text, type=dict[str, object]).get("$schema")
        if schema not in (None, _SCHEMA_URI):
            message = f"The index {label} has the unknown $schema {schema!r:.200}."
            raise SkillsdError(ErrorCode.NEWER_FORMAT, f"{message} Upgrade skillsd.")
        skills = msgspec.json.decode(text, type=_IndexDocument).skills
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        message = f"{label} is not an index of skills: {error}. Report it to the publisher."
        raise SkillsdError(ErrorCode.INVALID_SOURCE, message) from None
    has_digests = schema is not None or any(entry.digest for entry in skills)
    return SkillIndex(download.url, {entry.name: entry for entry in skills}, has_digests)


def complete_skill_file(download: Download, *, can_download: bool = True) -> CompletedSkill:
    """Return the SKILL.md `download` with the files beside it to which it refers, recursively.

    Without `can_download`, those files are reported as missing.
    """
    files = {SKILL_FILE_NAME: BundleFile(download.data)}
    missing_files: dict[str, str] = {}
    queue, size = deque(files), len(download.data)
    while queue:
        referrer = queue.popleft()
        for reference in find_references(files[referrer].data.decode(errors="replace")):
            directory = posixpath.dirname(referrer) if reference.kind == "link" else ""
            path = posixpath.normpath(posixpath.join(directory, reference.path))
            if reference.kind == "PLUGIN_ROOT":
                missing_files[f"${{CLAUDE_PLUGIN_ROOT}}/{reference.path}"] = NOT_DOWNLOADED_REASON
            elif (
                path in files
                or path in missing_files
                or not posixpath.splitext(path)[1]
                or (reference.is_in_code and reference.kind != "SKILL_DIR")
            ):
                continue
            elif not can_download or path.startswith(("../", "/")):
                missing_files[path] = NOT_DOWNLOADED_REASON
            elif len(files) + len(missing_files) > _LINKED_FILE_LIMIT:
                missing_files[path] = f"over the limit of {_LINKED_FILE_LIMIT} linked files"
            elif (data := _download_linked_file(download.url, path)) is None:
                missing_files[path] = "not on the server"
            else:
                files[path] = _build_file(data)
                check_bundle_limits(len(files), size := size + len(data), path)
                queue += [path] if path.lower().endswith(".md") else []
    validate_bundle(files)
    return CompletedSkill(files, {}, {}, missing_files)


def _download_linked_file(base_url: str, path: str) -> bytes | None:
    """Return the content of `path` beside `base_url`, or None if the server has no such file."""
    try:
        download = download_file(urljoin(base_url, f"./{quote(path)}"), SIZE_LIMIT)
    except SkillsdError as error:
        # After a temporary failure, an update must not drop the file.
        if error.details.get("status") not in (400, 401, 403, 404, 410):
            raise
        return None
    return None if download.is_web_page and not path.endswith(".html") else download.data


def _build_file(data: bytes) -> BundleFile:
    return BundleFile(data, executable=data.startswith(b"#!"))  # HTTP carries no file mode
