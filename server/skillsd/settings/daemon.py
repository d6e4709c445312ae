"""The `[daemon]` table of the user's `config.toml`."""

from typing import NamedTuple

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.settings.config import read_config, read_table
from skillsd.system.files import FileDependencies


class DaemonOptions(NamedTuple):
    enabled: bool = True
    #: The seconds without a request after which the resident process exits.
    idle_timeout: float = 1800


def read_daemon_options(path: str, dependencies: FileDependencies) -> DaemonOptions:
    """Return the options in the file `path`, or raise `invalid-settings`."""
    options = DaemonOptions(**read_table(read_config(path, dependencies), "daemon", DaemonOptions))
    if not options.idle_timeout > 0:
        raise SkillsdError(
            ErrorCode.INVALID_SETTINGS,
            f"{path}: `idle_timeout` in [daemon] must be greater than 0 seconds; "
            f"got {options.idle_timeout:g}.",
        )
    return options
