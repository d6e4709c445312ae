"""Lists each user-invocable skill as an MCP prompt."""

import mcp_types as types

from skillsd.api.model_session import RAW_ARGUMENTS_KEY
from skillsd.api.types import Skill, Snapshot
from skillsd.mcp.protocol import paginate_skills
from skillsd.system.text import collapse_to_line, escape_control_characters, replace_surrogates

_MAX_DESCRIPTION_LENGTH = 250


def list_prompts(snapshot: Snapshot, cursor: str | None) -> types.ListPromptsResult:
    skills, next_cursor = paginate_skills(snapshot.list_invocable_skills("user"), cursor)
    return types.ListPromptsResult(
        prompts=list(map(_to_mcp_prompt, skills)), next_cursor=next_cursor
    )


def _to_mcp_prompt(skill: Skill) -> types.Prompt:
    metadata = skill.metadata
    raw_arguments_hint = (
        "Additional arguments"
        if metadata.arguments
        else _format_description(metadata.argument_hint)
    )
    hints = {**dict.fromkeys(metadata.arguments)}
    hints.setdefault(RAW_ARGUMENTS_KEY, raw_arguments_hint or "The text after the skill name")
    return types.Prompt(
        name=skill.name,
        description=_format_description(metadata.description),
        arguments=[
            types.PromptArgument(name=replace_surrogates(name), description=hint, required=False)
            for name, hint in hints.items()
        ],
    )


def _format_description(text: str) -> str:
    """Return `text` as one truncated line with its control characters escaped."""
    return escape_control_characters(collapse_to_line(text, _MAX_DESCRIPTION_LENGTH))
