"""Handles the tool calls of a client's model: refusals, approvals, loads and touched files."""

import os
import re
from collections.abc import Iterator

from skillsd.catalog.hidden_files import HiddenSkillFiles
from skillsd.catalog.skill import Skill
from skillsd.format.names import parse_skill_name
from skillsd.integration import listing
from skillsd.integration.events import ClientReply, ToolCall
from skillsd.integration.session import ClientSession
from skillsd.integration.state import to_permission_rules
lazy from skillsd.integration.loading import load_skill, record_native_load
lazy from skillsd.permissions.approval import Decision
lazy from skillsd.permissions.gate import Gate

# A command that prints more skills than this inspects them, and loads none.
_MAX_LOAD_COUNT = 3
# These print a file's text, and not only the lines that match a pattern.
_PRINTER_PATTERN = r"(?i)\b(?:cat|head|tail|sed|awk|nl|less|more|bat|type|Get-Content)\b"
_SUBSTITUTE_TEXT = "The skill tool does not have this skill, so skillsd provides it here."


def is_stateful(call: ToolCall) -> bool:
    """Return whether `check_call` may change the conversation's state for `call`."""
    is_markdown_write = call.kind == "write" and any(path.endswith(".md") for path in call.paths)
    return call.kind == "skill" or is_markdown_write


def check_call(session: ClientSession, call: ToolCall) -> ClientReply:
    """Return the reply to `call` before it runs, which is a denial or empty."""
    if call.kind in ("skill", "load"):
        return ClientReply(denial=_check_skill_call(session, call))
    files = session.files_by_call[call]
    if call.kind == "write" and is_stateful(call):  # the model may read a skill that it creates
        paths = map(os.path.realpath, files.list_named_paths())
        session.state.loaded_paths += (path for path in paths if not os.path.exists(path))
    if removals := session.list_removals():
        settings = session.snapshot.settings
        for decision in _iter_decisions(session, Gate(settings, removals=removals), call):
            if decision.verdict == "deny" and any(
                str(rule) in decision.reason for rule in removals
            ):
                return ClientReply(denial=f"A loaded skill forbids this call: {decision.reason}.")
    path = next((path for path in files.list_read_paths() if _is_hidden(session, path)), None)
    if path is None:
        return ClientReply()
    return ClientReply(
        denial=f"{path} belongs to a skill that is disabled or that only the user may invoke. "
        "You may read it after the user invokes the skill, or names the file in a message."
    )


def _is_hidden(session: ClientSession, path: str) -> bool:
    """Return whether the model may not read `path`. A subagent may read what its parent may."""
    return all(
        not state.is_editing_all
        and path in HiddenSkillFiles(session.snapshot, state.loaded_paths)
        and not _contains_name(session, path, state.editable_names)
        for state in session.states
    )


def _contains_name(session: ClientSession, path: str, names: list[str]) -> bool:
    """Return whether `path` has a directory or Markdown file with one of `names`."""
    relative_path = os.path.realpath(path).removeprefix(session.snapshot.project.root)
    return not set(names).isdisjoint(relative_path.removesuffix(".md").split(os.sep))


def _find_called_skill(session: ClientSession, call: ToolCall) -> Skill | None:
    find_skill = session.find_skill if call.kind == "load" else session.native.find_skill
    return find_skill(parse_skill_name(call.text))


def _check_skill_call(session: ClientSession, call: ToolCall) -> str:
    """Return the reason to refuse the skill call, or the skill itself if the client lacks it."""
    skill, native = _find_called_skill(session, call), session.native
    if skill is None:
        return ""
    # Claude Code has built-in skills with the names of bundled ones.
    is_suggested = skill.name in session.state.suggested_names
    if session.support.renders and skill.scope == "bundled" and not is_suggested:
        return ""
    denial = session.snapshot.get_denial(skill, "model")
    # Claude Code tracks files that no hook sees, such as the user's attachments.
    if denial and not (denial.state == "dormant" and native.renders_skill(skill)):
        return f"The model cannot invoke `{skill.name}`. {denial.reason}"
    if call.kind == "load" or native.has_name(skill, parse_skill_name(call.text)):
        return ""
    return f"{_SUBSTITUTE_TEXT}\n\n{load_skill(session, skill, call.arguments, 'model')}"


def _iter_decisions(session: ClientSession, gate: Gate, call: ToolCall) -> Iterator[Decision]:
    files = session.files_by_call[call]
    if call.kind == "shell":
        yield gate.command(files.script, call.text)
    else:
        yield from map(gate.read if call.kind == "read" else gate.write, files.list_named_paths())


def is_call_approved(session: ClientSession, call: ToolCall) -> bool:
    """Return whether `allowed-tools` approve `call`, or it reads a skill that skillsd lists."""
    settings, state = session.snapshot.settings, session.state
    skills = [session.find_skill(name) for name in (*state.listed_names, *state.checksums)]
    readable_paths = [
        skill.path if skill.is_command else skill.directory for skill in skills if skill
    ]
    grants, removals = to_permission_rules(state.grants), session.list_removals()
    if not settings.project.trusted:
        grants = []
    if call.kind != "read" and (not grants or call.arguments or session.is_read_only()):
        return False
    # The user's own allow rules and approvals are for skillsd's commands, not for the client's.
    gate = Gate(settings, (), removals, readable_paths).derive_gate(
        allow=grants, ignore_stored_approvals=True
    )
    base_gate = Gate(settings).derive_gate(allow=(), ignore_stored_approvals=True)
    verdicts = {decision.verdict for decision in _iter_decisions(session, gate, call)}
    base_verdicts = {decision.verdict for decision in _iter_decisions(session, base_gate, call)}
    return verdicts == {"allow"} and base_verdicts != {"allow"}


def handle_completed_calls(session: ClientSession) -> ClientReply:
    """Return the skills that the event's calls have loaded or activated."""
    sections, skill_texts = [listing.restore_context(session)], []
    files = [path for call in session.files_by_call.values() for path in call.list_touched_files()]
    loads = [
        load for call in session.event.calls for load in _iter_file_loads(session, call, files)
    ]
    for call in session.event.calls:
        if call.kind in ("skill", "load"):
            skill_texts.append(_complete_skill_call(session, call))
    for skill, path in loads if len(loads) <= _MAX_LOAD_COUNT else ():
        if skill.name not in session.state.checksums:
            skill_texts.append(load_skill(session, skill, "", "model", delivered_paths=[path]))
    if files:
        sections.append(listing.activate_skills(session, files))
    return ClientReply("\n\n".join(filter(None, sections)), "\n\n".join(filter(None, skill_texts)))


def _complete_skill_call(session: ClientSession, call: ToolCall) -> str:
    name, native = parse_skill_name(call.text), session.native
    skill = _find_called_skill(session, call)
    if skill is None:
        return f"No skill is named `{name[:200]}`." if call.kind == "load" else ""
    if call.is_unknown and session.snapshot.get_denial(skill, "model"):
        return ""
    if call.kind == "load" or call.is_unknown:
        text = load_skill(session, skill, call.arguments, "model")
        return f"{_SUBSTITUTE_TEXT}\n\n{text}" if call.is_unknown else text
    if not native.has_skill(skill):
        return ""  # the client's built-in skill of the same name
    if native.renders_skill(skill):
        record_native_load(session, skill, call.arguments, "model")
        return ""
    paths = native.list_delivered_paths(skill)
    return load_skill(session, skill, call.arguments, "model", delivered_paths=paths)


def _iter_file_loads(
    session: ClientSession, call: ToolCall, files: list[str]
) -> Iterator[tuple[Skill, str]]:
    """Yield each skill that `call` loads by reading its file, which is in `files`, and the path."""
    if call.kind == "shell" and (
        not re.search(_PRINTER_PATTERN, call.text) or re.search(r"\s-i\b|--in-place", call.text)
    ):
        return
    if not any(file.lower().endswith(".md") for file in files):
        return
    snapshot = session.snapshot
    for path in session.files_by_call[call].list_read_paths():
        copy = snapshot.catalog.skills_by_path.get(os.path.realpath(path))
        skill = copy and session.find_skill(copy.name)
        # A file that the user has asked to edit is not a load, so its commands do not run.
        is_edited = any(
            state.is_editing_all or _contains_name(session, path, state.edited_names)
            for state in session.states
        )
        if skill and not (is_edited or snapshot.get_denial(skill, "model")):
            yield skill, path
