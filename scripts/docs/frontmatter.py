"""Renders the frontmatter reference from the field, tool and variable definitions."""

from scripts.docs.markdown import format_page, format_table
from skillsd.format.body import VARIABLE_NAMES
from skillsd.format.fields import AGENT_FIELDS, SKILL_FIELDS, Field
from skillsd.lint.known_names import SHAPE_DESCRIPTIONS, TOOL_DESCRIPTIONS


def _describe_field(field: Field) -> tuple[str, str, str]:
    choices = ", ".join(f"`{choice}`" for choice in field.values)
    return f"`{field.name}`", choices or SHAPE_DESCRIPTIONS[field.value_type], field.summary


def render_frontmatter_page() -> str:
    skill_rows = (
        (*_describe_field(field), "yes" if field.in_spec else "no") for field in SKILL_FIELDS
    )
    tool_rows = ((f"`{name}`", meaning) for name, meaning in TOOL_DESCRIPTIONS.items())
    variable_rows = ((f"`${{{name}}}`", meaning) for name, meaning in VARIABLE_NAMES.items())
    blocks = [
        "Frontmatter is the YAML block between two `---` lines at the start of a file. Every field "
        "is optional. [How a file is parsed](../concepts/skills.md#how-a-file-is-parsed) has the "
        "accepted spellings of keys, booleans and lists.",
        "## Skills and commands",
        "A command file ignores `name` and `paths`. The last column says whether the open Agent "
        "Skills specification has the field.",
        format_table(("Field", "Value", "Meaning", "Open spec"), skill_rows),
        "## Agents",
        format_table(("Field", "Value", "Meaning"), map(_describe_field, AGENT_FIELDS)),
        "## Tools",
        "A [permission rule](../concepts/security.md#permission-rules) is `Tool` or "
        "`Tool(specifier)`. `mcp__server` covers an MCP server's tools, and `mcp__server__tool` "
        "one of them.",
        format_table(("Tool", "Meaning"), tool_rows),
        "## Variables",
        "These are replaced in the body and in `allowed-tools`.",
        format_table(("Variable", "Meaning"), variable_rows),
    ]
    return format_page("Frontmatter", blocks)
