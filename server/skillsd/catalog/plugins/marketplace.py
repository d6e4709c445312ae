"""Resolves the relative sources of a marketplace's entries."""

import posixpath

from skillsd.catalog.plugins.reader import get_object, is_path_string
from skillsd.system.json_store import JsonObject


def resolve_relative_source(marketplace: JsonObject, source: object) -> str | None:
    """Return the normalized POSIX path of an entry's `source`, or None if it is not a path.

    A bare name resolves under `metadata.pluginRoot`. The caller checks containment.
    """
    if not isinstance(source, str) or not is_path_string(source):
        return None
    plugin_root = get_object(marketplace, "metadata").get("pluginRoot")
    if "/" not in source and source != "." and is_path_string(plugin_root):
        source = posixpath.join(str(plugin_root), source)
    return posixpath.normpath(source)
