"""Builders of the files of plugins and marketplaces, as `write_files` accepts them."""

import json

from tests.support.builders import make_skill_text

MANIFEST_PATH = ".claude-plugin/plugin.json"
INSTALL_DIRECTORY = ".claude/skillsd/plugins"


def make_plugin_files(name="kit", files=(), *, under="", **fields):
    """Return a plugin with the skill `plan`, the extra `files` and the manifest `fields`."""
    plugin_files = {
        MANIFEST_PATH: json.dumps({"name": name, **fields}),
        "skills/plan/SKILL.md": make_skill_text("plan", f"Plan with {name}."),
        **dict(files),
    }
    return {f"{under}/{path}".lstrip("/"): content for path, content in plugin_files.items()}


def make_marketplace_files(*entries, name="shop", **fields):
    """Return a marketplace file. An entry that is a name has the source `./plugins/NAME`."""
    plugins = [
        {"name": entry, "source": f"./plugins/{entry}"} if isinstance(entry, str) else entry
        for entry in entries
    ]
    document = {"name": name, "owner": {"name": "Acme"}, "plugins": plugins, **fields}
    return {".claude-plugin/marketplace.json": json.dumps(document)}


def make_shop_files(fields_by_name, **marketplace_fields):
    """Return a marketplace with one plugin for each name and its `make_plugin_files` arguments."""
    files = make_marketplace_files(*fields_by_name, **marketplace_fields)
    for name, fields in fields_by_name.items():
        files |= make_plugin_files(name, under=f"plugins/{name}", **fields)
    return files


def make_hooks(command, event="SessionStart"):
    return {event: [{"hooks": [{"type": "command", "command": command}]}]}


def get_plugin_statuses(result):
    """Return the status of each plugin, by name, from a command's JSON `result`."""
    result = result.get("error", result)
    return {row["name"]: row["status"] for row in result.get("plugins") or result["skills"]}
