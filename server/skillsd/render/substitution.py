"""Resolves the value of each placeholder in one invocation."""

import os
from collections.abc import Iterable, Mapping

from skillsd.catalog.skill import Skill
from skillsd.catalog.snapshot import Snapshot
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.format.arguments import split_arguments
from skillsd.format.body import Placeholder
from skillsd.format.fields import EFFORT_LEVELS
from skillsd.format.findings import ARGUMENTS_LIMIT
lazy from skillsd.render.plugin_variables import build_plugin_variables


def build_skill_variables(
    skill: Skill, start_directory: str, session_id: str, effort: str = ""
) -> dict[str, str]:
    """Return the `CLAUDE_*` variables for an invocation of `skill`, by name."""
    paths = {"CLAUDE_SKILL_DIR": skill.directory, "CLAUDE_PROJECT_DIR": start_directory}
    if plugin := skill.location.plugin:
        paths |= {"CLAUDE_PLUGIN_ROOT": plugin.root, "CLAUDE_PLUGIN_DATA": plugin.data_directory}
    # Forward slashes are valid both in bash and on Windows.
    variables = {name: path.replace(os.sep, "/") for name, path in paths.items()}
    variables["CLAUDE_SESSION_ID"] = session_id
    levels = (os.environ.get("CLAUDE_CODE_EFFORT_LEVEL", "").lower(), effort.lower(), "high")
    variables["CLAUDE_EFFORT"] = next(level for level in levels if level in EFFORT_LEVELS)
    return variables


def build_invocation_variables(
    snapshot: Snapshot, skill: Skill, session_id: str, effort: str = ""
) -> dict[str, str]:
    """Return the result of `build_skill_variables`, with the options of the skill's plugin."""
    start_directory, plugin = snapshot.project.start, skill.location.plugin
    variables = build_skill_variables(skill, start_directory, session_id, effort)
    if plugin and (components := snapshot.catalog.search_paths.plugins.get_components(plugin)):
        return build_plugin_variables(components, start_directory) | variables
    return variables


def map_variable_references(variables: Mapping[str, str]) -> dict[str, str]:
    """Map each way that a rule can refer to one of `variables`, such as `${NAME}`, to its value."""
    references = {f"${{{name}}}": value for name, value in variables.items()}
    if "CLAUDE_SKILL_DIR" in variables:
        references["$<CLAUDE_SKILL_DIR>"] = variables["CLAUDE_SKILL_DIR"]
    return references


class PlaceholderValues:
    """The arguments and variables of one invocation."""

    def __init__(self, raw_arguments: str, variables: dict[str, str]) -> None:
        byte_count = len(raw_arguments.encode(errors="replace"))
        if byte_count > ARGUMENTS_LIMIT:
            message = (
                f"The skill's `arguments` exceed the limit of 256 KiB; got {byte_count:,} bytes. "
                "Pass a file path instead."
            )
            raise SkillsdError(ErrorCode.LIMIT_EXCEEDED, message)
        self.raw_arguments = raw_arguments.strip()
        self.arguments = [argument.value for argument in split_arguments(self.raw_arguments)]
        self.variables = variables

    def get_value(self, placeholder: Placeholder) -> str | None:
        """Return the value of `placeholder`, or None if the argument or variable is undefined."""
        if placeholder.kind == "all":
            return self.raw_arguments
        if placeholder.kind == "variable":
            return self.variables.get(placeholder.name)
        has_argument = placeholder.position < len(self.arguments)
        return self.arguments[placeholder.position] if has_argument else None

    def render_part(self, part: str | Placeholder) -> str:
        """Return the text of `part`. An undefined placeholder is empty if named, else unchanged."""
        if isinstance(part, str):
            return part
        value = self.get_value(part)
        if value is None:
            return "" if part.kind == "named" else part.raw_text
        return value

    def are_arguments_consumed(self, placeholders: Iterable[Placeholder]) -> bool:
        """Return whether `placeholders` reference every argument."""
        consumed_keys = {
            (placeholder.kind == "all", placeholder.position)
            for placeholder in placeholders
            if placeholder.kind != "variable"
        }
        return (True, 0) in consumed_keys or all(
            (False, index) in consumed_keys for index in range(len(self.arguments))
        )
