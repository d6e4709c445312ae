"""Finds the references to a skill, validates a new name, and plans the file move of a rename."""

import os
import re
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from skillsd.bundle.names import is_spec_name
from skillsd.catalog.skill import Skill
from skillsd.errors import ErrorCode, Problem, SkillsdError
from skillsd.format.document import normalize_line_endings
from skillsd.format.findings import FILE_LIMIT, Span
from skillsd.format.names import parse_skill_name
from skillsd.ide.reference_files import ReferenceFiles
from skillsd.ide.references import find_occurrences, iter_path_references
from skillsd.ide.slash_names import Confidence
from skillsd.lint.file_context import FileContext
from skillsd.lint.known_names import ARGUMENT_NAME_PATTERN
from skillsd.lint.skill_roots import build_bundle_context, find_skill_root
from skillsd.lint.workspace_context import WorkspaceContext
from skillsd.system.directories import get_claude_config_directory
from skillsd.system.files import read_bytes
from skillsd.system.paths import is_inside

# Files over `FILE_LIMIT` are not parsed, but are still searched for the name.
_SEARCH_SIZE_LIMIT = 64 << 20


class FileReferences(NamedTuple):
    """The references to a skill in one file."""

    path: str
    #: The saved or unsaved text, with its original line endings.
    content: str
    #: The spans that certainly name the skill.
    spans: list[Span]
    #: Each `/name` that may instead be a route or a path.
    ambiguous_spans: dict[Span, Confidence]
    declaration_span: Span | None = None


class SearchResult(NamedTuple):
    references: list[FileReferences]
    #: Files and directories that could not be searched or edited, so references may be missing.
    problems: list[Problem]


class FileMove(NamedTuple):
    old_path: str
    new_path: str


def check_argument_name(file_context: FileContext, name: str) -> None:
    """Raise `invalid-argument` unless `name` is a valid, unused argument name in `file_context`."""
    reserved_names = (*file_context.document.metadata.arguments, "ARGUMENTS")
    if name in reserved_names or not re.fullmatch(ARGUMENT_NAME_PATTERN, name):
        cause = "already declared or reserved" if name in reserved_names else "not an identifier"
        message = f"The argument name `{name[:100]}` is {cause}. Choose another name."
        raise SkillsdError(ErrorCode.INVALID_ARGUMENT, message)
    if re.search(rf"\${re.escape(name)}(?![A-Za-z0-9_])", file_context.document.body_text):
        message = (
            f"The body of `{file_context.skill.name}` already contains `${name}`, "
            "which would become a placeholder."
        )
        raise SkillsdError(ErrorCode.INVALID_ARGUMENT, f"{message} Choose another name.")


def find_skill_references(
    skill: Skill,
    workspace_context: WorkspaceContext,
    unsaved_texts: Mapping[str, str],
    origin_path: str = "",
) -> SearchResult:
    """Return the references to `skill` in each file, and the problems that limited the search.

    `unsaved_texts` maps the real path of each open file to its text. `origin_path` is searched
    even if it is an ordinary file.
    """
    movable_path, references = _get_movable_path(skill), []
    short_names = {
        name.rpartition(":")[2] for name in workspace_context.catalog.list_skill_names(skill)
    }
    files = ReferenceFiles(skill, workspace_context, origin_path)
    problems = files.problems
    parent_context = workspace_context.parent_context or workspace_context
    get_bundle_context = cache(lambda directory: build_bundle_context(directory, parent_context)[0])
    for real_path, path in files.paths_by_real_path.items():
        is_own_file = is_inside(path, movable_path or skill.path)
        encoding_error: str | None = None
        content = unsaved_texts.get(real_path)
        if content is None:
            try:
                content, encoding_error = _read_searchable_text(real_path)
            except OSError as error:
                if os.path.isfile(real_path):
                    message = f"Cannot read {path}: {error.strerror}. Grant read permission."
                    problems.append(Problem(path, message))
                continue
        # The skill's own `name` field may already hold another name.
        if path != skill.path and not any(short_name in content for short_name in short_names):
            continue
        if (byte_count := len(content.encode(errors="replace"))) > FILE_LIMIT:
            message = (
                f"{path} has at least {byte_count:,} bytes, which exceeds the limit of "
                f"{FILE_LIMIT >> 20} MiB. Split the file."
            )
            problems.append(Problem(path, message))
            continue
        # Each bundle in a repository may define a different skill with this name.
        skill_root = None if is_own_file else find_skill_root(path)
        nearest_context = (
            get_bundle_context(skill_root.directory)
            if skill_root and skill_root.kind == "bundle"
            else workspace_context
            if is_own_file
            else parent_context
        )
        text = normalize_line_endings(content.removeprefix("\ufeff"))
        occurrences = find_occurrences(
            path, text, nearest_context, parent_context, workspace_context
        )
        skill_occurrences = [
            occurrence
            for occurrence in occurrences
            if occurrence.skill.real_path == skill.real_path
        ]
        spans = {
            occurrence.span
            for occurrence in skill_occurrences
            if occurrence.confidence == "certain"
        }
        if movable_path:
            spans.update(iter_path_references(movable_path, path, text))
        ambiguous_spans = {
            occurrence.span: occurrence.confidence
            for occurrence in skill_occurrences
            if occurrence.span not in spans
        }
        declaration_span = next(
            (occurrence.span for occurrence in skill_occurrences if occurrence.is_declaration), None
        )
        if (spans or ambiguous_spans) and encoding_error:
            message = f"{path} is not UTF-8 text: {encoding_error}. Re-encode the file as UTF-8."
            problems.append(Problem(path, message))
        elif spans or ambiguous_spans:
            references.append(
                FileReferences(path, content, sorted(spans), ambiguous_spans, declaration_span)
            )
    return SearchResult(references, problems)


def _read_searchable_text(path: str) -> tuple[str, str | None]:
    """Return the text at `path`, and a description of a NUL or non-UTF-8 byte if it has one.

    In a file with such a byte, only the ASCII characters are reliable.
    """
    data = read_bytes(path, _SEARCH_SIZE_LIMIT)
    text = data.replace(b"\0", b"").decode(errors="replace")
    try:
        data.decode()
        offset = data.find(b"\0")
    except UnicodeDecodeError as error:
        offset = error.start
    return text, f"byte 0x{data[offset]:02X} at offset {offset}" if offset >= 0 else None


def _get_movable_path(skill: Skill) -> str | None:
    """Return the file or directory whose name determines the name of `skill`.

    Return None for a plugin's root skill, which only its `name` field names.
    """
    plugin = skill.location.plugin
    if skill.is_command:
        return skill.path
    return None if plugin and skill.directory == plugin.root else skill.directory


def check_skill_renamable(skill: Skill, workspace_context: WorkspaceContext) -> None:
    """Raise `permission-denied` for an enterprise, bundled or installed plugin `skill`.

    A skill inside the project can be renamed, unless `skillsd plugin install` put it there.
    """
    is_in_project = is_inside(skill.path, workspace_context.project.root)
    is_installed_plugin = skill.scope == "plugin" and is_inside(
        skill.path, get_claude_config_directory()
    )
    is_external = is_installed_plugin or skill.scope in ("enterprise", "bundled")
    plugin = skill.location.plugin
    if (is_external and not is_in_project) or (plugin and plugin.origin == "skillsd"):
        message = (
            f"Cannot rename `{skill.name}`: {skill.scope} skills in {skill.location.path} are "
            "managed externally. Rename the skill in its source."
        )
        raise SkillsdError(ErrorCode.PERMISSION_DENIED, message)


def plan_move(
    skill: Skill, raw_name: str, workspace_context: WorkspaceContext
) -> tuple[str, FileMove | None]:
    """Return the last segment of the new name `raw_name`, and the file move, if one is needed.

    Raise `SkillsdError` if `skill` cannot be renamed, or if the name is invalid or in use.
    """
    check_skill_renamable(skill, workspace_context)
    prefix = skill.name[: skill.name.rfind(":") + 1]
    name = parse_skill_name(raw_name).removeprefix(prefix)
    if not is_spec_name(name):
        message = (
            f"`{name[:100]}` is not a valid skill name. Use up to 64 lower-case letters, "
            "digits and single hyphens, as in `fix-issue`."
        )
        raise SkillsdError(ErrorCode.INVALID_ARGUMENT, message)
    existing_skill = workspace_context.catalog.find_skill(prefix + name)
    if existing_skill and existing_skill.path != skill.path:
        raise SkillsdError(
            ErrorCode.ALREADY_EXISTS,
            f"A skill named `{prefix}{name}` already exists at {existing_skill.path}. "
            "Choose another name.",
        )
    old_path = _get_movable_path(skill)
    if old_path is None:
        return name, None
    new_path = os.path.join(os.path.dirname(old_path), f"{name}.md" if skill.is_command else name)
    if new_path == old_path:
        return name, None
    if os.path.basename(new_path) in os.listdir(os.path.dirname(old_path)):
        raise SkillsdError(
            ErrorCode.ALREADY_EXISTS,
            f"Cannot rename `{skill.name}`: {new_path} already exists. Choose another name.",
        )
    return name, FileMove(old_path, new_path)
