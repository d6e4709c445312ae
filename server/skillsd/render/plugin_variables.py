"""The variables of a plugin, and their expansion in its hooks, MCP servers and agents."""

import os
import re
from collections.abc import Mapping

from skillsd.format.body import OPTION_REFERENCE_PATTERN, get_option_variable_name
lazy from skillsd.catalog.plugins.components import PluginComponents

_REFERENCE_PATTERN = (
    rf"{OPTION_REFERENCE_PATTERN}|\$\{{(?P<name>\w+)(?::-(?P<default>[^{{}}]*+))?\}}"
)


def build_plugin_variables(
    components: PluginComponents, start_directory: str, *, reveals_sensitive: bool = False
) -> dict[str, str]:
    """Return the plugin's path variables, and a variable for each option that has a value.

    Without `reveals_sensitive`, a sensitive option has a placeholder, so a model may read them all.
    """
    paths = {
        "CLAUDE_PROJECT_DIR": start_directory,
        "CLAUDE_PLUGIN_ROOT": components.plugin.root,
        "CLAUDE_PLUGIN_DATA": components.plugin.data_directory,
    }
    variables = {name: path.replace(os.sep, "/") for name, path in paths.items()}
    for key, option in components.options.items():
        if option.is_sensitive and not reveals_sensitive:
            variables[get_option_variable_name(key)] = f"[sensitive option {key} is hidden]"
        elif option.value is not None or not option.schema.get("required"):
            variables[get_option_variable_name(key)] = option.text.replace("\0", "")
    return variables


def expand_references(
    text: str, variables: Mapping[str, str], *, applies_defaults: bool = False
) -> str:
    """Replace `${NAME}`, `${NAME:-default}` and `${user_config.KEY}` in `text`, in one pass.

    A reference with no value in `variables` is left unchanged, unless it has a default and
    `applies_defaults` is true.
    """

    def resolve_reference(match: re.Match[str]) -> str:
        name = match["name"] or get_option_variable_name(match["option"])
        has_default = applies_defaults and match["default"] is not None
        return variables.get(name, match["default"] if has_default else match[0])

    return re.sub(_REFERENCE_PATTERN, resolve_reference, text)


def describe_unset_option(text: str, variables: Mapping[str, str], plugin_id: str) -> str | None:
    """Return a message about the first option in `text` that `variables` lacks, or None."""
    for match in re.finditer(OPTION_REFERENCE_PATTERN, text):
        if get_option_variable_name(match["option"]) not in variables:
            return (
                f"the plugin option `{match['option']}` has no value. Set it under "
                f'`pluginConfigs["{plugin_id}"].options` in your settings.json'
            )
    return None
