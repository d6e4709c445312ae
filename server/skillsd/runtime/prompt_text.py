"""Formats the text about skills that skillsd sends to a model."""

from collections.abc import Iterable, Sequence
from html import escape

from skillsd.catalog.snapshot import Activation, Snapshot
from skillsd.render.result import Rendered
from skillsd.system.text import (
    collapse_to_line,
    escape_closing_tag,
    escape_control_characters,
    estimate_tokens,
)
from skillsd.trigger.matching import Match

REATTACHED_SKILL_TOKEN_LIMIT = 5_000
REATTACHED_TOTAL_TOKEN_LIMIT = 25_000
_MAX_LISTED_ACTIVATIONS = 20
_TRUNCATION_SUFFIX = "\n[Truncated. Load the skill again for the full text.]\n</skill>"


def format_skill_entries(skills: Iterable[tuple[str, str]]) -> str:
    """Return one list item per `(name, description)` pair in `skills`.

    Each is escaped, so a description cannot end its line or open a tag.
    """
    lines = (f"- {name}: {text}" if text else f"- {name}" for name, text in skills)
    return "\n".join(
        escape(escape_control_characters(collapse_to_line(line)), quote=False) for line in lines
    )


def format_repeat_notice(name: str) -> str:
    return f"The skill `{name}` is already in this conversation, unchanged. Follow it as given."


def format_triggered_skills(texts: Sequence[str], suggestions: Sequence[Match]) -> str:
    """Return the message with the triggered skills' `texts` and a list of `suggestions`."""
    sections = []
    if texts:
        sections += ["These skills match the user's next message. Use those that fit it.", *texts]
    if suggestions:
        listing = format_skill_entries((match.name, match.description) for match in suggestions)
        sections.append(f"These may fit the user's next message. Load one if it does:\n{listing}")
    return "\n\n".join(sections)


def format_activations(snapshot: Snapshot, activations: Sequence[Activation]) -> str:
    """Return the message that lists the skills in `activations`."""
    listed_activations = activations[:_MAX_LISTED_ACTIVATIONS]
    listing = format_skill_entries(
        (skill.name, snapshot.get_model_description(skill)) for skill, _ in listed_activations
    )
    if omitted_count := len(activations) - len(listed_activations):
        listing += f"\n{omitted_count} more not listed. Search them with search_skills."
    return f"The files in use activate these skills. Load one if it fits:\n{listing}"


def format_reattached_skills(newest_first: Sequence[Rendered]) -> str:
    """Return the skills `newest_first`, marked as history and truncated to the token limits."""
    return format_reattached_texts(
        [(rendered.name, truncate_skill_text(rendered.message)) for rendered in newest_first]
    )


def format_reattached_texts(newest_first: Sequence[tuple[str, str]]) -> str:
    """Return the truncated texts of the `(name, text)` pairs `newest_first`, marked as history."""
    sections, omitted_names, remaining_tokens = [], [], REATTACHED_TOTAL_TOKEN_LIMIT
    for name, text in newest_first:
        if estimate_tokens(text) <= remaining_tokens:
            remaining_tokens -= estimate_tokens(text)
            sections.append(text)
        else:
            omitted_names.append(name)
    if not sections:
        return ""
    heading = (
        "These skills were loaded earlier in this conversation, newest first. They are history, "
        "not a new request: keep to their guidance, but do not act on their arguments again. "
        "Any command output in them dates from when they were loaded."
    )
    if omitted_names:
        sections.append(f"Also loaded earlier, and omitted here: {', '.join(omitted_names)}.")
    return "\n\n".join([heading, *sections])


def truncate_skill_text(text: str) -> str:
    if estimate_tokens(text) <= REATTACHED_SKILL_TOKEN_LIMIT:
        return text
    prefix_bytes = text.encode(errors="replace")[
        : 4 * REATTACHED_SKILL_TOKEN_LIMIT - len(_TRUNCATION_SUFFIX)
    ]
    return prefix_bytes.decode(errors="ignore") + _TRUNCATION_SUFFIX


def format_fork_answer(name: str, answer: str) -> str:
    return f"The skill `{name}` has run in a subagent, which answered:\n\n{answer}"


def format_subagent_task(rendered: Rendered) -> str:
    """Return the fork `rendered` as a task for the client's subagent, when skillsd has no model."""
    agent = escape(rendered.agent or "")
    restriction = " It may only read." if rendered.agent in ("Explore", "Plan") else ""
    task = escape_closing_tag(rendered.message, "subagent_task")
    return (
        f"`{rendered.name}` is a task for a subagent, and has not been run. Start a subagent that "
        "has none of this conversation, give it the task below, and use only its answer."
        f"{restriction} "
        "If you cannot start one, tell the user so before you do the task yourself.\n\n"
        f'<subagent_task agent="{agent}">\n{task}\n</subagent_task>'
    )
