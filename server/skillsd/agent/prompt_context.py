"""The system prompt of one conversation, and the updates that later user turns carry.

The system prompt never changes, so that the provider's prompt cache stays valid.
"""

import sys
import zlib
from collections.abc import Iterable, Iterator
from datetime import date
from functools import cache
from html import escape
from importlib.resources import files

import msgspec
from jinja2 import StrictUndefined, Template

from skillsd.agent.definitions import BUILT_IN_AGENTS, AgentDefinition
from skillsd.agent.instruction_files import InstructionReader
from skillsd.agent.learning.retrieval import build_lessons_section
from skillsd.catalog.agents import find_agents
from skillsd.catalog.snapshot import Snapshot
from skillsd.errors import SkillsdError
from skillsd.permissions.gate import Gate
from skillsd.runtime.conversation import Conversation
from skillsd.runtime.prompt_text import format_skill_entries
from skillsd.system.text import collapse_to_line, escape_closing_tag
from skillsd.trigger.listing import Listing
from skillsd.trigger.matching import match_skills

# If more skills than this are unannounced, a later turn announces only this many top matches.
_ANNOUNCED_RESULT_COUNT = 8
_DESCRIPTION_LENGTH = 320
_MIN_DESCRIPTION_LENGTH = 40
_AGENT_LISTING_BUDGET = 6000
_AGENT_COUNT_LIMIT = 300
_LESSONS_KEY, _DATE_KEY, _SKILL_PREFIX, _FILE_PREFIX = "lessons", "date", "skill:", "file:"


class PromptState(msgspec.Struct):
    """What the model has been told. Each map has a checksum of the text for each key."""

    system_prompt: str = ""
    system_prompt_checksums: dict[str, int] = {}
    sent_checksums: dict[str, int] = {}


@cache
def _load_template() -> Template:
    source = files("skillsd.agent").joinpath("system_prompt.jinja").read_text("utf-8")
    template: Template = Template(source, undefined=StrictUndefined, trim_blocks=True)
    return template


class PromptContext:
    """The instruction files, skills, lessons and date that the model of `conversation` gets."""

    def __init__(self, conversation: Conversation, *, is_subagent: bool) -> None:
        self.state = PromptState()
        self._conversation, self._is_subagent = conversation, is_subagent
        self._notices: dict[str, bool] = {}

    def prepare_turn(self, definition: AgentDefinition, task: str) -> str:
        """Return the changes to send before `task`. The first call builds the system prompt."""
        snapshot = self._conversation.get_snapshot()
        gate = self._conversation.build_gate(snapshot)
        has_skills = definition.has_tool("load_skill") and not gate.is_tool_removed("Skill")
        is_first_turn, listing = not self.state.system_prompt, Listing("", [], 0)
        if has_skills and is_first_turn:
            listing = self._conversation.prompt(task)
        names = listing.described
        if has_skills and not is_first_turn:
            names = self._select_skills_to_announce(snapshot, task)
        lessons = build_lessons_section(snapshot, task) if has_skills else ""
        reader = InstructionReader(snapshot, gate)
        if definition.reads_instruction_files:
            reader.read_startup_files()
            reader.read_nested_files(self._conversation.files)
        instructions, today = self._format_new_files(reader), date.today().isoformat()
        skill_changes = list(self._iter_skill_changes(snapshot, names))
        has_new_lessons = self._record_text(_LESSONS_KEY, lessons)
        has_new_date = self._record_text(_DATE_KEY, today)
        if is_first_turn:
            system_prompt = _load_template().render(
                prompt=definition.prompt,
                is_fork=self._is_subagent,
                working_directory=self._conversation.workspace.start,
                platform=sys.platform,
                today=today,
                instructions=instructions,
                agents=_format_agents(snapshot, gate) if definition.has_tool("Agent") else "",
                listing=listing.text,
                lessons=lessons,
            )
            self.state.system_prompt = system_prompt.strip()
            self.state.system_prompt_checksums = dict(self.state.sent_checksums)
            return ""
        sections = [f"Today is {today}." if has_new_date else "", instructions, *skill_changes]
        if has_new_lessons:
            sections.append(f"The earlier lessons are replaced by these:\n{lessons or 'None.'}")
        return "\n\n".join(filter(None, sections))

    def describe_touched_files(self, definition: AgentDefinition, paths: Iterable[str]) -> str:
        """Return the instruction files that `paths` bring in and that the model lacks."""
        if not definition.reads_instruction_files:
            return ""
        snapshot = self._conversation.get_snapshot()
        reader = InstructionReader(snapshot, self._conversation.build_gate(snapshot))
        reader.read_nested_files(paths)
        return self._format_new_files(reader)

    def invalidate_updates(self) -> None:
        """Treat everything after the system prompt as unsent, because the history may lack it."""
        self.state.sent_checksums = dict(self.state.system_prompt_checksums)

    def take_notices(self) -> list[str]:
        """Return the messages for the user that no earlier call has returned."""
        notices = [notice for notice, is_taken in self._notices.items() if not is_taken]
        self._notices = dict.fromkeys(self._notices, True)
        return notices

    def _record_text(self, key: str, text: str) -> bool:
        """Record `text` as sent for `key`, and return whether it differs from the previous text."""
        checksum = zlib.crc32(text.encode(errors="replace"))
        has_changed = self.state.sent_checksums.get(key) != checksum
        self.state.sent_checksums[key] = checksum
        return has_changed

    def _format_new_files(self, reader: InstructionReader) -> str:
        self._notices = dict.fromkeys(reader.notices, False) | self._notices
        sections = [
            f'<instructions path="{escape(path)}">\n'
            f"{escape_closing_tag(text, 'instructions')}\n</instructions>"
            for path, text in reader.texts.items()
            if text and self._record_text(_FILE_PREFIX + path, text)
        ]
        heading = "Follow these instruction files. Each replaces any earlier text of the same path."
        return "\n\n".join([heading, *sections]) if sections else ""

    def _select_skills_to_announce(self, snapshot: Snapshot, task: str) -> list[str]:
        """Return the names to compare with what was sent, without rendering a listing."""
        names = [skill.name for skill in snapshot.list_invocable_skills("model")]
        checksums = self.state.sent_checksums
        sent_names = [name for name in names if _SKILL_PREFIX + name in checksums]
        if len(names) - len(sent_names) <= _ANNOUNCED_RESULT_COUNT:
            return names
        matches = match_skills(snapshot, task, limit=_ANNOUNCED_RESULT_COUNT)
        return [*(match.name for match in matches), *sent_names]

    def _iter_skill_changes(self, snapshot: Snapshot, listed_names: list[str]) -> Iterator[str]:
        skills, checksums = snapshot.catalog.skills, self.state.sent_checksums
        descriptions = {name: snapshot.get_model_description(skills[name]) for name in listed_names}
        new_entries = [
            (name, collapse_to_line(description, _DESCRIPTION_LENGTH))
            for name, description in descriptions.items()
            if self._record_text(_SKILL_PREFIX + name, description)
        ]
        if new_entries:
            yield f"These skills are also available:\n{format_skill_entries(new_entries)}"
        sent_names = (
            key.removeprefix(_SKILL_PREFIX) for key in checksums if key.startswith(_SKILL_PREFIX)
        )
        removed_names = [
            name
            for name in sent_names
            if name not in skills or snapshot.get_denial(skills[name], "model")
        ]
        for name in removed_names:
            del checksums[_SKILL_PREFIX + name]
        if removed_names:
            entries = format_skill_entries((name, "") for name in removed_names)
            yield f"These skills are no longer available:\n{entries}"


def _format_agents(snapshot: Snapshot, gate: Gate) -> str:
    """Return a list item for each agent that no rule denies, shortened to fit the budget."""
    descriptions = {name: agent.description for name, agent in BUILT_IN_AGENTS.items()}
    try:
        agent_files = find_agents(snapshot.catalog)
    except SkillsdError:  # a call of the `Agent` tool reports the error
        agent_files = {}
    for name, file in agent_files.items():
        descriptions.setdefault(name, file.document.metadata.description)
    width = min(_AGENT_LISTING_BUDGET // len(descriptions), _DESCRIPTION_LENGTH)
    return format_skill_entries(
        (name, collapse_to_line(description, width) if width >= _MIN_DESCRIPTION_LENGTH else "")
        for name, description in list(descriptions.items())[:_AGENT_COUNT_LIMIT]
        if gate.tool("Agent", name, requires_rule=False).verdict != "deny"
    )
