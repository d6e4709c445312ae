"""Enables and disables skills."""

from skillsd.catalog.snapshot import Snapshot
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.format.names import parse_skill_name
from skillsd.settings.skill_overrides import set_plugin_skill_enabled, set_skill_override


def set_skill_enabled(snapshot: Snapshot, name: str, enabled: bool, *, everywhere: bool) -> str:
    """Enable or disable the skill `name`, and return the path of the settings file changed."""
    name = parse_skill_name(name)
    skill = snapshot.catalog.find_skill(name)
    if skill is None and name not in snapshot.settings.overrides:
        raise snapshot.make_unknown_skill_error(name, "user")
    if enabled and skill and (source := snapshot.find_external_off_switch(skill)):
        raise SkillsdError(
            ErrorCode.OVERRIDDEN,
            f"Skill `{name}` is disabled in {source}. Edit that file to enable the skill.",
        )
    if skill and skill.location.plugin:
        return set_plugin_skill_enabled(snapshot.settings, skill.name, enabled=enabled)
    name = skill.name if skill else name
    aliases = snapshot.list_override_aliases(skill) if skill else []
    return set_skill_override(
        snapshot.settings, name, enabled=enabled, everywhere=everywhere, aliases=aliases
    )


def describe_remaining_override(snapshot: Snapshot, name: str) -> str | None:
    """Return a message that names the override that still restricts the skill `name`, if any."""
    skill = snapshot.catalog.find_skill(parse_skill_name(name))
    if skill is None or (override := snapshot.get_override(skill)).value == "on":
        return None
    return (
        f"Skill `{skill.name}` remains `{override.value}`, as set in {override.source}. "
        "Edit that file to change the override."
    )
