"""Builds the result rows of `skillsd list`."""

from operator import itemgetter
from typing import NamedTuple

from skillsd.catalog.skill import Actor, Scope, Skill
from skillsd.catalog.snapshot import SkillState, Snapshot


class SkillInfo(NamedTuple):
    """A skill's description and state for one request."""

    name: str
    description: str
    scope: Scope
    path: str
    argument_hint: str = ""
    #: `active`, `dormant`, `disabled`, `shadowed` or `broken`.
    state: SkillState = "active"
    #: The reason for `state`, or for a restriction to the user or the model. May be empty.
    reason: str = ""
    user_invocable: bool = False
    model_invocable: bool = False
    #: From the project's usage record. `last_used` is an ISO 8601 timestamp in UTC.
    uses: int = 0
    last_used: str = ""


def list_skills(snapshot: Snapshot, actor: Actor | None = None) -> list[SkillInfo]:
    """Return the skills that `actor` may invoke or, if it is None, every skill with its state."""
    if actor:
        return [
            describe_skill(snapshot, skill, actor)
            for skill in snapshot.list_invocable_skills(actor)
        ]
    catalog = snapshot.catalog
    catalog.load_metadata()
    rows = [describe_skill(snapshot, skill) for skill in catalog.skills.values()]
    for skill, winner in catalog.conflicting_skills:
        row = describe_skill(snapshot, skill)._replace(user_invocable=False, model_invocable=False)
        reason = f"The {winner.scope} skill at {winner.path} has the same name."
        rows.append(row if skill.metadata.error else row._replace(state="shadowed", reason=reason))
    rows += [
        SkillInfo(entry.name, "", scan.location.scope, entry.path, "", "broken", entry.reason)
        for scan in catalog.scans
        for entry in scan.invalid_entries
        if entry.is_certain
    ]
    return sorted(rows, key=itemgetter(0))


def describe_skill(snapshot: Snapshot, skill: Skill, actor: Actor | None = None) -> SkillInfo:
    """Return the `SkillInfo` of `skill`. If `actor` is `model`, use the model's description."""
    metadata = skill.metadata
    model_denial, user_denial = snapshot.get_denial(skill, "model", metadata), None
    # Except for `user-invocable`, any setting that denies the user also denies the model.
    if model_denial or not metadata.user_invocable:
        user_denial = snapshot.get_denial(skill, "user", metadata)
    denial = model_denial or user_denial
    if denial and denial.state == "active" and metadata.warning_count:
        for finding in skill.load_document().findings:
            if finding.kind == "unclosed-frontmatter":
                denial = denial._replace(state="broken", reason=finding.message)
    activation_reason = snapshot.files and snapshot.get_activation_reason(skill)
    return SkillInfo(
        skill.name,
        snapshot.get_model_description(skill) if actor == "model" else metadata.description,
        skill.location.scope,
        skill.path,
        metadata.display_hint if metadata.arguments else metadata.argument_hint,
        denial.state if denial else "active",
        denial.reason if denial else activation_reason or "",
        user_denial is None,
        model_denial is None,
    )
