"""Reading of a commit from git objects. Without a checkout, no hook, filter or attribute runs.

A remote commit is fetched without its files where the server allows it, and each file is then
downloaded on first use. A repository on this machine is read in place.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from urllib.parse import unquote
lazy import tempfile

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.install.sources.file_tree import (
    LINK_SIZE_LIMIT,
    EntryKind,
    ProgressCallback,
    TreeEntry,
    check_total_size,
)
from skillsd.install.sources.git_process import GitDirectory, extract_error_text
from skillsd.install.sources.specifier import remove_url_secrets
from skillsd.system.files import is_owned_by_user
from skillsd.system.processes import ProcessResult

_COMMIT_ID_PATTERN = re.compile(r"[0-9a-fA-F]{7,64}")
_KIND_BY_MODE: dict[str, EntryKind] = {"040000": "folder", "120000": "link", "160000": "submodule"}
_FILTER_OPTION = "--filter=blob:none"


class GitTree:
    """The file tree of `commit`. An entry's `size` is 0 until `load_files` has returned it."""

    def __init__(self, git: GitDirectory, commit: str, remote: _Remote | None = None) -> None:
        self.commit = commit
        self._git, self._remote = git, remote
        self._entries_by_directory: dict[str, dict[str, TreeEntry]] = defaultdict(dict)
        self._size_by_id: dict[str, int] = {}
        self._data_by_id: dict[str, bytes] = {}
        self._index_entries()

    def list_entries(self, directory: str) -> Mapping[str, TreeEntry]:
        return self._entries_by_directory[directory]

    def load_files(self, files: Sequence[TreeEntry]) -> Sequence[TreeEntry]:
        if object_ids := sorted({file.key for file in files if file.key not in self._size_by_id}):
            if self._remote and self._remote.is_sparse:
                self._git = self._remote.fetch_files(object_ids, self.commit)
            output = self._git.run_git("cat-file", "--batch-check", stdin=_format_lines(object_ids))
            for object_id, line in zip(object_ids, output.splitlines(), strict=True):
                if (size_text := line.split()[-1]).isdigit():
                    self._size_by_id[object_id] = int(size_text)
            if absent_ids := [key for key in object_ids if key not in self._size_by_id]:
                raise SkillsdError(
                    ErrorCode.SOURCE_UNAVAILABLE,
                    f"The repository lacks the file with object ID {absent_ids[0]} of commit "
                    f"{self.commit}. Install from a complete clone.",
                    {"object": absent_ids[0]},
                )
        return [
            TreeEntry(kind, key, self._size_by_id[key], executable)
            for kind, key, _, executable in files
        ]

    def read_files(self, files: Sequence[TreeEntry]) -> list[bytes]:
        sizes = {
            file.key: file.size
            for file in self.load_files(files)
            if file.key not in self._data_by_id
        }
        if sizes:
            check_total_size(total_size := sum(sizes.values()))
            output = self._git.run_git(
                "cat-file",
                "--batch",
                "--buffer",
                stdin=_format_lines(list(sizes)),
                limit=total_size + 100 * len(sizes),
            )
            end = 0
            for object_id, size in sizes.items():
                start = output.index(b"\n", end) + 1
                self._data_by_id[object_id] = output[start : start + size]
                end = start + size + 1
        return [self._data_by_id[file.key] for file in files]

    def read_link(self, link: TreeEntry) -> str:
        if link.key not in self._size_by_id:
            # One request for all links, since a repository that has one often has hundreds.
            directories = self._entries_by_directory.values()
            links = self.load_files(
                [
                    entry
                    for entries in directories
                    for entry in entries.values()
                    if entry.kind == "link"
                ]
            )
            self.read_files([entry for entry in links if entry.size <= LINK_SIZE_LIMIT])
        if (size := self._size_by_id[link.key]) > LINK_SIZE_LIMIT:
            raise SkillsdError(
                ErrorCode.UNSAFE_LINK,
                f"The symbolic link with git object ID {link.key} has a target of "
                f"{size:,} bytes, which exceeds the limit of {LINK_SIZE_LIMIT:,} bytes. "
                "Replace the link with a regular file.",
            )
        return os.fsdecode(self.read_files([link])[0])

    def _index_entries(self) -> None:
        listing = self._git.run_git("ls-tree", "-r", "-t", "-z", self.commit)
        for line in listing.decode(errors="surrogateescape").split("\0")[:-1]:
            fields, _, path = line.partition("\t")
            mode, _, object_id = fields.split()
            directory, _, name = path.rpartition("/")
            self._entries_by_directory[directory][name] = TreeEntry(
                _KIND_BY_MODE.get(mode, "file"), object_id, 0, mode == "100755"
            )


class _Remote(ExitStack):
    """The repository at `url`, and the temporary bare repository that receives its objects."""

    def __init__(self, url: str, report_progress: ProgressCallback) -> None:
        super().__init__()
        #: Whether the last commit was fetched without its files.
        self.is_sparse = False
        self._url, self._report_progress = url, report_progress
        self._display_url = remove_url_secrets(url)
        self._ref: str | None = None
        self._init_options: tuple[str, ...] = ()
        self._create_repository()

    def fetch_tree(self, ref: str | None) -> GitTree:
        """Fetch `ref` (default: HEAD), without files if possible, and return its tree."""
        self._ref = ref
        commit = self._fetch_commit(ref, is_sparse=True)
        return GitTree(self._git, commit, self)

    def fetch_files(self, object_ids: Sequence[str], commit: str) -> GitDirectory:
        """Download the files `object_ids` of `commit`, and return the repository that has them."""
        if self._run_fetch([_FILTER_OPTION, "--no-write-fetch-head"], object_ids).exit_code:
            # The server filters, but serves only the objects that a ref names.
            self._create_repository()
            self._fetch_commit(self._ref, is_sparse=False)
            if _resolve_commit(self._git, commit) is None:
                self._fetch_commit(commit, is_sparse=False)
        return self._git

    def list_refs(self) -> dict[str, str]:
        """Return the object ID of each branch and tag, by its full name."""
        result = self._git.try_git("ls-remote", "--heads", "--tags", "--refs", "--", self._url)
        if result.exit_code:
            raise self._make_fetch_error(result, None)
        lines = (line.partition("\t") for line in os.fsdecode(result.stdout).splitlines())
        return {name: object_id for object_id, _, name in lines}

    def _create_repository(self) -> None:
        path = self.enter_context(tempfile.TemporaryDirectory(prefix="skillsd-git-"))
        self._git = GitDirectory(path)
        self._git.run_git("init", "--quiet", "--bare", "--template=", *self._init_options)

    def _run_fetch(self, options: Sequence[str], refspecs: Sequence[str]) -> ProcessResult:
        return self._git.run_fetch(self._url, options, refspecs, self._report_progress)

    def _fetch_commit(self, ref: str | None, *, is_sparse: bool) -> str:
        """Fetch `ref`, and return the ID of its commit."""
        revision, refspecs = "FETCH_HEAD", [ref or "HEAD"]
        options = ["--depth=1", _FILTER_OPTION] if is_sparse else ["--depth=1"]
        if ref and len(ref) == 64 and _COMMIT_ID_PATTERN.fullmatch(ref):
            self._use_object_format("sha256")
        result = self._run_fetch(options, refspecs)
        if result.exit_code and (
            mismatch := re.search(
                rb"mismatched algorithms: client \w+; server (\w+)", result.stderr
            )
        ):
            self._use_object_format(mismatch[1].decode())
            result = self._run_fetch(options, refspecs)
        if result.exit_code and b"does not support shallow" in result.stderr:
            self._create_repository()
            options = []
            result = self._run_fetch(options, refspecs)
        if result.exit_code and ref and _COMMIT_ID_PATTERN.fullmatch(ref):
            # `ref` is an abbreviated commit id, or the server serves only branch tips.
            revision, options = ref, options[1:]
            result = self._run_fetch(
                options, ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]
            )
        if result.exit_code:
            raise self._make_fetch_error(result, ref)
        self.is_sparse = _FILTER_OPTION in options and b"filtering not rec" not in result.stderr
        if commit := _resolve_commit(GitDirectory(self._git.path, transports=()), revision):
            return commit
        raise SkillsdError(
            ErrorCode.SOURCE_UNAVAILABLE,
            f"{self._display_url} has no commit {ref or 'at HEAD'}. Specify an existing branch, "
            "tag or commit after `@`.",
            {"commit": ref},
        )

    def _use_object_format(self, algorithm: str) -> None:
        self._init_options = (f"--object-format={algorithm}",)
        self._create_repository()

    def _make_fetch_error(self, result: ProcessResult, ref: str | None) -> SkillsdError:
        error_text, details = extract_error_text(result), {}
        if ref and "remote ref" in error_text:
            details = {"ref": ref}
            error_text += ". Specify an existing branch, tag, commit or skill"
        elif "prompts disabled" in error_text:
            error_text += (
                ". Check the URL. For a private repository, store the credentials with a git "
                "credential helper, or use SSH"
            )
        return SkillsdError(
            ErrorCode.SOURCE_UNAVAILABLE, f"Cannot fetch {self._display_url}: {error_text}", details
        )


def _format_lines(lines: Sequence[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


def _resolve_commit(git: GitDirectory, revision: str) -> str | None:
    result = git.try_git("rev-parse", "--verify", "--quiet", f"{revision}^{{commit}}")
    return None if result.exit_code else result.stdout.decode().strip()


def _read_local_tree(url: str, ref: str | None) -> GitTree | None:
    """Return the tree of `ref` if `url` is a repository on this machine that has it."""
    if not url.startswith("file:///"):
        return None
    path = unquote(url.removeprefix("file:///" if os.name == "nt" else "file://"))
    path = git_path if os.path.exists(git_path := os.path.join(path, ".git")) else path
    # Naming a git directory bypasses git's own check of its owner, which a fetch applies.
    if not os.path.isdir(path) or not is_owned_by_user(os.stat(path)):
        return None
    git = GitDirectory(path, transports=())
    commit = _resolve_commit(git, ref or "HEAD")
    return GitTree(git, commit) if commit else None


@contextmanager
def open_git_tree(
    url: str, ref: str | None, report_progress: ProgressCallback
) -> Iterator[GitTree]:
    """Yield the file tree of `ref` (default: HEAD) in the repository at `url`."""
    report_progress(f"Fetching {remove_url_secrets(url)}", "")
    if tree := _read_local_tree(url, ref):
        yield tree
    else:
        with _Remote(url, report_progress) as remote:
            yield remote.fetch_tree(ref)


def list_remote_refs(url: str) -> dict[str, str]:
    """Return the object ID of each branch and tag of the repository at `url`, by its full name."""
    with _Remote(url, lambda step, detail: None) as remote:
        return remote.list_refs()
