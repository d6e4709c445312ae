"""Explains a skill's state and effects, or why no skill has a requested name."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from skillsd.api.skills import add_usage_counts
from skillsd.catalog.discovery import is_hidden_group_name, scan_location
from skillsd.catalog.skill import Actor, Location, Skill
from skillsd.catalog.skill_info import SkillInfo, describe_skill
from skillsd.catalog.snapshot import Snapshot
from skillsd.errors import ErrorCode, Problem, SkillsdError
from skillsd.format.names import (
    CLAUDE_DIRECTORY_NAME,
    CLIENT_DIRECTORY_NAMES,
    is_skill_file_name,
    normalize_skill_name,
    parse_skill_name,
)
from skillsd.render.pipeline import preview_plan
from skillsd.render.plan import RenderPlan, RenderRequest
from skillsd.render.result import CommandReport
from skillsd.runtime import usage
from skillsd.spelling import format_suggestion
from skillsd.system import directories
from skillsd.system.files import FileDependencies
from skillsd.system.paths import is_inside, make_relative_posix_path
from skillsd.system.text import estimate_tokens
from skillsd.system.walk import DirectoryWalk

_SEARCH_LIMIT = 200_000
_OTHER_CLIENT_DIRECTORIES = (
    ".codex",
    ".copilot",
    ".cursor",
    ".gemini",
    os.path.join(".config", "opencode"),
)


class InvocationAccess(NamedTuple):
    """An actor's permission to invoke a skill, and the reason."""

    allowed: bool
    reason: str


class Explanation(NamedTuple):
    """The result of `Host.explain`: a skill's state, its causes, and the skill's effects."""

    skill: SkillInfo
    aliases: list[str]
    user: InvocationAccess
    model: InvocationAccess
    trusted: bool
    #: The paths of the skills whose name or alias resolves to this skill instead.
    shadows: list[str]
    #: The agent that runs the fork, or an empty string if the skill runs inline.
    agent: str
    allowed_tools: list[str]
    commands: list[CommandReport]
    #: The estimated token counts of its `listing` entry and its `body`.
    tokens: dict[str, int]
    findings: list[Problem]
    notes: list[str]
    #: Newest first, each with `at`, `actor`, `reason` and `tokens`.
    recent_uses: Sequence[dict[str, Any]] = ()

    def to_json(self) -> dict[str, Any]:
        """Return the object that `skillsd explain --json` prints."""
        fields = self._asdict()
        del fields["skill"]
        fields |= {"user": self.user._asdict(), "model": self.model._asdict()}
        fields |= {
            key: [item._asdict() for item in fields[key]] for key in ("commands", "findings")
        }
        return self.skill._asdict() | fields


def explain_skill(snapshot: Snapshot, name: str) -> Explanation:
    """Return the explanation of the skill `name`.

    If no skill has that name, raise `unknown-skill` with every cause that can be detected.
    """
    name = parse_skill_name(name)
    catalog = snapshot.catalog
    skill = catalog.find_skill(name)
    if skill is None:
        raise SkillsdError(ErrorCode.UNKNOWN_SKILL, _format_unknown_skill_message(snapshot, name))
    document = skill.load_document()
    findings = [
        Problem(skill.path, finding.message, document.get_position(finding.span[0]).line + 1)
        for finding in document.findings
    ]
    names = catalog.list_skill_names(skill)[1:]
    aliases = [alias for alias in names if catalog.find_skill(alias) is skill]
    shadows = [
        shadowed_skill.path
        for shadowed_skill, active_skill in catalog.shadowed_skills
        if active_skill.path == skill.path
    ]
    shadows += [other.path for alias in aliases for other in catalog.aliases[alias][1:]]
    notes = [
        f"The name `{alias}` resolves to {owner.path}."
        for alias in names
        if (owner := catalog.find_skill(alias)) and owner is not skill
    ]
    notes += [
        f"{duplicate.path} is the same file as {skill.path}."
        for duplicate, original in catalog.duplicate_skills
        if original is skill
    ]
    notes += [
        f"{entry.path}: {entry.reason}" for entry in catalog.invalid_entries if entry.name == name
    ]
    if not skill.trusted:
        notes.append(
            f"The project is not trusted, so the commands and grants of `{skill.name}` are "
            "disabled. Run `skillsd trust`."
        )
    rendered = None
    try:
        rendered = preview_plan(
            RenderPlan(snapshot, skill, document, RenderRequest(skill.name, "", "user"))
        )
    except SkillsdError as error:
        findings.append(_convert_render_error(skill, error))
    listing_entry = f"{skill.name} {snapshot.get_model_description(skill)}"
    project_root = snapshot.project.root
    return Explanation(
        skill=add_usage_counts(project_root, [describe_skill(snapshot, skill)])[0],
        aliases=aliases,
        user=_get_invocation_access(snapshot, skill, "user"),
        model=_get_invocation_access(snapshot, skill, "model"),
        trusted=skill.trusted,
        shadows=shadows,
        agent=(rendered and rendered.agent) or "",
        allowed_tools=list(document.get_list("allowed-tools")),
        commands=rendered.commands if rendered else [],
        tokens={
            "listing": estimate_tokens(listing_entry),
            "body": estimate_tokens(document.body_text),
        },
        findings=findings,
        notes=notes + (rendered.notes if rendered else []),
        recent_uses=[use.to_json() for use in usage.list_recent_uses(project_root, skill.name)],
    )


def _convert_render_error(skill: Skill, error: SkillsdError) -> Problem:
    """Return `error` as a problem, located at its path if it has one, or else in `skill`."""
    match error.details:
        case {"path": str(path), "line": int(line), "reason": str(reason)}:
            return Problem(path, reason, line)
        case _:
            return Problem(skill.path, error.message)


def _get_invocation_access(snapshot: Snapshot, skill: Skill, actor: Actor) -> InvocationAccess:
    """Return the access of `actor` to `skill`, with any denial, override or activation reason."""
    if denial := snapshot.get_denial(skill, actor):
        return InvocationAccess(False, denial.reason)
    override = snapshot.get_override(skill)
    if actor == "model" and override.value == "name-only":
        return InvocationAccess(
            True, f"The description is omitted: `{skill.name}` is `name-only` in {override.source}."
        )
    return InvocationAccess(
        True, (actor == "model" and snapshot.get_activation_reason(skill)) or ""
    )


def _format_unknown_skill_message(snapshot: Snapshot, name: str) -> str:
    """Return the `unknown-skill` message for `name`, with one line for each possible cause."""
    causes = [*dict.fromkeys(_iter_absence_causes(snapshot, name))]
    causes += map(str, snapshot.catalog.search_paths.problems)
    suggestion = format_suggestion(name, snapshot.catalog.skills)
    if not causes and not suggestion:
        causes = [
            f"No directory named `{name}` contains a SKILL.md. "
            "Run `skillsd doctor` to list the searched locations."
        ]
    return "\n".join(
        [f"No skill is named `{name}`.{suggestion}", *(f"- {cause}" for cause in causes)]
    )


def _iter_absence_causes(snapshot: Snapshot, name: str) -> Iterator[str]:
    """Yield each possible reason that `snapshot` has no skill named `name`."""
    catalog, settings = snapshot.catalog, snapshot.settings
    base_name = name.rpartition(":")[2].casefold()
    yield from (
        f"{entry.path}: {entry.reason}"
        for entry in catalog.invalid_entries
        if _has_base_name(entry.name, base_name)
    )
    for skill, original in catalog.duplicate_skills:
        if _has_base_name(skill.name, base_name):
            yield f"{skill.path} is the same file as `{original.name}`, and a file loads once."
    for skill_name, skill in catalog.skills.items():
        if ":" in skill_name and _has_base_name(skill_name, base_name):
            yield f"{skill.path} is named `{skill_name}`."
    for plugin in catalog.search_paths.plugins.inactive_plugins:
        files = _iter_matching_files(DirectoryWalk(plugin.root, _SEARCH_LIMIT), base_name)
        yield from (f"{path} belongs to plugin `{plugin.id}`. {plugin.reason}" for path in files)
    if settings.is_switch_on("disableBundledSkills") and any(
        _iter_matching_files(
            DirectoryWalk(directories.get_bundled_skills_directory(), _SEARCH_LIMIT), base_name
        )
    ):
        yield f"`{name}` is a bundled skill, and `disableBundledSkills` is set."
    if settings.is_restricted_to_plugins("skills"):
        yield "Managed settings allow skills only from plugins (`strictPluginOnlyCustomization`)."
    known_paths = {*catalog.skills_by_path, *(skill.path for skill, _ in catalog.duplicate_skills)}
    walks = {root: DirectoryWalk(root, _SEARCH_LIMIT) for root in _list_search_roots(snapshot)}
    for path in _iter_candidate_paths(snapshot, walks.values(), base_name):
        if path not in known_paths:
            yield f"{path}: {_explain_undiscovered_path(snapshot, path)}"
    for root, walk in walks.items():
        if walk.truncated:
            yield (
                f"{root} exceeds the limit of {_SEARCH_LIMIT:,} entries, "
                "and was not fully searched."
            )


def _has_base_name(name: str, base_name: str) -> bool:
    """Return whether `name`, case-folded and without its namespace, equals `base_name`."""
    return normalize_skill_name(name).rpartition(":")[2].casefold() == base_name


def _iter_matching_files(walk: DirectoryWalk, base_name: str) -> Iterator[str]:
    """Yield the path of each skill or command file in `walk` that would be named `base_name`."""
    for entry in walk.iter_files():
        parent = os.path.basename(os.path.dirname(entry.path))
        is_command = f"{os.sep}commands{os.sep}" in entry.path and _has_base_name(
            entry.name, f"{base_name}.md"
        )
        if is_command or (is_skill_file_name(entry.name) and _has_base_name(parent, base_name)):
            yield entry.path


def _list_search_roots(snapshot: Snapshot) -> list[str]:
    """Return the directories in which a misplaced skill is likely to be."""
    return [
        snapshot.project.root,
        *(location.path for location in snapshot.catalog.search_paths.locations),
        os.path.join(directories.get_claude_config_directory(), "skill"),
    ]


def _iter_candidate_paths(
    snapshot: Snapshot, walks: Iterable[DirectoryWalk], base_name: str
) -> Iterator[str]:
    """Yield the files named `base_name` in `walks` and in the project's ancestor directories."""
    for walk in walks:
        yield from _iter_matching_files(walk, base_name)
    for parent in directories.iter_ancestors(os.path.dirname(snapshot.project.root)):
        location = Location(os.path.join(parent, CLAUDE_DIRECTORY_NAME, "skills"), "project")
        yield from (
            skill.path
            for skill in scan_location(location, FileDependencies()).skills
            if _has_base_name(skill.name, base_name)
        )


def _explain_undiscovered_path(snapshot: Snapshot, path: str) -> str:
    """Return the reason that discovery did not load the file at `path`, and the remedy."""
    search_paths, project = snapshot.catalog.search_paths, snapshot.project
    for scan in snapshot.catalog.scans:
        if not is_inside(path, scan.location.path):
            continue
        group_names = make_relative_posix_path(os.path.dirname(path), scan.location.path).split("/")
        group_names = group_names[:-1] if scan.location.content_kind == "skills" else group_names
        if hidden_name := next(filter(is_hidden_group_name, group_names), None):
            return (
                f"The hidden directory `{hidden_name}` is not searched. Move the skill out of it."
            )
        return (
            "The file is inside another skill, or more than three grouping directories deep. "
            "Move it to a parent directory."
        )
    markers = (
        f"{os.sep}{client_directory}{os.sep}skills{os.sep}"
        for client_directory in CLIENT_DIRECTORY_NAMES
    )
    package_directory = next(
        (path.partition(marker)[0] for marker in markers if marker in path), None
    )
    if package_directory is None:
        return (
            "The file is not in a skill location. Move the skill to .claude/skills, or pass --dir."
        )
    if not is_inside(package_directory, project.root):
        return f"The skill is above the project's root, {project.root}, where the search ends."
    if not is_inside(package_directory, project.start):
        return (
            f"The skill is outside the start directory {project.start}. "
            f"Run skillsd in {project.root}."
        )
    if search_paths.is_package_ignored(package_directory):
        return (
            f"The package directory {package_directory} is git-ignored, so its skills are not "
            "loaded. Move the skill, or remove the ignore rule."
        )
    directory = make_relative_posix_path(package_directory, project.start)
    return (
        f"The skill is nested, and loads once a file under {directory}/ is touched "
        f"(--file {directory}/...)."
    )
