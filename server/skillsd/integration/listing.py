"""Tells a client's model which skills exist, match a prompt or apply to a touched file."""

from collections.abc import Iterable, Sequence
from functools import partial

from skillsd.catalog.skill import Skill
from skillsd.catalog.snapshot import Snapshot
from skillsd.integration.native import NativeSkills
from skillsd.integration.session import ClientSession
from skillsd.trigger.listing_entry import ListingEntry, build_listing_entry
lazy from skillsd.integration.loading import load_activated_skill
lazy from skillsd.runtime.prompt_text import format_reattached_texts
lazy from skillsd.trigger.listing import build_listing
lazy from skillsd.trigger.matching import match_skills

_MAX_SUGGESTION_COUNT = 3
_MAX_DESCRIPTION_LENGTH = 300
# Up to this many skills, a client's own listing has room for every description.
_MAX_DESCRIBED_SKILL_COUNT = 20
_MAX_ACTIVATION_COUNT = 20
# With the activated skills' entries, this stays under the smallest client limit, 10,000.
_ACTIVATED_TEXT_BUDGET = 6000
_SEARCH_TEXT = 'Search them with the search_skills tool or `skillsd match "TASK"`.'


def list_unlisted_skills(native: NativeSkills) -> list[Skill]:
    """Return the skills that the model may invoke and that the client does not list itself."""
    snapshot = native.snapshot

    def list_candidates() -> list[Skill]:
        snapshot.catalog.load_metadata()
        skills = map(snapshot.catalog.skills.__getitem__, sorted(snapshot.catalog.skills))
        return [
            skill for skill in skills if not (native.has_skill(skill) or native.is_disabled(skill))
        ]

    candidates = native.get_cached_value("unlisted", list_candidates)
    return [skill for skill in candidates if snapshot.get_denial(skill, "model") is None]


def format_new_listing(session: ClientSession, task: str) -> str:
    """Return the listing of the skills that the model has not been told of, ranked for `task`."""
    state = session.state
    if state.is_listing_partial:
        return ""
    listed_names = set(state.listed_names)
    skills = [
        skill for skill in list_unlisted_skills(session.native) if skill.name not in listed_names
    ]
    if not skills:
        return ""
    render_listing = partial(_render_listing, session.support.load_instruction)
    listing = build_listing(session.snapshot, task, skills=skills, render_listing=render_listing)
    state.listed_names += listing.described
    state.is_listing_partial = listing.omitted > 0
    return listing.text


def _render_listing(load_instruction: str, entries: list[ListingEntry], omitted_count: int) -> str:
    lines = [
        "These skills are available in addition to any listed elsewhere. A skill holds "
        "instructions for one kind of task: load one that fits before you start. "
        + load_instruction,
        *map(_format_entry, entries),
    ]
    if omitted_count:
        lines.append(f"{omitted_count} more not listed. {_SEARCH_TEXT}")
    return "\n".join(lines)


def _format_entry(entry: ListingEntry) -> str:
    return f"- {entry.name} ({entry.location}): {entry.description}".removesuffix(": ")


def _format_entries(
    snapshot: Snapshot, skills: Iterable[Skill], described_names: Sequence[str] = ()
) -> list[str]:
    """Return a line for each of `skills`, with a description unless `described_names` has it."""
    entries = (build_listing_entry(snapshot, skill, _MAX_DESCRIPTION_LENGTH) for skill in skills)
    return [
        _format_entry(entry._replace(description="") if entry.name in described_names else entry)
        for entry in entries
    ]


def list_matching_skills(native: NativeSkills, prompt: str) -> list[Skill]:
    """Return the skills that `prompt` triggers, best first."""
    matches = match_skills(native.snapshot, prompt, limit=_MAX_SUGGESTION_COUNT)
    skills = (native.snapshot.catalog.skills[match.name] for match in matches if match.fires)
    return [skill for skill in skills if not native.is_disabled(skill)]


def format_suggestions(
    native: NativeSkills, skills: Sequence[Skill], described_names: Sequence[str] = ()
) -> str:
    """Return the text that puts `skills` before the model, with the way to load each."""
    lines = [
        "These skills match the request, best first. If one applies, load it before you start."
    ]
    entries = _format_entries(native.snapshot, skills, described_names)
    lines += entries
    # The client's skill tool may know a different skill by the same name.
    if names := [skill.name for skill in skills if not native.has_name(skill, skill.name)]:
        lines.append(f"For {', '.join(names)}: {native.support.load_instruction}")
    return "\n".join(lines) if skills else ""


def suggest_skills(session: ClientSession, prompt: str) -> str:
    """Return the suggestions for `prompt`, without the skills that are in the context."""
    state, native = session.state, session.native
    skills = [
        skill for skill in list_matching_skills(native, prompt) if skill.name not in state.checksums
    ]
    described_names = [*state.listed_names, *state.suggested_names]
    is_small = len(session.snapshot.catalog.skills) <= _MAX_DESCRIBED_SKILL_COUNT
    if is_small and session.support.lists_descriptions:
        described_names += (skill.name for skill in skills if native.has_skill(skill))
    state.suggested_names += (
        skill.name for skill in skills if skill.name not in state.suggested_names
    )
    return format_suggestions(native, skills, described_names)


def activate_skills(session: ClientSession, files: Sequence[str]) -> str:
    """Record `files` as touched, and return the text for the skills that they newly activate."""
    state = session.state
    snapshot = session.workspace.get_snapshot([*state.files, *files])
    session.native = native = NativeSkills(snapshot, session.support)
    skills = []
    for file in files:
        for skill, _ in snapshot.list_activations(file):
            if skill.name not in state.activated_names:
                state.activated_names.append(skill.name)
                state.files = list(dict.fromkeys([*state.files, file]))
                skills.append(skill)
    # Claude Code announces its own skills after a file tool, but not after a shell command.
    is_announced = all(call.kind != "shell" for call in session.event.calls)
    skills = [
        skill
        for skill in skills
        if snapshot.get_denial(skill, "model") is None
        and not (native.is_disabled(skill) or skill.name in state.checksums)
        and not (is_announced and native.renders_skill(skill))
    ]
    return _format_activations(session, skills) if skills else ""


def _format_activations(session: ClientSession, skills: list[Skill]) -> str:
    """Return an entry for each of `skills`, and the text of as many as fit the budget."""
    listed_skills = skills[:_MAX_ACTIVATION_COUNT]
    state = session.state
    lines = [
        "The files in use activate these skills. Use those that fit the task. "
        + session.support.load_instruction,
        *_format_entries(session.snapshot, listed_skills, state.listed_names),
    ]
    if omitted_count := len(skills) - len(listed_skills):
        lines.append(f"{omitted_count} more not listed. {_SEARCH_TEXT}")
    state.listed_names += (skill.name for skill in skills)
    sections = ["\n".join(lines)]
    for skill in listed_skills:
        max_length = _ACTIVATED_TEXT_BUDGET - sum(map(len, sections))
        sections.append(load_activated_skill(session, skill, max_length))
    return "\n\n".join(filter(None, sections))


def restore_context(session: ClientSession) -> str:
    """Return the loaded skills and the listing again, if the conversation has been compacted."""
    state, event = session.state, session.event
    has_marker_changed = event.compaction_marker not in (0, state.compaction_marker)
    if not (state.is_compacted or event.is_compacted or has_marker_changed):
        return ""
    state.is_compacted, state.compaction_marker = False, event.compaction_marker
    state.checksums, state.listed_names, state.suggested_names = {}, [], []
    state.is_listing_partial = False
    history = format_reattached_texts(list(reversed(state.loaded_texts.items())))
    return "\n\n".join(filter(None, [history, format_new_listing(session, event.prompt)]))
