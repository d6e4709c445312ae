"""Claude Code's `sandbox` settings.

skillsd does not sandbox commands, so the affected commands require approval.
"""

import os

from skillsd.settings.layers import Settings, resolve_directory
from skillsd.settings.permission_rules import PermissionRule
from skillsd.system.paths import is_inside


def list_excluded_commands(settings: Settings) -> list[PermissionRule]:
    """Return the `sandbox.excludedCommands` patterns, as Bash rules."""
    is_managed = any(layer.tier == "managed" for layer, _ in settings.get_values("sandbox.enabled"))
    return [
        PermissionRule("bash", pattern, pattern, layer.path)
        for layer, pattern in settings.get_items("sandbox.excludedCommands")
        if isinstance(pattern, str) and not (is_managed and layer.tier in ("project", "local"))
    ]


def should_deny_unsandboxed_commands(settings: Settings) -> bool:
    values = settings.get_values("sandbox.allowUnsandboxedCommands")
    return any(str(value).strip().lower() != "true" for _, value in values)


def list_sandbox_read_rules(settings: Settings) -> list[PermissionRule]:
    """Return the paths that a sandboxed command may not read, as Read rules."""
    rules = []
    for key in ("filesystem.denyRead", "filesystem.ask", "credentials.files"):
        for layer, item in settings.get_items(f"sandbox.{key}"):
            pattern = str(item.get("path", "") if isinstance(item, dict) else item)
            # The working directory stays readable inside a denied directory.
            if pattern and not is_inside(
                settings.project.start, resolve_directory(layer.anchor, pattern)
            ):
                specifier = "/" + pattern if os.path.isabs(pattern) else pattern
                rules.append(
                    PermissionRule("read", specifier, f"sandbox.{key}", layer.path, layer.anchor)
                )
    return rules


def list_excluded_variables(settings: Settings) -> list[str]:
    """Return the names in `sandbox.credentials.envVars`, which a sandbox withholds."""
    items = settings.get_items("sandbox.credentials.envVars")
    return [str(item.get("name") if isinstance(item, dict) else item) for _, item in items]
