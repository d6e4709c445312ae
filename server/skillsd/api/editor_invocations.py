"""Language features for `/name args` in prose, and skill suggestions for a line or a file."""

import asyncio
import re
from itertools import islice
from typing import NamedTuple

from skillsd.api.editor import EditorDocument, EditorWorkspace
from skillsd.catalog.skill import Actor, Skill
from skillsd.catalog.snapshot import Snapshot
from skillsd.format.arguments import HINT_WORD_PATTERN, split_arguments
from skillsd.format.diagnostics import get_line_span
from skillsd.format.findings import Span
from skillsd.ide.invocations import (
    Invocation,
    find_invocation,
    find_partial_name,
    find_prose_start,
    is_in_prose,
    iter_invocations,
    list_skill_candidates,
)
from skillsd.system.text import (
    collapse_to_line,
    escape_control_characters,
    escape_markdown,
    format_code_span,
)
lazy from skillsd.trigger.matching import match_skills

_COMPLETION_LIMIT = 50
_LINE_INVOCATION_LIMIT = 200
_ACTIVE_SKILL_LIMIT = 20
_SUGGESTION_LIMIT = 3


class SkillCompletion(NamedTuple):
    """A skill in the completion list. Control characters in the texts are escaped."""

    name: str
    detail: str
    description: str


class Signature(NamedTuple):
    """The `argument-hint` of the skill being invoked."""

    label: str
    description: str
    #: The span of each parameter in `label`.
    parameter_spans: list[Span]
    active_index: int


class UserInvocation(NamedTuple):
    """A `/name arguments` reference to a user-invocable skill in a document."""

    name: str
    name_span: Span
    #: The text from the slash to the end of the arguments.
    text: str


class ActiveSkill(NamedTuple):
    """A skill that a file activates, with an actor who may invoke it."""

    name: str
    reason: str
    actor: Actor


class Suggestion(NamedTuple):
    """A skill that matches a line of a prompt. Its invocation belongs at `offset`."""

    name: str
    offset: int


def is_typing_skill_name(document: EditorDocument, offset: int) -> bool:
    """Return whether `offset` is in a word of prose that starts with a slash."""
    return find_partial_name(document.parsed, offset) is not None


def complete_skill_name(
    workspace: EditorWorkspace, document: EditorDocument, offset: int
) -> tuple[Span, list[SkillCompletion]] | None:
    """Return the span of the partial `/name` before `offset`, and its best completions."""
    word_span = find_partial_name(document.parsed, offset)
    if word_span is None:
        return None
    start = word_span[0]
    skills = list_skill_candidates(
        workspace.snapshot, document.text[start + 1 : offset], _COMPLETION_LIMIT
    )
    return (start, offset), [_make_completion(skill) for skill in skills]


def _make_completion(skill: Skill) -> SkillCompletion:
    metadata = skill.metadata
    detail, description = (
        f"{metadata.display_hint[:200]} ({skill.scope})".lstrip(),
        metadata.description[:1000],
    )
    # `isprintable` is much faster than the substitution, and is true of nearly every text.
    return SkillCompletion(
        skill.name,
        detail if detail.isprintable() else escape_control_characters(detail),
        description if description.isprintable() else escape_control_characters(description),
    )


def _find_invocation_name(
    snapshot: Snapshot, document: EditorDocument, offset: int
) -> Invocation | None:
    line_span = get_line_span(document.text, offset)
    for invocation in iter_invocations(snapshot, document.parsed, line_span):
        if invocation.name_span[0] <= offset <= invocation.name_span[1]:
            return invocation
    return None


def find_invoked_skill_path(
    workspace: EditorWorkspace, document: EditorDocument, offset: int
) -> str | None:
    """Return the file of the skill whose `/name` is at `offset`."""
    invocation = _find_invocation_name(workspace.snapshot, document, offset)
    return invocation.skill.path if invocation else None


def describe_invoked_skill(
    workspace: EditorWorkspace, document: EditorDocument, offset: int, *, as_markdown: bool
) -> tuple[Span, str] | None:
    """Return the span of the `/name` at `offset`, and a description of the skill's effects."""
    snapshot = workspace.snapshot
    invocation = _find_invocation_name(snapshot, document, offset)
    if invocation is None:
        return None
    skill = invocation.skill
    metadata, skill_document = skill.metadata, skill.load_document()
    format_prose = escape_markdown if as_markdown else escape_control_characters
    format_code = format_code_span if as_markdown else escape_control_characters
    details = [f"{skill.scope.capitalize()} skill: {format_code(skill.path)}"]
    for actor in ("user", "model"):
        if denial := snapshot.get_denial(skill, actor):
            reason = format_prose(denial.reason[:400].replace("`", ""))
            details.append(f"Not invocable by the {actor}. {reason}")
    if metadata.fork:
        agent = skill_document.get_text("agent")[:100] or "general-purpose"
        details.append(f"Runs in a separate {format_code(agent)} agent.")
    if tools := skill_document.get_list("allowed-tools"):
        tool_list = format_code(collapse_to_line(", ".join(tools), 400))
        details.append(f"Pre-approves {tool_list}. Other tools are not restricted.")
    commands = skill_document.body.commands
    details += [
        f"Runs {format_code(collapse_to_line(command.source, 400))}" for command in commands[:10]
    ]
    if not skill.trusted and (tools or commands):
        details.append("The skill's commands and grants are disabled in an untrusted project.")
    sections = [
        format_code(collapse_to_line(f"/{skill.name} {metadata.display_hint}", 300)),
        format_prose(collapse_to_line(metadata.description, 1536)),
        "\n".join(f"- {detail}" for detail in details),
    ]
    return invocation.name_span, "\n\n".join(sections)


def get_signature(
    workspace: EditorWorkspace, document: EditorDocument, offset: int
) -> Signature | None:
    """Return the signature of the invocation whose arguments contain `offset`."""
    invocation = find_invocation(workspace.snapshot, document.parsed, offset)
    if (
        invocation is None
        or offset <= invocation.name_span[1]
        or not invocation.skill.metadata.display_hint
    ):
        return None
    metadata = invocation.skill.metadata
    hint = escape_control_characters(collapse_to_line(metadata.display_hint, 200))
    label = f"/{invocation.skill.name} {hint}"
    spans = [
        parameter.span() for parameter in HINT_WORD_PATTERN.finditer(label, len(label) - len(hint))
    ]
    # The `x` represents the next keystroke, which starts a new argument only after a space.
    argument_count = len(split_arguments(document.text[invocation.name_span[1] : offset] + "x"))
    description = escape_control_characters(collapse_to_line(metadata.description, 400))
    return Signature(label, description, spans, min(argument_count, len(spans)) - 1)


def _filter_user_invocations(
    snapshot: Snapshot, document: EditorDocument, candidates: list[Invocation]
) -> list[UserInvocation]:
    return [
        UserInvocation(skill.name, name_span, document.text[slice(*span)])
        for skill, name_span, span, _ in candidates
        if snapshot.get_denial(skill, "user") is None
    ]


def list_line_invocations(
    workspace: EditorWorkspace, document: EditorDocument
) -> list[UserInvocation]:
    """Return the invocations that start a line. A name within a line is usually a mention."""
    snapshot = workspace.snapshot
    candidates = iter_invocations(snapshot, document.parsed, (0, len(document.text)))
    line_start_invocations = (invocation for invocation in candidates if invocation.is_line_start)
    return _filter_user_invocations(
        snapshot, document, list(islice(line_start_invocations, _LINE_INVOCATION_LIMIT))
    )


def find_user_invocation(
    workspace: EditorWorkspace, document: EditorDocument, offset: int
) -> UserInvocation | None:
    """Return the invocation that `offset` belongs to, if the user may invoke its skill."""
    snapshot = workspace.snapshot
    invocation = find_invocation(snapshot, document.parsed, offset)
    if invocation is None:
        return None
    return next(iter(_filter_user_invocations(snapshot, document, [invocation])), None)


def locate_invocation(document: EditorDocument, invocation: str, line_index: int) -> Span | None:
    """Return the span of `invocation` on line `line_index`, else on the only line that has it."""
    # Arguments take the rest of the line, unless punctuation ends a bare name.
    suffix_pattern = r"[.,;:!?)]*+\s*+$" if " " in invocation else r"(?:[.,;:!?)]++(?!\S)|\s*+$)"
    pattern = re.compile(rf"(?<!\S){re.escape(invocation)}{suffix_pattern}")
    starts_by_line: dict[int, int] = {}
    for index, line in enumerate(document.text.split("\n")):
        if match := pattern.search(line):
            start = document.line_starts[index] + match.start()
            if is_in_prose(document.parsed, start):
                starts_by_line[index] = start
    if line_index not in starts_by_line:
        if len(starts_by_line) != 1:
            return None
        [line_index] = starts_by_line
    return starts_by_line[line_index], starts_by_line[line_index] + len(invocation)


async def list_previewable_skills(
    workspace: EditorWorkspace, document: EditorDocument
) -> list[ActiveSkill]:
    """Return the first nested and `paths` skills that `document` activates."""
    if document.path is None:
        return []
    snapshot = workspace.snapshot
    activations = await asyncio.to_thread(
        snapshot.list_activations, workspace.resolve_path(document)
    )
    return [
        ActiveSkill(skill.name, reason, "model" if snapshot.get_denial(skill, "user") else "user")
        for skill, reason in activations[:_ACTIVE_SKILL_LIMIT]
    ]


async def suggest_skills(
    workspace: EditorWorkspace, document: EditorDocument, offset: int, *, only_triggered: bool
) -> list[Suggestion]:
    """Return the skills that match the prompt line at `offset`, unless it has an invocation.

    `only_triggered` omits matches below the trigger threshold. The result is empty if `document`
    is edited during matching.
    """
    if document.kind != "prompt" or not is_in_prose(document.parsed, offset):
        return []
    snapshot, text = workspace.snapshot, document.text
    line_start, end = get_line_span(text, offset)
    start = find_prose_start(text, line_start)
    task = text[start:end].strip()
    if not task or find_invocation(snapshot, document.parsed, offset):
        return []
    matches = await asyncio.to_thread(match_skills, snapshot, task, limit=_SUGGESTION_LIMIT)
    if document.text != text:
        return []
    return [
        Suggestion(result.name, start)
        for result in matches
        if (result.fires or not only_triggered)
        and snapshot.get_denial(snapshot.catalog.skills[result.name], "user") is None
    ]
