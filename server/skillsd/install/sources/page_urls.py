"""Recognition of the URLs at which git hosts show a repository, a directory or a file."""

import re
from typing import NamedTuple
from urllib.parse import SplitResult, parse_qs, unquote

_REPOSITORY = r"(?P<repository>/[^/@]+/[^/@]+?)(?:\.git)?"
#: The rest of the path is a ref and then a subpath, and both may contain slashes.
_REF_AND_SUBPATH = r"(?!SKILL\.md$)(?P<ref>(?:refs/(?:heads|tags)/)?[^/]+)(?:/(?P<subpath>.*))?"
_GITHUB_HOST = r"github\..+|.+\.ghe\.com"
#: A host pattern and a path pattern for each layout. They are compiled on use.
_PAGE_LAYOUTS = (
    # GitLab, with any number of subgroups
    (".+", rf"(?P<repository>(?:/[^/]+){{2,}}?)/-/(?:tree|blob|commit|tags)/{_REF_AND_SUBPATH}"),
    # GitHub and GitHub Enterprise
    (".+", rf"{_REPOSITORY}/(?:tree|blob)/{_REF_AND_SUBPATH}"),
    (_GITHUB_HOST, rf"{_REPOSITORY}/(?:commit|releases/tag)/(?P<ref>.+)"),
    # Gitea and Forgejo, then Bitbucket
    (".+", rf"{_REPOSITORY}/src/(?:branch|tag|commit)/{_REF_AND_SUBPATH}"),
    (r"bitbucket\.org", rf"{_REPOSITORY}/src/{_REF_AND_SUBPATH}"),
    # A repository's front page
    (rf"{_GITHUB_HOST}|bitbucket\.org|codeberg\.org", _REPOSITORY),
    (r"gitlab\..+", r"(?!/api/v4/|.*/-/)(?P<repository>(?:/[^/@.]+){2,}?)(?:\.git)?"),
)
_AZURE_PATH_PATTERN = r"(?:/[^/]+)*/_git/[^/@]+"
#: The anchor of a page. Any other fragment on a repository's URL is a ref.
_ANCHOR_PATTERN = r"(?:readme|L\d).*|"


class RepositoryPage(NamedTuple):
    url: str
    #: Still percent-encoded. It starts with the rest of `ref` if the ref's name has a slash.
    subpath: str
    ref: str | None


def parse_page_url(parts: SplitResult) -> RepositoryPage | None:
    """Return the repository, subpath and ref that the HTTP URL `parts` shows, if it is a page."""
    host = (parts.hostname or "").removeprefix("www.")
    origin = f"{parts.scheme}://{parts.netloc}"
    if parts.netloc.lower() in ("github.com", "www.github.com"):
        origin = "https://github.com"
    path = parts.path.rstrip("/")
    if re.fullmatch(_AZURE_PATH_PATTERN, path):
        query = {name: values[-1] for name, values in parse_qs(parts.query).items()}
        # A version is a branch, tag or commit, after the prefix GB, GT or GC.
        ref = query.get("version", "")[2:] or None
        subpath = query.get("path", "").strip("/").replace("%", "%25")
        return RepositoryPage(origin + path, subpath, ref) if query or not parts.fragment else None
    for host_pattern, path_pattern in _PAGE_LAYOUTS:
        if not re.fullmatch(host_pattern, host) or not (match := re.fullmatch(path_pattern, path)):
            continue
        groups = match.groupdict()
        has_anchor = parts.query or re.fullmatch(_ANCHOR_PATTERN, parts.fragment)
        if "ref" not in groups and (not has_anchor or (parts.username and not parts.query)):
            return None
        return RepositoryPage(
            f"{origin}{groups['repository']}.git",
            groups.get("subpath") or "",
            unquote(groups["ref"]) if "ref" in groups else None,
        )
    return None
