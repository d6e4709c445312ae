"""Parsing and formatting of source specifiers, without disk or network access."""

import os
import posixpath
import re
from typing import NamedTuple
from urllib.parse import SplitResult, quote, unquote, urlsplit
lazy import shlex
lazy from urllib.request import url2pathname

from skillsd.bundle.names import SkillReference, parse_reference
from skillsd.credentials.formats import SECRET_NAME_PATTERN
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.format.names import is_skill_file_name
lazy from skillsd.install.sources.page_urls import parse_page_url

GIT_TRANSPORTS = ("https", "http", "ssh", "file", "git")
_GITHUB_URL_PREFIX = "https://github.com/"
_SHORTHAND_PATTERN = r"(\w[\w.-]*)/([\w.-]+?)(?:\.git)?(?:/(.*))?"
#: `[user@]host:`, as in scp. One letter before the colon is a Windows drive.
_SCP_LIKE_PATTERN = r"(?:(?:[\w.-]+@[\w.-]+|\w[\w.-]+|(?:[\w.-]+@)?\[[\w.:@-]+\]):)(?!//|:)"
_HOST_SHORTHAND_PATTERN = r"(github|gitlab):(\w[\w.-]*/(?!.*\.git(?:[@#]|$)).+)"
_ARCHIVE_PATTERN = r"(?is)(.+\.(?:skill|zip|tar|tgz|tbz2|txz|tar\.(?:gz|bz2|xz|zst)))(?:#(.*))?"
#: In a recorded directory, this follows the root from which shared files are taken.
_ROOT_MARKER = "/./"
_URL_PREFIX_PATTERN = re.compile(r"([A-Za-z][\w+.-]*)://[^/#]*")
_REMOTE_HELPER_PATTERN = r"[\w+.-]+::"
_INVALID_REF_PATTERN = re.compile(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|^\+|^$")
_USERINFO_PATTERN = re.compile(r"^([^:/]+://)([^/]*)@")
_SECRET_PARAMETER_PATTERN = re.compile(
    rf"(?:[\w-]*(?:{SECRET_NAME_PATTERN}|sig|signature|key|pass|pwd|jwt|auth(?:orization)?)|code)=",
    re.IGNORECASE,
)


class GitSource(NamedTuple):
    url: str
    subpath: str = ""
    ref: str | None = None

    def __str__(self) -> str:
        ref = "" if self.ref is None else f"@{self.ref.replace('#', '%23')}"
        subpath = _quote_subpath(self.subpath)
        if self.url.startswith(_GITHUB_URL_PREFIX) and re.fullmatch(
            r"[^/]+/[^/]+\.git", self.url[19:]
        ):
            repository = self.url[len(_GITHUB_URL_PREFIX) : -4]
            return f"git:{repository}{'/' if subpath else ''}{subpath}{ref}"
        return f"git+{remove_url_secrets(self.url)}{ref}{'#' if subpath else ''}{subpath}"


class WebSource(NamedTuple):
    """A SKILL.md, an archive or an index of skills. The response decides which."""

    url: str
    #: A directory in the archive, or the name of an entry in the index.
    subpath: str = ""

    def __str__(self) -> str:
        return _append_subpath(remove_url_secrets(self.url), self.subpath)


class DirectorySource(NamedTuple):
    path: str
    #: The enclosing directory that the user named, from which shared files may be taken.
    root: str | None = None

    def __str__(self) -> str:
        return _format_path(self.path)

    def format_with_root(self) -> str:
        """Return the specifier that `parse_source` reads as both `path` and `root`."""
        if self.root is None:
            return str(self)
        subpath = os.path.relpath(self.path, self.root).replace(os.sep, "/")
        return f"{_format_path(self.root)}{_ROOT_MARKER}{subpath}"


class ArchiveSource(NamedTuple):
    """An archive on this machine."""

    path: str
    subpath: str = ""

    def __str__(self) -> str:
        return _append_subpath(_format_path(self.path), self.subpath)


Source = GitSource | WebSource | DirectorySource | ArchiveSource | SkillReference


def _format_path(path: str) -> str:
    return path if os.path.isabs(path) or path.split("/")[0] in (".", "..") else f"./{path}"


def _quote_subpath(subpath: str) -> str:
    return quote(subpath, safe="/+ ", errors="surrogateescape")


def _append_subpath(location: str, subpath: str) -> str:
    return f"{location}#{_quote_subpath(subpath)}" if subpath else location


def remove_url_secrets(url: str) -> str:
    """Return `url` without HTTP credentials, passwords or secret query parameters.

    The result is safe to display and to record.
    """
    if not url.lower().startswith("http"):
        return _USERINFO_PATTERN.sub(lambda match: f"{match[1]}{match[2].partition(':')[0]}@", url)
    address, _, query = _USERINFO_PATTERN.sub(r"\1", url).partition("?")
    safe_query = "&".join(
        part for part in query.split("&") if not _SECRET_PARAMETER_PATTERN.match(part)
    )
    return f"{address}?{safe_query}" if safe_query else address


def format_source_origin(source: Source) -> str:
    """Return the specifier of `source` without its ref or version."""
    if isinstance(source, GitSource):
        return str(source._replace(ref=None))
    return source.name if isinstance(source, SkillReference) else str(source)


def quote_shell_argument(source: str) -> str:
    """Quote `source` so that it stays one literal argument when pasted into a shell.

    A `#` inside a word needs no quoting.
    """
    return source if re.fullmatch(r"[\w@%+=:,./#-]+", source) else shlex.quote(source)


def is_absolute_specifier(text: str) -> bool:
    """Return whether the user typed `text` as an absolute local path."""
    return (text := text.strip()).startswith(("/", "~", "file:")) or os.path.isabs(text)


def make_source_absolute(source: Source, directory: str) -> Source:
    """Return `source` with a local path resolved against `directory`."""
    if not isinstance(source, DirectorySource | ArchiveSource):
        return source
    path = os.path.normpath(os.path.join(directory, source.path))
    if isinstance(source, DirectorySource):
        root = source.root and os.path.normpath(os.path.join(directory, source.root))
        return DirectorySource(path, root)
    return DirectorySource(path) if os.path.isdir(path) else source._replace(path=path)


def list_source_path_names(source: Source) -> list[str]:
    """Return the components of the path to the skill within `source`, or on the disk."""
    if isinstance(source, SkillReference):
        return [source.name]
    path = (
        source.path.replace(os.sep, "/") if isinstance(source, DirectorySource) else source.subpath
    )
    return [name for name in path.split("/") if name]


def parse_source(text: str) -> Source:
    """Parse `text` as a git repository, a URL, a local path or a published skill's reference."""
    text = text.strip()
    if not text or re.search(r"[\x00-\x1f\x7f]", text):
        raise _make_invalid_source_error(
            "the specifier is empty or contains a control character; expected a git repository, "
            "a URL, a directory or a published name"
        )
    if text.startswith("-"):
        raise _make_invalid_source_error('a source must not start with "-"')
    if text.startswith("registry:"):
        return parse_reference(text.removeprefix("registry:"))
    if text.startswith("git+"):
        return _parse_git_url(text[4:], fragment_is_ref=False)
    if text.startswith("git:") and not text.startswith("git://"):
        return parse_shorthand(text[4:])
    if match := re.fullmatch(_HOST_SHORTHAND_PATTERN, text):
        is_github = match[1] == "github"
        return (
            parse_shorthand(match[2]) if is_github else _parse_url(f"https://gitlab.com/{match[2]}")
        )
    if match := _URL_PREFIX_PATTERN.match(text):
        return _parse_url(match[1].lower() + text[match.end(1) :])
    if re.match(_SCP_LIKE_PATTERN, text) or re.match(_REMOTE_HELPER_PATTERN, text):
        return _parse_git_url(text, fragment_is_ref=True)
    if text[0] in ".~" or re.search(r"[/\\]", text.partition("@")[0]):
        return _parse_path(os.path.expanduser(text))
    return (
        _parse_path(text)
        if re.fullmatch(_ARCHIVE_PATTERN, text) and "@" not in text
        else parse_reference(text)
    )


def _parse_path(path: str) -> DirectorySource | ArchiveSource:
    if re.search(r"\w\w://", path):
        raise _make_invalid_source_error("there is text before the URL. Pass only the URL")
    if match := re.fullmatch(_ARCHIVE_PATTERN, path):
        return ArchiveSource(os.path.normpath(match[1]), _normalize_subpath(match[2] or ""))
    root, marker, _ = path.rpartition(_ROOT_MARKER)
    return DirectorySource(
        os.path.normpath(path), os.path.normpath(root) if root and marker else None
    )


def _make_invalid_source_error(reason: str) -> SkillsdError:
    """Return an `invalid-source` error with `reason`.

    The source is not quoted, because credentials cannot be redacted from text that does not parse.
    """
    return SkillsdError(ErrorCode.INVALID_SOURCE, f"Invalid source: {reason}.")


def _split_url(url: str) -> SplitResult:
    try:
        parts = urlsplit(url)
        _ = parts.port
    except ValueError:
        reason = (
            "the URL's host or port cannot be parsed. In credentials, percent-encode `/`, `?` "
            "and `#`"
        )
        raise _make_invalid_source_error(reason) from None
    return parts


def _parse_url(text: str) -> Source:
    text = re.sub(r"^ssh\+git://", "ssh://", text)
    parts = _split_url(text)
    is_http = parts.scheme in ("http", "https")
    if is_http and (page := parse_page_url(parts)):
        return _build_git_source(_parse_git_url(page.url, fragment_is_ref=False).url, *page[1:])
    is_repository = re.search(r"(?:\.git/?|/_git/[^/]+?)(@|$)", parts.path) or (
        parts.hostname == "github.com" and parts.path.partition("@")[0].count("/") == 2
    )
    if is_repository or not (is_http or parts.scheme == "file"):
        return _parse_git_url(text, fragment_is_ref=True)
    if parts.scheme == "file":
        return _parse_path(url2pathname(parts.path))
    url, _, fragment = text.partition("#")
    return WebSource(
        url, "" if parts.path.lower().endswith(".md") else _normalize_subpath(fragment)
    )


def parse_shorthand(text: str) -> GitSource:
    """Parse `text` as `owner/repo[/subpath][@ref]` on GitHub, or as a git URL."""
    if (
        _URL_PREFIX_PATTERN.match(text)
        or re.match(_SCP_LIKE_PATTERN, text)
        or re.match(_REMOTE_HELPER_PATTERN, text)
    ):
        return _parse_git_url(text, fragment_is_ref=False)
    if text.startswith("-"):
        raise _make_invalid_source_error('a git URL must not start with "-"')
    repository_path, separator, ref = text.partition("@")
    ref, _, trailing_subpath = ref.partition("#")
    repository_path += f"/{trailing_subpath}" if trailing_subpath else ""
    match = re.fullmatch(_SHORTHAND_PATTERN, repository_path.replace("#", "/", 1))
    if match is None or not match[2].strip("."):
        raise _make_invalid_source_error("expected git:owner/repo[/subpath][@ref]")
    return _build_git_source(
        f"{_GITHUB_URL_PREFIX}{match[1]}/{match[2]}.git", match[3] or "", ref if separator else None
    )


def _parse_git_url(text: str, *, fragment_is_ref: bool) -> GitSource:
    """Parse `text` as `URL[@ref][#subpath]` or `URL#subpath@ref`.

    With `fragment_is_ref` (no `git+` prefix), a lone `#x` is a ref, as in npm.
    """
    prefix_match = _URL_PREFIX_PATTERN.match(text) or re.match(_SCP_LIKE_PATTERN, text)
    if text.startswith("-") or (
        prefix_match and re.search(r"(://|@)\[?-", unquote(prefix_match[0]))
    ):
        raise _make_invalid_source_error('a git URL, its host and its user must not start with "-"')
    if prefix_match is None or (prefix_match.lastindex and prefix_match[1] not in GIT_TRANSPORTS):
        allowed_transports = ", ".join(GIT_TRANSPORTS)
        raise _make_invalid_source_error(
            "the git transport is not allowed, because it can run commands. Use one of "
            f"{allowed_transports}"
        )
    if prefix_match.lastindex:
        _split_url(text)
    remainder, _, fragment = text[prefix_match.end() :].partition("#")
    path, separator, ref = remainder.partition("@")
    if not separator:
        fragment, separator, ref = fragment.partition("@")
    if not separator and fragment and fragment_is_ref:
        fragment, separator, ref = "", "#", fragment
    if path.startswith("-"):
        raise _make_invalid_source_error('the path in a git URL must not start with "-"')
    # git ends the credentials at the first `@`, and a user name may be an email address.
    url = _USERINFO_PATTERN.sub(
        lambda match: f"{match[1]}{match[2].replace('@', '%40')}@", prefix_match[0]
    )
    url += path.rstrip("/")
    if url.startswith(_GITHUB_URL_PREFIX) and not url.endswith(".git"):
        url += ".git"
    return _build_git_source(url, fragment, ref if separator else None)


def _build_git_source(url: str, subpath: str, ref: str | None) -> GitSource:
    """Validate `ref`, normalize `subpath`, and return the source for `url`."""
    if ref is not None and ref.startswith("-"):
        message = f'Invalid git ref "{ref}": a ref must not start with "-".'
        raise SkillsdError(ErrorCode.INVALID_SOURCE, message)
    ref = ref and ref.replace("%23", "#")
    if ref is not None and _INVALID_REF_PATTERN.search(ref):
        message = f'Invalid git ref "{ref}": expected a branch, a tag or a commit.'
        raise SkillsdError(ErrorCode.INVALID_SOURCE, message)
    return GitSource(url, _normalize_subpath(subpath), ref)


def _normalize_subpath(subpath: str) -> str:
    """Return the directory that the percent-encoded `subpath` names, or raise `unsafe-path`."""
    normalized_subpath = posixpath.normpath(unquote(subpath).replace("\\", "/"))
    if normalized_subpath.startswith("/") or normalized_subpath.split("/")[0] == "..":
        raise SkillsdError(
            ErrorCode.UNSAFE_PATH,
            f'The subpath "{subpath}" points outside the source. Use a path relative to its root.',
        )
    if is_skill_file_name(posixpath.basename(normalized_subpath)):
        normalized_subpath = posixpath.dirname(normalized_subpath)
    return "" if normalized_subpath == "." else normalized_subpath
