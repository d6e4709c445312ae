"""Debug logging, enabled by `--verbose` or `SKILLSD_LOG`.

Callers log names, paths, counts and codes only. Prompts, arguments, commands, file contents,
URLs and error messages can contain secrets, so they are never logged.
"""

import errno
import os
import sys
from types import TracebackType
lazy import logging

_LOG_FORMAT = "%(asctime)s skillsd[%(process)d] %(message)s"
_DISABLED_VALUES = ("", "0", "off", "false")
_logger: logging.Logger | None = None


def enable_debug_log(path: str | None = None) -> None:
    """Send debug records to the file `path`, or to stderr. Later calls have no effect."""
    global _logger
    if _logger is not None:
        return
    stream = sys.stderr
    if path:
        try:
            descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
            stream = os.fdopen(descriptor, "a", encoding="utf-8")
        except OSError as error:
            print(f"SKILLSD_LOG: {error}. Logging to stderr instead.", file=sys.stderr)
    handler = logging.StreamHandler(stream)
    handler.setFormatter(logging.Formatter(_LOG_FORMAT))
    # Detached from the root logger, whose handlers and level belong to the embedding program.
    _logger = logging.Logger("skillsd", logging.DEBUG)
    _logger.addHandler(handler)


def log_debug(event: str, /, **fields: object) -> None:
    """Log `event` with `fields` as `name=value` pairs. Control characters are escaped."""
    if _logger is not None:
        pairs = (f"{name}={_format_value(value)}" for name, value in fields.items())
        _logger.debug("%s", " ".join([event, *pairs]))


def log_os_error(event: str, error: OSError) -> None:
    """Log `error` as `event`. A path that does not exist is omitted: it may be a user's text."""
    if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG):
        log_debug(event, error=error.strerror)
    else:
        log_debug(event, path=error.filename, error=error.strerror)


def _format_value(value: object) -> str:
    return repr(str(value) if isinstance(value, str) else value)


class IgnoreOSError:
    """A context manager that suppresses an `OSError` and logs it as `event`."""

    def __init__(self, event: str) -> None:
        self._event = event

    def __enter__(self) -> None:
        pass

    def __exit__(
        self,
        error_type: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> bool:
        if isinstance(error, OSError):
            log_os_error(self._event, error)
        return isinstance(error, OSError)


_destination = os.environ.get("SKILLSD_LOG", "")
if _destination.lower() not in _DISABLED_VALUES:
    enable_debug_log(_destination if os.path.isabs(_destination) else None)
