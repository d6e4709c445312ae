"""Model tools that add text-only skills to the `agent` scope, and remove them.

No function here accepts an override, so no argument from the model can grant the user's authority.
"""

import json
from collections.abc import Mapping, Sequence
from functools import partial

from skillsd.bundle.audit import make_dangerous_skill_error
from skillsd.bundle.capabilities import parse_nested_documents
from skillsd.bundle.files import BundleFile, validate_bundle
from skillsd.bundle.names import create_reference
from skillsd.catalog.snapshot import Snapshot
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.format.names import SKILL_FILE_NAME, is_skill_file_name
from skillsd.install.config import ModelToolName, get_enabled_tools
from skillsd.install.removal import remove_skills
from skillsd.install.sources.fetch_types import FetchRequest, FetchResult, SkillCandidate
from skillsd.install.sources.fetcher import Fetcher
from skillsd.install.sources.selection import make_multiple_skills_error, select_candidates
from skillsd.install.sources.specifier import (
    GitSource,
    Source,
    WebSource,
    make_source_absolute,
    parse_source,
)
from skillsd.install.staging import StagedSkill, stage_fetch_result
from skillsd.install.targets import get_agent_install_target
from skillsd.install.transaction import PlannedInstall, open_install_transaction
from skillsd.registry.resolver import RegistryResolver
from skillsd.settings.config import get_user_config_path

#: The `source` that the lock file records for a skill that a model created.
MODEL_SOURCE = "model"


def create_skill(
    snapshot: Snapshot,
    name: str,
    description: str,
    instructions: str,
    files: Mapping[str, str] | None = None,
) -> str:
    """Create the skill `name` in the `agent` scope, and return its directory."""
    _check_tool_enabled(snapshot, "create_skill")
    create_reference(name)
    if not description.strip() or not instructions.strip():
        raise SkillsdError(
            ErrorCode.INVALID_SKILL,
            f"`description` and `instructions` of skill `{name}` must not be empty.",
        )
    # A JSON string is also a YAML scalar, so `description` cannot inject a frontmatter field.
    quoted_description = json.dumps(" ".join(description.split()), ensure_ascii=False)
    text = f"---\nname: {name}\ndescription: {quoted_description}\n---\n\n{instructions.strip()}\n"
    if any(map(is_skill_file_name, files or ())):
        raise SkillsdError(
            ErrorCode.INVALID_SKILL,
            f"`files` of skill `{name}` must not include SKILL.md. Pass its body as "
            "`instructions`.",
        )
    texts = {**(files or {}), SKILL_FILE_NAME: text}
    bundle = {path: BundleFile(text.encode(errors="replace")) for path, text in texts.items()}
    validate_bundle(bundle)
    staged_skill = stage_fetch_result(
        FetchResult(bundle, name, {}), MODEL_SOURCE, text_only=True, name=name
    )
    if staged_skill.excluded_files:
        message = (
            f"Skill `{name}` must be text only, because a model creates it. Remove "
            f"{', '.join(staged_skill.excluded_files)} from `files`."
        )
        raise SkillsdError(ErrorCode.PERMISSION_DENIED, message)
    return _write_staged_skill(snapshot, staged_skill)


def format_source_for_approval(snapshot: Snapshot, source: str) -> str:
    """Return the full text of `source` for the user's approval prompt.

    Nothing is fetched, because a request can exfiltrate data.
    """
    _check_tool_enabled(snapshot, "install_skill")
    parsed_source = _parse_absolute_source(snapshot, source)
    # The recorded form is unsuitable: it omits the parts of a URL that may contain a secret.
    return (
        source.strip() if isinstance(parsed_source, GitSource | WebSource) else str(parsed_source)
    )


def stage_skill(snapshot: Snapshot, source: str) -> StagedSkill:
    """Fetch, scan and validate `source`, which the user has approved, without writing files."""
    _check_tool_enabled(snapshot, "install_skill")
    registries = RegistryResolver(snapshot.settings.config, warn=lambda message: None)
    with Fetcher(registries, report_progress=lambda step, detail: None) as fetcher:
        requested_source = _parse_absolute_source(snapshot, source)
        candidates = fetcher.list_candidates(requested_source)
        [candidate], _ = select_candidates(
            requested_source, candidates, select=partial(_select_root_skill, requested_source)
        )
        [fetch_result] = fetcher.fetch_skills([FetchRequest(candidate.source)])
    if isinstance(fetch_result, SkillsdError):
        raise fetch_result
    staged_skill = stage_fetch_result(fetch_result, str(candidate.source), text_only=True)
    _validate_staged_skill(snapshot, staged_skill)
    return staged_skill


def install_skill(snapshot: Snapshot, staged_skill: StagedSkill) -> str:
    """Write exactly the files of `staged_skill`, and return the skill's directory."""
    _check_tool_enabled(snapshot, "install_skill")
    return _write_staged_skill(snapshot, staged_skill)


def remove_skill(snapshot: Snapshot, name: str) -> str:
    """Remove the model-added skill `name` unless it has local edits, and return its directory."""
    _check_tool_enabled(snapshot, "remove_skill")
    try:
        return remove_skills(get_agent_install_target(), [name])[0].path
    except SkillsdError as error:
        if error.code not in (ErrorCode.UNKNOWN_SKILL, ErrorCode.NOT_OURS):
            raise
    message = f"No skill named {name[:100]} was created or installed by a model."
    raise SkillsdError(
        ErrorCode.PERMISSION_DENIED, f"{message} Only the user can remove other skills."
    )


def _select_root_skill(
    source: Source, candidates: Sequence[SkillCandidate]
) -> list[SkillCandidate]:
    if not (roots := [candidate for candidate in candidates if candidate.is_root]):
        raise make_multiple_skills_error(source, candidates, "Choose one of these sources:")
    return roots


def _check_tool_enabled(snapshot: Snapshot, tool: ModelToolName) -> None:
    if tool not in get_enabled_tools(snapshot.settings.config):
        config_location = f"`model_tools` under [library] in {get_user_config_path()}"
        raise SkillsdError(
            ErrorCode.PERMISSION_DENIED,
            f"The tool {tool} is disabled. The user can add it to {config_location}.",
        )


def _parse_absolute_source(snapshot: Snapshot, text: str) -> Source:
    return make_source_absolute(parse_source(text), snapshot.project.start)


def _validate_staged_skill(snapshot: Snapshot, staged_skill: StagedSkill) -> None:
    """Raise `SkillsdError` if `staged_skill` is dangerous, has capabilities or shadows a skill."""
    audit, catalog = staged_skill.audit, snapshot.catalog
    if audit.blocking_findings:
        raise make_dangerous_skill_error(
            staged_skill.name, audit, "Only the user can override the scan."
        )
    restricted_features = {
        "`allowed-tools`": audit.document.get_entry("allowed-tools"),
        "`hooks`": audit.document.get_entry("hooks"),
        "!`commands`": audit.document.body.commands,
        "nested skills": parse_nested_documents(staged_skill.files),
    }
    if used_features := [name for name, value in restricted_features.items() if value]:
        message = (
            f"A model cannot add skill `{staged_skill.name}`, which has "
            f"{' and '.join(used_features)}."
        )
        raise SkillsdError(
            ErrorCode.PERMISSION_DENIED, f"{message} The user can add it with `skillsd install`."
        )
    catalog.load_metadata()
    all_skills = (skill for scan in catalog.scans for skill in scan.skills)
    existing_names = {
        name.casefold() for skill in all_skills for name in catalog.list_skill_names(skill)
    }
    declared_name = audit.document.metadata.name
    for name in (staged_skill.name, declared_name):
        # A qualified name could impersonate a plugin or package skill that is not loaded yet.
        if name.casefold() in existing_names or ":" in name:
            raise _make_name_conflict_error(name)


def _write_staged_skill(snapshot: Snapshot, staged_skill: StagedSkill) -> str:
    _validate_staged_skill(snapshot, staged_skill)
    with open_install_transaction(get_agent_install_target()) as transaction:
        if transaction.inspect_installed_skill(staged_skill.name).state != "absent":
            raise _make_name_conflict_error(staged_skill.name)
        transaction.apply_changes(
            {staged_skill.name: PlannedInstall(staged_skill.entry, staged_skill.files)}
        )
        return transaction.get_skill_directory(staged_skill.name)


def _make_name_conflict_error(name: str) -> SkillsdError:
    cause = "contains the namespace separator `:`" if ":" in name else "is already in use"
    message = (
        f"The skill name `{name}` {cause}, and a model cannot replace or shadow a skill. "
        "Choose another name."
    )
    return SkillsdError(ErrorCode.ALREADY_EXISTS, message)
