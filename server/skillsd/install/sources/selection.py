"""The choice of skills from those that a source offers."""

from collections.abc import Callable, Sequence

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.format.names import normalize_skill_name
from skillsd.install.sources.fetch_types import SkillCandidate
from skillsd.install.sources.specifier import Source, list_source_path_names, quote_shell_argument
from skillsd.spelling import format_suggestion

#: Called with the skills that are not skipped. Returns those to install.
type SelectCallback = Callable[[Sequence[SkillCandidate]], Sequence[SkillCandidate]]

_NOT_SELECTED_REASON = "another skill in this source; install it with --skill or --all"
_PLUGIN_REASON = "a plugin, which would load the other skills a second time; --skill installs it"


def match_candidates(candidates: Sequence[SkillCandidate], name: str) -> list[SkillCandidate]:
    """Return the candidates whose source, name, directory name or path ending is `name`.

    A skipped one matches only if no other does.
    """
    text = normalize_skill_name(name.strip()).casefold()

    def matches_directory(candidate: SkillCandidate) -> bool:
        path = "/".join(list_source_path_names(candidate.source))
        return normalize_skill_name(f"/{path}").casefold().endswith(f"/{text.strip('/')}")

    matches = [skill for skill in candidates if str(skill.source) == name] or [
        skill for skill in candidates if skill.name.casefold() == text or matches_directory(skill)
    ]
    matches = [skill for skill in matches if not skill.skip_reason] or matches
    named_matches = [skill for skill in matches if skill.name.casefold() == text]
    return (
        [skill for skill in named_matches if matches_directory(skill)] or named_matches or matches
    )


def select_candidates(
    source: Source,
    candidates: Sequence[SkillCandidate],
    *,
    names: Sequence[str] = (),
    install_all: bool = False,
    select: SelectCallback | None = None,
) -> tuple[list[SkillCandidate], list[SkillCandidate]]:
    """Return the candidates to install, and the skipped ones that the user should know of."""
    if names:
        return list(
            dict.fromkeys(_get_named_candidate(source, candidates, name) for name in names)
        ), []
    available = [skill for skill in candidates if not skill.skip_reason]
    skipped = [skill for skill in candidates if skill.skip_reason]
    if not available:
        lines = "".join(
            f"\n  {quote_shell_argument(str(skill.source))} ({skill.skip_reason})"
            for skill in skipped
        )
        remediation = f" To install a skipped one, pass its source:{lines}" if lines else ""
        raise SkillsdError(ErrorCode.NO_SKILL, f"{source} offers no skill to install.{remediation}")
    if install_all or len(available) == 1:
        plugins = [skill for skill in available if skill.loads_other_skills]
        skipped += [skill._replace(skip_reason=_PLUGIN_REASON) for skill in plugins]
        return [skill for skill in available if not skill.loads_other_skills], skipped
    if select:
        return list(select(available)), skipped
    if roots := [skill for skill in available if skill.is_root]:
        others = [skill for skill in available if not skill.is_root]
        return roots, [
            skill._replace(skip_reason=_NOT_SELECTED_REASON) for skill in others
        ] + skipped
    remediation = "Pass --all or --skill NAME, or install one of these sources:"
    raise make_multiple_skills_error(source, available, remediation)


def _get_named_candidate(
    source: Source, candidates: Sequence[SkillCandidate], name: str
) -> SkillCandidate:
    matches = match_candidates(candidates, name)
    if len(matches) > 1:
        remediation = f"Each matches {name[:100]!r}. Install one of these sources:"
        raise make_multiple_skills_error(source, matches, remediation)
    if not matches:
        hint = format_suggestion(name, [skill.name for skill in candidates])
        message = f"{source} has no skill named {name[:100]!r}.{hint or ' List them with --list.'}"
        raise SkillsdError(ErrorCode.NO_SKILL, message)
    return matches[0]


def make_multiple_skills_error(
    source: Source, choices: Sequence[SkillCandidate], remediation: str
) -> SkillsdError:
    """Return the `several-skills` error for `source`, listing `choices` after `remediation`."""
    sources = [str(choice.source) for choice in choices]
    source_lines = "".join(f"\n  {quote_shell_argument(choice)}" for choice in sources)
    message = f"{source} contains {len(sources)} skills. {remediation}{source_lines}"
    return SkillsdError(ErrorCode.SEVERAL_SKILLS, message, {"sources": sources})
