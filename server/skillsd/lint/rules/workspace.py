"""Rules that compare a skill with the other skills in its workspace."""

from collections.abc import Iterator

from skillsd.catalog.skill import Skill
from skillsd.format.diagnostics import Violation, define_rule
from skillsd.lint.prefilters import ReferenceKind
from skillsd.lint.rules.references import Reference
from skillsd.system.paths import is_inside, make_relative_posix_path


def _format_skill_path(skill: Skill, reference: Reference) -> str:
    """Return the path of `skill`, relative to the project of `reference` if it is inside it."""
    root = reference.workspace_context.project.root
    return make_relative_posix_path(skill.path, root) if is_inside(skill.path, root) else skill.path


@define_rule("shadowed-skill", "warning", {ReferenceKind.NAME})
def find_shadowed_skill(reference: Reference) -> Iterator[Violation]:
    """Report a skill whose name, or `name` field, resolves to another skill.

    Invoking the name loads the other skill, which the message names.
    """
    if conflict := reference.workspace_context.shadowing_skills.get(reference.skill.path):
        name, shadowing_skill = conflict
        scope = f"{shadowing_skill.scope} " if reference.workspace_context.is_installed else ""
        message = (
            f"`/{name}` resolves to the {scope}skill at "
            f"{_format_skill_path(shadowing_skill, reference)}, "
            f"not to {_format_skill_path(reference.skill, reference)}."
        )
        yield Violation(reference.span, f"{message} Rename one of the two skills.")


@define_rule("similar-description", "warning", {ReferenceKind.DESCRIPTION})
def find_similar_description(reference: Reference) -> Iterator[Violation]:
    """Report two model-invocable skills that have nearly the same description.

    The model cannot choose between them. Descriptions are near duplicates when they share 70% of
    their words, and the words that differ are in neither skill's name.
    """
    duplicate = reference.workspace_context.near_duplicates.get(reference.skill.path)
    if duplicate and reference.skill.path not in reference.workspace_context.shadowing_skills:
        message = (
            f"`description` nearly duplicates the description of `{duplicate.name}` "
            f"({_format_skill_path(duplicate, reference)})."
        )
        yield Violation(reference.span, f"{message} State when to use each skill.")


@define_rule("listing-over-budget", "warning", {ReferenceKind.DESCRIPTION})
def find_listing_overflow(reference: Reference) -> Iterator[Violation]:
    """Report skill names and descriptions that together exceed the listing's budget.

    The model then receives only some of them. The rule reports once, on the longest description. In
    a directory that is not installed, the severity is info.
    """
    if overflow := reference.workspace_context.listing_overflow.get(reference.skill.path):
        skill_count, size, budget = overflow
        message = (
            f"The listing of {skill_count:,} skills has {size:,} characters, which exceeds its "
            f"budget of {budget:,}, so some skills are omitted. Shorten descriptions, starting "
            f"with that of `{reference.skill.name}`, or set `paths` or `disable-model-invocation`."
        )
        yield Violation(
            reference.span, message, None if reference.workspace_context.is_installed else "info"
        )


# The runner reports this from discovery's problems, so no reference selects it.
@define_rule("not-loaded", "error", set[ReferenceKind]())
def report_load_failure(reference: Reference) -> Iterator[Violation]:
    """Report an apparent skill, plugin or setting that fails to load.

    Examples are a `.md` file directly in a skills directory, a broken link, a name with invisible
    characters, or a plugin manifest that is unreadable or points outside the plugin. In a settings
    file: a syntax error, a misspelt restriction, or a guard hook that cannot run.
    """
    yield Violation(reference.span, reference.value)
