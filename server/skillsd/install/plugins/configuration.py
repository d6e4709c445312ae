"""Writes the user's choices for a plugin: its option values, and whether it is enabled."""

import json
import math
import os
from collections.abc import Mapping

from skillsd.catalog.plugins.components import PluginComponents
from skillsd.catalog.plugins.definitions import OptionValue, PluginOption
from skillsd.catalog.plugins.options import FORMAT_VERSION, get_options_key, get_options_path
from skillsd.catalog.plugins.reader import get_object
from skillsd.errors import ErrorCode, Problem, SkillsdError
from skillsd.settings.override_history import read_text
from skillsd.settings.sources import get_user_settings_path
from skillsd.system import json_editor
from skillsd.system.files import write_file_atomically
from skillsd.system.json_store import JsonObject, check_format_version, edit_object, read_object
from skillsd.system.locks import lock_file


def store_option_values(components: PluginComponents, texts: Mapping[str, str | None]) -> None:
    """Validate `texts` against the plugin's `userConfig`, and store them. None deletes a value."""
    for key in texts.keys() - components.options.keys():
        message = (
            f"Plugin `{components.plugin.name}` has no option `{key[:100]}`. Its options: "
            f"{', '.join(components.options) or 'none'}."
        )
        raise SkillsdError(ErrorCode.INVALID_ARGUMENT, message)
    values = {
        key: None if text is None else _parse_value(components.options[key], text)
        for key, text in texts.items()
    }
    path, plugin_key = get_options_path(), get_options_key(components.plugin)

    def set_values(stored: JsonObject) -> None:
        check_format_version(path, stored, FORMAT_VERSION)
        plugins = get_object(stored, "plugins")
        merged = get_object(plugins, plugin_key) | values
        plugins[plugin_key] = {key: value for key, value in merged.items() if value is not None}
        stored.update(version=FORMAT_VERSION, plugins=plugins)

    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    edit_object(path, set_values)


def _parse_value(option: PluginOption, text: str) -> OptionValue:
    schema, value_type = option.schema, option.schema.get("type")
    if value_type == "boolean":
        if text.lower() in ("true", "false"):
            return text.lower() == "true"
        expected = "true or false"
    elif value_type == "number":
        minimum, maximum = schema.get("min", -math.inf), schema.get("max", math.inf)
        try:
            number = json.loads(text)
            if type(number) in (int, float) and minimum <= number <= maximum:
                return number if isinstance(number, int) else float(number)
        except ValueError, TypeError, RecursionError:
            pass
        expected = f"a number from {minimum} to {maximum}"
    elif value_type in ("file", "directory"):
        return os.path.abspath(os.path.expanduser(text))
    elif schema.get("multiple"):
        return [item.strip() for item in text.split(",")]
    elif not isinstance(choices := schema.get("options"), list) or text in choices:
        return text
    else:
        expected = f"one of {', '.join(map(str, choices))}"
    detail = "" if option.is_sensitive else f"; got {text[:100]!r}"
    raise SkillsdError(ErrorCode.INVALID_ARGUMENT, f"`{option.key}` must be {expected}{detail}.")


def write_enabled_state(plugin_id: str, enabled: bool) -> str:
    """Set `enabledPlugins[plugin_id]` in the user's settings, and return that file's path."""
    path = get_user_settings_path()
    with lock_file(path):
        if isinstance(stored := read_object(path), Problem):
            raise SkillsdError(ErrorCode.INVALID_SETTINGS, f"{stored} Nothing was changed.")
        text, encoding = read_text(path) if stored else ("{}\n", "utf-8")
        text = json_editor.set_value(text, ("enabledPlugins", plugin_id), enabled)
        write_file_atomically(path, text.encode(encoding, "surrogatepass"))
    return path
