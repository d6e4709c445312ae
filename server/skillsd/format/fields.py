"""Frontmatter field definitions, shared by the runtime, the linter and the editor."""

from typing import Literal, NamedTuple

# `prose` keeps a `#` as text. `tools`, `globs` and `names` are lists, or strings to split.
FieldType = Literal["text", "prose", "boolean", "tools", "globs", "names", "map"]


class Field(NamedTuple):
    name: str
    value_type: FieldType
    summary: str
    values: tuple[str, ...] = ()
    #: Whether the open Agent Skills specification has the field.
    in_spec: bool = False


EFFORT_LEVELS = ("low", "medium", "high", "xhigh", "max")

SKILL_FIELDS = (
    Field(
        "name", "text", "An alias for invocation. The directory name is the primary name.", (), True
    ),
    Field(
        "description",
        "prose",
        "What the skill does and when to use it. The model selects skills by this text. "
        "Defaults to the body's first line.",
        in_spec=True,
    ),
    Field("when_to_use", "prose", "Further conditions for use, appended to the description."),
    Field("argument-hint", "prose", "Shown in the menu after the name, such as `<issue>`."),
    Field("arguments", "names", "Names for the arguments in order, each used as `$name`."),
    Field("disable-model-invocation", "boolean", "`true` hides the skill from the model."),
    Field(
        "user-invocable", "boolean", "`false` hides it from the menu; only the model invokes it."
    ),
    Field(
        "allowed-tools",
        "tools",
        "Permission rules approved until the user's next message. It restricts nothing: "
        "other tools go to the usual permission check.",
        in_spec=True,
    ),
    Field("disallowed-tools", "tools", "Tools disabled until the user's next message."),
    Field("paths", "globs", "Gitignore patterns. The model is offered it once a file matches."),
    Field("context", "text", "`fork` runs it in a fresh conversation.", ("fork", "inline")),
    Field("agent", "text", "The agent for a fork: `general-purpose` by default; `auto` routes."),
    Field("background", "boolean", "Whether Claude Code runs a fork in the background."),
    Field("model", "text", "The model for this turn or fork: a name, an alias or `inherit`."),
    Field("effort", "text", "The reasoning effort for this turn or fork.", EFFORT_LEVELS),
    Field("hooks", "map", "Commands run around tool calls once the skill is loaded."),
    Field("shell", "text", "The shell for commands. skillsd runs bash.", ("bash", "powershell")),
    Field("version", "text", "The version that `skillsd push` publishes: any text without `@`."),
    Field("license", "text", "A licence name, or a bundled licence file.", in_spec=True),
    Field("compatibility", "text", "What the skill needs from its environment.", in_spec=True),
    Field(
        "metadata",
        "map",
        "Free-form keys and values. Tags and triggers aid matching.",
        in_spec=True,
    ),
)

AGENT_FIELDS = (
    Field("name", "text", "The name that a skill's `agent` field refers to."),
    Field("description", "prose", "The tasks that the agent is suited to."),
    Field("tools", "tools", "The only tools that the agent has. Defaults to all."),
    Field("disallowedTools", "tools", "Tools that the agent does not have."),
    Field("model", "text", "A model name, an alias or `inherit`."),
    Field("effort", "text", "The model's reasoning effort.", EFFORT_LEVELS),
    Field("maxTurns", "text", "The maximum number of model turns in one run."),
    Field("skills", "names", "Skills loaded in full when the agent starts."),
    Field("hooks", "map", "Commands run around the agent's tool calls."),
)

BUILTIN_AGENTS = ("general-purpose", "Explore", "Plan", "claude")
#: The value of `agent` that lets the router select the agent.
AUTO_AGENT = "auto"


def fold_key(key: str) -> str:
    """Return the canonical form of `key`, which ignores letter case, `_` and `-`."""
    return "".join(filter(str.isalnum, key.lower())).replace("invokable", "invocable")


#: Folded key to field, for both kinds of file.
FIELDS_BY_FOLDED_KEY = {fold_key(field.name): field for field in (*AGENT_FIELDS, *SKILL_FIELDS)}
_FIELDS_BY_NAME = {field.name: field for field in FIELDS_BY_FOLDED_KEY.values()}


def find_field(key: str) -> Field | None:
    """Return the skill or agent field of which `key` is the name or a variant, or None."""
    return _FIELDS_BY_NAME.get(key) or FIELDS_BY_FOLDED_KEY.get(fold_key(key))
