"""Resolution of the specifiers whose meaning depends on the disk or on a server's answer."""

import os
import re
from contextlib import suppress
from urllib.parse import urlsplit
lazy from pathlib import Path

from skillsd.bundle.names import SkillReference, is_published_name
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.install.sources.fetcher import Fetcher
from skillsd.install.sources.file_tree import find_tree_entry, join_path
from skillsd.install.sources.selection import make_multiple_skills_error, match_candidates
from skillsd.install.sources.specifier import (
    DirectorySource,
    GitSource,
    Source,
    WebSource,
    make_source_absolute,
    parse_shorthand,
    parse_source,
)
lazy from skillsd.install.sources.git import list_remote_refs
lazy from skillsd.install.sources.url import RedirectError
lazy from skillsd.install.sources.web import INDEX_PATHS

#: `owner/repo`, where no local path is meant. An owner's name has no dot, unlike a host's.
_SHORTHAND_PATTERN = r"[A-Za-z0-9][\w-]*/[\w.-]+(?:[/@#].*)?"
_HOST_PATTERN = r"(?:[a-z0-9][a-z0-9-]*\.)+(?!md$)[a-z]{2,}(?:/.*)?"
#: The suffix of a URL that names one file, and so neither a site nor a repository.
_FILE_SUFFIX_PATTERN = r"(?i)\.(?:md|json|skill|zip|tar|tgz|gz|bz2|xz|zst)$"


def parse_user_source(text: str, working_directory: str) -> Source:
    """Parse `text` as a user types it, with a local path made absolute. No server is contacted.

    An existing path wins over `owner/repo` and over a URL without a scheme.
    """
    text = text.strip()
    first_name = re.split(r"[/\\]", text)[0]
    if first_name and os.path.lexists(os.path.join(working_directory, first_name)):
        if not is_published_name(text):
            text = text if text.startswith((".", "-")) else f"./{text}"
    elif re.fullmatch(_SHORTHAND_PATTERN, text):
        return parse_shorthand(text)
    elif re.fullmatch(_HOST_PATTERN, text) and not re.search(_FILE_SUFFIX_PATTERN, first_name):
        text = f"https://{text}"
    source = make_source_absolute(parse_source(text), working_directory)
    if isinstance(source, DirectorySource):
        path = source.path if os.path.lexists(source.path) else f"{source.path}.git"
        if all(os.path.exists(os.path.join(path, name)) for name in ("HEAD", "objects", "refs")):
            return GitSource(Path(path).as_uri())
    return source


def resolve_source_specifier(text: str, working_directory: str, fetcher: Fetcher) -> Source:
    """Return the source that the user means by `text`, asking its server where that decides.

    A bare name may be a local directory. Raises `invalid-source` if it is also a published name.
    """
    text = text.strip()
    if is_published_name(text) and os.path.isdir(os.path.join(working_directory, text)):
        if _is_name_in_registry(text, fetcher):
            message = f"Source {text} is both a directory and a published skill."
            raise SkillsdError(
                ErrorCode.INVALID_SOURCE, f"{message} Use ./{text} or registry:{text}"
            )
        text = f"./{text}"
    source = parse_user_source(text, working_directory)
    if isinstance(source, WebSource):
        return _resolve_web_source(source, fetcher)
    if isinstance(source, GitSource) and source.ref:
        if re.fullmatch(_SHORTHAND_PATTERN, text) and (skill := _find_named_skill(source, fetcher)):
            return skill
        return _resolve_git_ref(source, fetcher)
    return source


def _is_name_in_registry(name: str, fetcher: Fetcher) -> bool:
    try:
        fetcher.registries.open_registry().resolve_release(SkillReference(name))
    except SkillsdError as error:
        if error.code != ErrorCode.UNKNOWN_SKILL:
            raise SkillsdError(
                error.code, f"{error} To install the local directory, use ./{name}"
            ) from None
        return False
    return True


def _find_named_skill(source: GitSource, fetcher: Fetcher) -> Source | None:
    """Return the skill on the default branch that the text after `@` in `source` names, if any."""
    try:
        candidates = fetcher.list_candidates(source._replace(ref=None))
    except SkillsdError:
        return None
    matches = match_candidates(candidates, source.ref or "")
    if len(matches) > 1:
        raise make_multiple_skills_error(source, matches, "Install one of these sources:")
    return matches[0].source if matches else None


def _resolve_git_ref(source: GitSource, fetcher: Fetcher) -> Source:
    """Return `source`, or another reading of it if its ref or subpath does not exist.

    In a page URL, a branch with a slash takes the start of the subpath. After `@`, a name that is
    no ref may be a skill or a directory.
    """
    try:
        if find_tree_entry(fetcher.get_git_tree(source), source.subpath):
            return source
    except SkillsdError as error:
        if error.details.get("ref") is None and "commit" not in error.details:
            raise
    if source.subpath:
        ref_names, names = list_remote_refs(source.url), source.subpath.split("/")
        for length in range(len(names), 0, -1):
            ref = "/".join([source.ref or "", *names[:length]])
            if any(f"{prefix}{ref}" in ref_names for prefix in ("", "refs/heads/", "refs/tags/")):
                return source._replace(ref=ref, subpath="/".join(names[length:]))
    try:
        fetcher.get_git_tree(source)
    except SkillsdError:
        return (
            _find_named_skill(source, fetcher) or _find_named_directory(source, fetcher) or source
        )
    return source


def _find_named_directory(source: GitSource, fetcher: Fetcher) -> GitSource | None:
    """Return the directory on the default branch that the ref of `source` names, if any."""
    default_source = GitSource(source.url, join_path(source.subpath, source.ref or ""))
    with suppress(SkillsdError):
        if find_tree_entry(fetcher.get_git_tree(default_source), default_source.subpath):
            return default_source
    return None


def _resolve_web_source(source: WebSource, fetcher: Fetcher) -> Source:
    """Return `source` if it serves skills itself, or else the site's index or its repository."""
    parts = urlsplit(source.url)
    if re.search(_FILE_SUFFIX_PATTERN, parts.path) or parts.query:
        return source
    base_url = source.url.rstrip("/")
    if "/.well-known/" in f"{base_url}/":
        return source._replace(url=f"{base_url}/index.json")
    try:
        if parts.path.strip("/"):
            fetcher.get_web_content(source.url)
            return source
        error = SkillsdError(ErrorCode.NO_SKILL, f"{source} is a site.")
    except SkillsdError as download_error:
        is_absent = download_error.code in (ErrorCode.NO_SKILL, ErrorCode.SOURCE_UNAVAILABLE)
        if not is_absent or isinstance(download_error, RedirectError):
            raise
        error = download_error
    is_reachable = error.code == ErrorCode.NO_SKILL or "status" in error.details
    for index_path in INDEX_PATHS if is_reachable else ():
        try:
            fetcher.get_web_content(index_url := f"{base_url}/{index_path}")
            return source._replace(url=index_url)
        except SkillsdError as index_error:
            if index_error.code not in (ErrorCode.NO_SKILL, ErrorCode.SOURCE_UNAVAILABLE):
                raise
    try:
        repository = parse_source(f"git+{base_url}")
        assert isinstance(repository, GitSource)
        fetcher.get_git_tree(
            repository := repository._replace(ref=source.subpath or repository.ref)
        )
    except SkillsdError as git_error:
        message = f"{error} It has no {INDEX_PATHS[0]}, and is no repository: {git_error}"
        raise SkillsdError(error.code, message) from None
    return repository
