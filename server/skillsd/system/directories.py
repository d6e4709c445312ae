"""The home, configuration, data, cache and managed directories, and ancestor traversal."""

import os
import sys
from collections.abc import Iterator
from contextvars import ContextVar

import platformdirs

from skillsd.system.paths import is_inside, is_same_path

# Every command hashes a path, and `hashlib` takes 5% of start-up to load OpenSSL.
try:
    from _sha2 import sha256  # type: ignore[import-not-found]
except ImportError:  # a Python built without the built-in hash modules
    from hashlib import sha256

_SYSTEM_MANAGED_DIRECTORY = {
    "darwin": "/Library/Application Support/ClaudeCode",
    "win32": r"C:\Program Files\ClaudeCode",
}.get(sys.platform, "/etc/claude-code")
PACKAGE_DIRECTORY = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
#: If set, the parent of this task's data, cache and Claude configuration directories. An evaluation
#: run sets it, so that it neither reads nor changes the user's skills, lessons, trust and usage.
STATE_ROOT: ContextVar[str] = ContextVar("STATE_ROOT", default="")


def get_home_directory() -> str:
    return os.path.expanduser("~")


def contains_home(directory: str) -> bool:
    """Return whether the real path `directory` is the home directory or one of its ancestors."""
    return is_inside(os.path.realpath(get_home_directory()), directory)


def get_claude_config_directory() -> str:
    if state_root := STATE_ROOT.get():
        return os.path.join(state_root, "claude")
    configured_directory = os.environ.get("CLAUDE_CONFIG_DIR")
    return os.path.abspath(os.path.expanduser(configured_directory or os.path.join("~", ".claude")))


def get_managed_directory() -> str:
    """Return the directory of the organisation's managed settings.

    `SKILLSD_MANAGED_DIR` applies only if the system directory does not exist, so that an
    environment variable cannot disable a policy.
    """
    override_directory = os.environ.get("SKILLSD_MANAGED_DIR")
    if override_directory and not os.path.exists(_SYSTEM_MANAGED_DIRECTORY):
        return os.path.abspath(override_directory)
    return _SYSTEM_MANAGED_DIRECTORY


def get_config_directory() -> str:
    return platformdirs.user_config_dir("skillsd", appauthor=False)


def get_data_directory() -> str:
    if state_root := STATE_ROOT.get():
        return os.path.join(state_root, "data")
    return platformdirs.user_data_dir("skillsd", appauthor=False)


def get_cache_directory() -> str:
    if state_root := STATE_ROOT.get():
        return os.path.join(state_root, "cache")
    return platformdirs.user_cache_dir("skillsd", appauthor=False)


def get_agent_skills_directory(project_root: str | None = None) -> str:
    """Return the `agent` scope's directory for `project_root`, or the shared one if it is None."""
    if project_root is None:
        return os.path.join(get_data_directory(), "skills")
    return os.path.join(get_project_data_directory(project_root), "skills")


def get_project_data_directory(project_root: str) -> str:
    """Return the directory, outside the project, for skillsd's data about `project_root`."""
    return os.path.join(get_data_directory(), "projects", make_path_key(project_root))


def make_path_key(path: str) -> str:
    """Return a readable file name that uniquely identifies `path`."""
    return f"{os.path.basename(path)[:40]}-{sha256(os.fsencode(path)).hexdigest()[:24]}"


def get_bundled_skills_directory() -> str:
    """Return the bundled skills' directory: in the package, or at the root of a source checkout."""
    installed_directory = os.path.join(PACKAGE_DIRECTORY, "bundled")
    if os.path.isdir(installed_directory):
        return installed_directory
    return os.path.join(os.path.dirname(os.path.dirname(PACKAGE_DIRECTORY)), "skills")


def iter_ancestors(directory: str, root: str | None = None) -> Iterator[str]:
    """Yield `directory`, then each of its ancestors up to and including `root`."""
    while True:
        yield directory
        parent = os.path.dirname(directory)
        if directory == parent or (root is not None and is_same_path(directory, root)):
            return
        directory = parent


def find_git_root(directory: str) -> str | None:
    return next(
        (
            ancestor
            for ancestor in iter_ancestors(directory)
            if os.path.exists(os.path.join(ancestor, ".git"))
        ),
        None,
    )
