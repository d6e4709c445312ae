"""Git processes with limits, in an environment in which no repository can run a program."""

import os
import re
import threading
from collections.abc import Sequence
from contextlib import suppress

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.install.sources.file_tree import ProgressCallback
from skillsd.install.sources.specifier import GIT_TRANSPORTS, remove_url_secrets
from skillsd.system import processes
from skillsd.system.files import format_byte_size
from skillsd.system.log import log_debug
from skillsd.system.programs import find_program

DOWNLOAD_LIMIT = 1 << 30
_LISTING_SIZE_LIMIT = 64 << 20
_TIMEOUT_SECONDS = 600
_POLL_INTERVAL_SECONDS = 0.25
# git sets these for hooks, where they would redirect every command to the user's repository.
_REPOSITORY_VARIABLES = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_SHALLOW_FILE",
    "GIT_QUARANTINE_PATH",
)
_SSH_HINT_PREFIX = "fatal: Could not read from remote repository."
_CONFIG_OVERRIDES = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=",
    "fetch.unpackLimit=1",
    # Otherwise the server omits the files of a commit that was fetched without them.
    "fetch.negotiationAlgorithm=noop",
    "maintenance.auto=false",
)


class GitDirectory:
    """A runner of git commands in the git directory `path`, which may use only `transports`."""

    def __init__(self, path: str, transports: Sequence[str] = GIT_TRANSPORTS) -> None:
        self.path, self._transports = path, transports

    def run_fetch(
        self,
        url: str,
        options: Sequence[str],
        refspecs: Sequence[str],
        report_progress: ProgressCallback,
    ) -> processes.ProcessResult:
        """Fetch `refspecs` from `url`, reporting progress and enforcing `DOWNLOAD_LIMIT`."""
        display_url = remove_url_secrets(url)
        spec = self._build_process_spec(
            "fetch",
            "--quiet",
            "--no-tags",
            "--no-recurse-submodules",
            "--stdin",
            *options,
            "--",
            url,
        )
        stdin = os.fsencode("".join(f"{refspec}\n" for refspec in refspecs))
        process = processes.Process(spec._replace(stdin=stdin))
        finished = threading.Event()

        def monitor_download() -> None:
            while not finished.wait(_POLL_INTERVAL_SECONDS):
                size = self._get_downloaded_size()
                report_progress(f"Fetching {display_url}", format_byte_size(size))
                if size > DOWNLOAD_LIMIT:
                    process.stop_process("output-limit")

        threading.Thread(target=monitor_download, daemon=True).start()
        try:
            result = process.wait_for_result()
        finally:
            finished.set()
        log_debug("install.git_fetch", exit_code=result.exit_code, stopped=result.stop_reason)
        if self._get_downloaded_size() > DOWNLOAD_LIMIT:
            message = (
                f"{display_url} exceeds the download limit of {format_byte_size(DOWNLOAD_LIMIT)}."
            )
            raise SkillsdError(
                ErrorCode.LIMIT_EXCEEDED,
                f"{message} Clone it and install from the local directory.",
            )
        if result.stop_reason == "timeout":
            message = (
                f"Fetching {display_url} timed out after {_TIMEOUT_SECONDS} seconds. "
                "Retry, or clone it and install from the local directory."
            )
            raise SkillsdError(ErrorCode.SOURCE_UNAVAILABLE, message)
        return result

    def try_git(self, *arguments: str) -> processes.ProcessResult:
        """Run git with `arguments`, and return its result even if it fails."""
        return processes.run_process(self._build_process_spec(*arguments))

    def _get_downloaded_size(self) -> int:
        with suppress(OSError), os.scandir(f"{self.path}/objects/pack") as packs:
            return sum(pack.stat().st_size for pack in packs)
        return 0

    def run_git(
        self, *arguments: str, stdin: bytes = b"", limit: int = _LISTING_SIZE_LIMIT
    ) -> bytes:
        """Run git with `arguments` and return its stdout; raise if it exceeds `limit` bytes."""
        spec = self._build_process_spec(*arguments)._replace(stdin=stdin, output_limit=limit + 4096)
        result = processes.run_process(spec)
        if result.stop_reason:
            exceeded_limit = (
                f"timeout of {_TIMEOUT_SECONDS} s"
                if result.stop_reason == "timeout"
                else f"output limit of {format_byte_size(limit)}"
            )
            raise SkillsdError(
                ErrorCode.LIMIT_EXCEEDED,
                f"`git {arguments[0]}` exceeded the {exceeded_limit}. Clone the repository "
                "and install from the local directory.",
            )
        if result.exit_code:
            raise SkillsdError(
                ErrorCode.SOURCE_UNAVAILABLE,
                f"`git {arguments[0]}` failed with exit code {result.exit_code}: "
                f"{extract_error_text(result)}",
            )
        return result.stdout

    def _build_process_spec(self, *arguments: str) -> processes.ProcessSpec:
        git_path = find_program("git")
        if git_path is None:
            raise SkillsdError(
                ErrorCode.SOURCE_UNAVAILABLE,
                "git is not on PATH. Install git to fetch a repository.",
            )
        environment = processes.build_child_environment(_REPOSITORY_VARIABLES) | {
            "GIT_DIR": self.path,
            "GIT_ALLOW_PROTOCOL": ":".join(self._transports),
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_NO_REPLACE_OBJECTS": "1",
            "LC_ALL": "C",
        }
        config_arguments = [
            argument for setting in _CONFIG_OVERRIDES for argument in ("-c", setting)
        ]
        argv = [git_path, *config_arguments, *arguments]
        return processes.ProcessSpec(argv, self.path, environment, _TIMEOUT_SECONDS)


def list_tracked_files(directory: str) -> list[str]:
    """Return the files that git tracks under `directory`, as relative paths.

    The list is empty if git is missing or fails.
    """
    git_path = find_program("git")
    if git_path is None:
        return []
    # A file monitor and a lazy fetch are how a repository's config could run a program here.
    argv = [git_path, "-c", "core.fsmonitor=", "ls-files", "-z"]
    environment = processes.build_child_environment(_REPOSITORY_VARIABLES) | {
        "GIT_ALLOW_PROTOCOL": ""
    }
    result = processes.run_process(
        processes.ProcessSpec(argv, directory, environment, _TIMEOUT_SECONDS)
    )
    return os.fsdecode(result.stdout).split("\0")[:-1]


def extract_error_text(result: processes.ProcessResult) -> str:
    """Return the last two lines of git's stderr in `result`, without URL credentials.

    Earlier lines may be an SSH server's banner.
    """
    error_text = result.stderr.decode(errors="replace").partition(_SSH_HINT_PREFIX)[0].strip()
    error_text = re.sub(r"https?://\S*[^\s':]", lambda url: remove_url_secrets(url[0]), error_text)
    return " ".join(line.removeprefix("fatal: ") for line in error_text.splitlines()[-2:])[:500]
