"""Managed settings that restrict which marketplaces a plugin may come from."""

import re
from typing import Any

from skillsd.settings.layers import Settings
from skillsd.settings.permission_rules import matches_wildcard_parts
from skillsd.system.json_store import JsonObject


def find_marketplace_violation(settings: Settings, source: JsonObject) -> str | None:
    """Return the reason that policy blocks the marketplace `source`, or None.

    `source` is empty if the marketplace is unknown.
    """
    for layer, entry in settings.get_items("blockedMarketplaces"):
        if entry != {"source": "skills-dir"} and (
            not source or _matches_marketplace(entry, source, True)
        ):
            return f"`blockedMarketplaces` in {layer.path} blocks the plugin's marketplace."
    for key in ("strictKnownMarketplaces", "allowedMarketplaces"):
        entries = (entry for _, entry in settings.get_items(key))
        values = settings.get_values(key)
        if values and not any(_matches_marketplace(entry, source, False) for entry in entries):
            return f"`{key}` in {values[-1][0].path} does not list the plugin's marketplace."
    return None


def _get_source_location(source: JsonObject) -> str:
    """Return `host/path` for a remote source in any URL format, or the path of a local one."""
    if source.get("source") == "github":
        return f"github.com/{source.get('repo')}".lower()
    if url := source.get("url"):
        location = re.sub(r"^(?:[\w+]+://)?(?:[^/@]*@)?([^/:]+)(?::\d+/|[:/])", r"\1/", str(url))
        return location.rstrip("/").removesuffix(".git").lower()
    return str(source.get("path", ""))


def _matches_marketplace(entry: Any, source: JsonObject, is_blocklist: bool) -> bool:
    """Return whether the policy `entry` matches `source`. If invalid, return `is_blocklist`."""
    if not isinstance(entry, dict) or not source:
        return is_blocklist
    location, kind = _get_source_location(source), str(entry.get("source"))
    is_local = source.get("source") in ("file", "directory")
    if kind in ("hostPattern", "pathPattern"):
        subject = location if is_local else location.partition("/")[0]
        try:
            return is_local == (kind == "pathPattern") and bool(re.search(entry[kind], subject))
        except re.error, KeyError, TypeError:
            return is_blocklist
    pattern = _get_source_location(entry)
    if not pattern or not matches_wildcard_parts(pattern.split("*"), location):
        return False
    # A blocklist entry without a `ref` or `path` covers every one, as does an owner wildcard.
    keys = [key for key in ("ref", "path") if key in entry or not (is_blocklist or "*" in pattern)]
    return all(entry.get(key) == source.get(key) for key in keys)
