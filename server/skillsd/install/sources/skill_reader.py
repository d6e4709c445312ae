"""Reading of several skills from one file tree, with the files to which they refer."""

import posixpath
from collections.abc import Mapping
from typing import NamedTuple

from skillsd.bundle.files import validate_bundle
from skillsd.errors import SkillsdError
from skillsd.install.sources.completion import CompletedSkill, SkillCompleter, complete_skills
from skillsd.install.sources.fetch_types import (
    FetchRequest,
    FetchResult,
    Sibling,
    SkillDependencies,
    TreeLocation,
)
from skillsd.install.sources.file_selection import FileSelection, read_selected_files
from skillsd.install.sources.file_tree import FileTree, is_within, make_relative_path


class SelectedSkill(NamedTuple):
    request: FetchRequest
    location: TreeLocation
    selection: FileSelection
    #: Whether the first release would select the same files from the same source.
    is_first_release_selection: bool


def read_skills(
    tree: FileTree, batch: Mapping[int, SelectedSkill]
) -> Mapping[int, FetchResult | SkillsdError]:
    """Return the files, or the error, of each skill in `batch`, under the same key.

    A file that a partial clone lacks fails only the skills that need it.
    """
    try:
        return _read_batch(tree, batch)
    except SkillsdError as error:
        if len(batch) == 1 or "object" not in error.details:
            return dict.fromkeys(batch, error)
    return {index: read_skills(tree, {index: skill})[index] for index, skill in batch.items()}


def _read_batch(
    tree: FileTree, batch: Mapping[int, SelectedSkill]
) -> dict[int, FetchResult | SkillsdError]:
    results: dict[int, FetchResult | SkillsdError] = {}
    completers: dict[int, tuple[FetchResult, SkillCompleter]] = {}
    all_contents = read_selected_files(tree, [skill.selection for skill in batch.values()])
    for (index, (request, location, selection, _)), contents in zip(
        batch.items(), all_contents, strict=True
    ):
        try:
            files, excluded_files = selection.build_bundle(contents)
            name = posixpath.basename(location.directory) or location.root_name
            results[index] = result = FetchResult(files, name, excluded_files, location.commit)
            if not request.first_release:
                completer = SkillCompleter(selection, files, request.renamed_siblings)
                completers[index] = result, completer
        except SkillsdError as error:
            results[index] = error
    skills = complete_skills(tree, [completer for _, completer in completers.values()])
    for (index, (result, _)), skill in zip(completers.items(), skills, strict=True):
        try:
            results[index] = _apply_completion(result, skill, batch[index])
        except SkillsdError as error:
            results[index] = error
    return results


def _apply_completion(
    result: FetchResult, skill: CompletedSkill, selected_skill: SelectedSkill
) -> FetchResult:
    """Return `result`, which has the skill's own files, with those of the completed `skill`."""
    _, location, selection, is_first_release_selection = selected_skill
    if skill.shared_files:
        validate_bundle(skill.files)
    siblings = {
        make_relative_path(path, location.directory): Sibling(name, location.build_source(path))
        for path, name in skill.siblings.items()
    }
    has_outside_content = skill.files != result.files or not all(
        is_within(path, location.directory) for path in selection.real_paths.values()
    )
    return result._replace(
        files=skill.files,
        dependencies=SkillDependencies(
            skill.shared_files, siblings, skill.missing_files, has_outside_content or bool(siblings)
        ),
        is_assembled=has_outside_content or not is_first_release_selection,
    )
