"""The definitions of the model's skill tools: names, descriptions and parameters."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple
lazy from logging import getLogger

lazy import msgspec

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.install.config import get_enabled_tools
from skillsd.permissions.gate import Gate
from skillsd.settings.config import Config
from skillsd.spelling import format_suggestion

_STRING_SCHEMA = {"type": "string"}
_SCHEMA_BY_TYPE: dict[object, dict[str, Any]] = {
    str: _STRING_SCHEMA,
    bool: {"type": "boolean"},
    int: {"type": "integer"},
    list[str]: {"type": "array", "items": _STRING_SCHEMA},
    dict[str, str]: {"type": "object", "additionalProperties": _STRING_SCHEMA},
}


class Parameter(NamedTuple):
    """One parameter of a tool."""

    name: str
    description: str
    type: Any = str
    required: bool = True
    #: The JSON Schema of a structured `type`.
    schema: dict[str, Any] | None = None


class ToolDefinition(NamedTuple):
    """A protocol-independent definition of one tool."""

    name: str
    description: str
    parameters: tuple[Parameter, ...]
    #: Whether the tool has no side effects and runs no command.
    read_only: bool = False

    @property
    def input_schema(self) -> dict[str, Any]:
        """The JSON Schema of the tool's arguments."""
        return {
            "type": "object",
            "properties": {
                parameter.name: (parameter.schema or _SCHEMA_BY_TYPE[parameter.type])
                | {"description": parameter.description}
                for parameter in self.parameters
            },
            "required": [parameter.name for parameter in self.parameters if parameter.required],
            "additionalProperties": False,
        }

    def validate_arguments(self, arguments: Mapping[str, object]) -> dict[str, Any]:
        """Return `arguments` converted to the parameter types, without null values.

        Raise `invalid-argument` with a message that tells the model what to correct.
        """
        types, values = {parameter.name: parameter.type for parameter in self.parameters}, {}
        for name, value in arguments.items():
            if name not in types:
                raise self._make_argument_error(
                    f"unknown parameter `{name[:100]}`.{format_suggestion(name, types)}"
                )
            try:
                if value is not None:
                    values[name] = msgspec.convert(value, types[name], strict=False)
            except msgspec.ValidationError as error:
                raise self._make_argument_error(f"`{name}`: {error}.") from None
        for parameter in self.parameters:
            if parameter.required and parameter.name not in values:
                raise self._make_argument_error(
                    f"required parameter `{parameter.name}` is missing."
                )
        return values

    def _make_argument_error(self, problem: str) -> SkillsdError:
        return SkillsdError(
            ErrorCode.INVALID_ARGUMENT, f"Invalid arguments for {self.name}: {problem}"
        )


_NAME_PARAMETER = Parameter("name", "The skill's name.")
_FILES_PARAMETER = Parameter(
    "files",
    "Project files that the task is about. Some skills are offered only for certain files.",
    list[str],
    required=False,
)

SEARCH_SKILLS_TOOL = ToolDefinition(
    "search_skills",
    "Find the skills that fit a task, best first. A skill contains instructions for one kind of "
    "task. Search when no listed skill fits, then load the best with load_skill.",
    (Parameter("query", "The task, in plain words."), _FILES_PARAMETER),
    read_only=True,
)
LOAD_SKILL_TOOL = ToolDefinition(
    "load_skill",
    "Get a skill's instructions. Load a skill that fits before you start on a task, then follow "
    "it. A skill that runs as a subagent returns its answer instead.",
    (
        _NAME_PARAMETER,
        Parameter("arguments", "What a user would type after the skill's name.", required=False),
        _FILES_PARAMETER,
    ),
)
READ_SKILL_FILE_TOOL = ToolDefinition(
    "read_skill_file",
    "Read a text file that comes with a skill.",
    (
        _NAME_PARAMETER,
        Parameter("path", "The file, relative to the skill's directory."),
        Parameter("offset", "The character to start from, in a long file.", int, required=False),
    ),
    read_only=True,
)
RUN_SKILL_SCRIPT_TOOL = ToolDefinition(
    "run_skill_script",
    "Run a Python, shell or Node.js script of a skill, in a sandbox with no network.",
    (
        _NAME_PARAMETER,
        Parameter("script", "The script, relative to the skill's directory."),
        Parameter("args", "The script's arguments.", list[str], required=False),
    ),
)
CREATE_SKILL_TOOL = ToolDefinition(
    "create_skill",
    "Save instructions as a new skill for later conversations. It is plain text: it cannot run "
    "commands, grant tools or replace another skill.",
    (
        Parameter("name", "Lower-case letters, digits and dashes."),
        Parameter("description", "What the skill does and when to use it."),
        Parameter("instructions", "The skill's text, in Markdown, without frontmatter."),
        Parameter("files", "Other text files, by relative path.", dict[str, str], required=False),
    ),
)
INSTALL_SKILL_TOOL = ToolDefinition(
    "install_skill",
    "Install a skill, without its scripts, once the user approves the source.",
    (Parameter("source", "git:owner/repo/subpath, a URL, a directory or a registry name."),),
)
REMOVE_SKILL_TOOL = ToolDefinition(
    "remove_skill", "Remove a skill that create_skill or install_skill added.", (_NAME_PARAMETER,)
)
SKILL_TOOLS = (SEARCH_SKILLS_TOOL, LOAD_SKILL_TOOL, READ_SKILL_FILE_TOOL, RUN_SKILL_SCRIPT_TOOL)
#: Available only if the user's settings enable them by name.
MANAGEMENT_TOOLS = (CREATE_SKILL_TOOL, INSTALL_SKILL_TOOL, REMOVE_SKILL_TOOL)


def list_available_tools(gate: Gate) -> list[ToolDefinition]:
    """Return the skill tools and enabled management tools that `gate` does not remove."""
    tools = [] if gate.is_tool_removed("Skill") else [*SKILL_TOOLS]
    enabled_names = _read_enabled_tool_names(gate.settings.config)
    tools += [tool for tool in MANAGEMENT_TOOLS if tool.name in enabled_names]
    return [tool for tool in tools if not gate.is_tool_removed(tool.name)]


def _read_enabled_tool_names(config: Config) -> Sequence[str]:
    try:
        return get_enabled_tools(config)
    except SkillsdError as error:  # an invalid setting must not disable the other tools
        getLogger("skillsd").warning("%s", error)
        return ()
