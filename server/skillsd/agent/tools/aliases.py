"""Tools that skills call by Claude Code's names, and that another tool implements."""

from typing import Any

from skillsd.agent.tools.base import Tool
from skillsd.runtime.tool_definitions import LOAD_SKILL_TOOL, Parameter, ToolDefinition

SKILL_TOOL = ToolDefinition(
    "Skill",
    "The same as load_skill.",
    (
        Parameter("skill", "The skill's name."),
        Parameter("args", "The skill's arguments.", required=False),
    ),
)
#: The tool that each alias calls.
TARGET_BY_ALIAS = {SKILL_TOOL.name: LOAD_SKILL_TOOL.name, "Task": "Agent"}
_PARAMETER_BY_SKILL_PARAMETER = {"skill": "name", "args": "arguments"}


def create_alias_tool(alias: str, target: Tool) -> Tool:
    schema = SKILL_TOOL.input_schema if alias == SKILL_TOOL.name else target.input_schema
    return target._replace(
        name=alias, description=f"The same as {target.name}.", input_schema=schema
    )


def convert_arguments(tool_name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """Return `arguments` with the parameter names of the target tool `tool_name`.

    A hook receives the parameters of `load_skill` under both names. Claude Code's take precedence.
    """
    if tool_name != LOAD_SKILL_TOOL.name:
        return arguments
    converted_arguments = dict(arguments)
    for skill_parameter, parameter in _PARAMETER_BY_SKILL_PARAMETER.items():
        if skill_parameter in converted_arguments:
            converted_arguments[parameter] = converted_arguments.pop(skill_parameter)
    return converted_arguments
