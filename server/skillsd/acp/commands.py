"""Lists skills as slash commands, and builds the reply to `/skills`."""

from acp import schema

from skillsd.api.agent_session import list_user_skills
from skillsd.api.skills import list_skill_infos
from skillsd.api.types import Catalog, SkillInfo, Snapshot
from skillsd.system.text import collapse_to_line, escape_control_characters, escape_markdown

_MAX_DESCRIPTION_LENGTH = 200
_MAX_ROW_COUNT = 200
_MAX_PROBLEM_COUNT = 10
_SKILLS_COMMAND = ("skills", "List the skills with their scope and state", "[part of a name]")

#: A command's name, description and argument hint.
type SlashCommand = tuple[str, str, str]


def list_slash_commands(catalog: Catalog) -> list[SlashCommand]:
    commands = [
        (
            skill.name,
            collapse_to_line(skill.metadata.description, _MAX_DESCRIPTION_LENGTH),
            skill.metadata.display_hint,
        )
        for skill in list_user_skills(catalog)
    ]
    return commands if "skills" in catalog.skills else [_SKILLS_COMMAND, *commands]


def build_commands_update(commands: list[SlashCommand]) -> schema.AvailableCommandsUpdate:
    # Some editors refuse arguments to a command without a hint, and every skill accepts them.
    available_commands = [
        {
            "name": name,
            "description": escape_control_characters(text),
            "input": {"hint": escape_control_characters(hint) or "[text]"},
        }
        for name, text, hint in commands
    ]
    return schema.AvailableCommandsUpdate.model_validate({"availableCommands": available_commands})


def build_skills_reply(snapshot: Snapshot, text: str) -> str | None:
    """Return the Markdown reply to `text`, or None if it is not the built-in `/skills` command."""
    command, *arguments = text.split(maxsplit=1) or [""]
    if command != "/skills" or "skills" in snapshot.catalog.skills:
        return None
    query = "".join(arguments).strip().casefold()
    rows = [row for row in list_skill_infos(snapshot) if query in row.name.casefold()]
    sections = ["\n".join(map(_format_skill_row, rows[:_MAX_ROW_COUNT])) or "No skills match."]
    if len(rows) > _MAX_ROW_COUNT:
        sections.append(
            f"{len(rows) - _MAX_ROW_COUNT:,} more skills are omitted. Filter with `/skills WORD`."
        )
    if not snapshot.project.trusted:
        sections.append(
            "The project is not trusted, so its skills run no commands and grant no permissions. "
            "Run `skillsd trust` to trust it."
        )
    sections += (
        escape_markdown(str(problem))
        for problem in snapshot.catalog.list_problems()[:_MAX_PROBLEM_COUNT]
    )
    return "\n\n".join(sections)


def _format_skill_row(row: SkillInfo) -> str:
    state = row.state
    if state == "active" and row.user_invocable != row.model_invocable:
        return _format_list_item(row, "user only" if row.user_invocable else "model only")
    return _format_list_item(row, state)


def _format_list_item(row: SkillInfo, state: str) -> str:
    text = collapse_to_line(
        row.description if row.state == "active" else row.reason, _MAX_DESCRIPTION_LENGTH
    )
    return f"- **/{escape_markdown(row.name)}** ({row.scope}, {state}): {escape_markdown(text)}"
