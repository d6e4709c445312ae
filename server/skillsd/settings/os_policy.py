"""Reads Claude Code's policy from a macOS configuration profile or the Windows registry."""

import sys
lazy import getpass
lazy import plistlib
lazy from xml.parsers.expat import ExpatError

from skillsd.errors import Problem
from skillsd.system.files import read_bytes
from skillsd.system.json_store import JsonObject, parse_object

_PREFERENCES_DIRECTORY = "/Library/Managed Preferences"
_PROFILE_NAME = "com.anthropic.claudecode.plist"
_REGISTRY_KEY = r"SOFTWARE\Policies\ClaudeCode"
_REGISTRY_HIVES = ("HKEY_CURRENT_USER", "HKEY_LOCAL_MACHINE")
_SIZE_LIMIT = 16 << 20


def list_os_policy_sources() -> list[str]:
    """Return this platform's profile paths or registry keys, in ascending precedence."""
    if sys.platform == "win32":
        return [f"{hive}\\{_REGISTRY_KEY}" for hive in _REGISTRY_HIVES]
    directories = (_PREFERENCES_DIRECTORY, f"{_PREFERENCES_DIRECTORY}/{getpass.getuser()}")
    return [f"{directory}/{_PROFILE_NAME}" for directory in directories]


def read_os_policy(source: str) -> JsonObject | Problem | None:
    """Return the settings in `source`, or None if it does not exist."""
    try:
        if sys.platform == "win32":
            import winreg

            hive, _, key_name = source.partition("\\")
            with winreg.OpenKey(getattr(winreg, hive), key_name) as key:
                return parse_object(str(winreg.QueryValueEx(key, "Settings")[0]).encode(), source)
        values = plistlib.loads(read_bytes(source, _SIZE_LIMIT))
    except FileNotFoundError:
        return None
    except (OSError, ValueError, ExpatError) as error:
        return Problem(source, f"The policy cannot be read: {error}. Contact your administrator.")
    return (
        values
        if isinstance(values, dict)
        else Problem(
            source,
            f"The policy must be a dictionary; got {type(values).__name__}. "
            "Contact your administrator.",
        )
    )
