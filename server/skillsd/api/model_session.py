"""Skills for a model that runs in another program, such as an MCP client.

The server cannot see the user's messages, a compaction or a new chat. Each call is therefore a
separate conversation: no grant outlives it, and a repeated load returns the full text.
"""

import asyncio
import json
import os
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice

from skillsd.api.host import Host
from skillsd.api.watch import watch_snapshots
from skillsd.catalog.skill import Actor, Skill
from skillsd.catalog.snapshot import Snapshot
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.format.arguments import join_arguments
from skillsd.format.names import SKILL_FILE_NAME
from skillsd.integration.events import DEFERRED_LOAD_TEXT, NativeSupport
from skillsd.permissions.approval import Approver
from skillsd.permissions.gate import Gate
from skillsd.runtime.tool_definitions import LOAD_SKILL_TOOL, ToolDefinition, list_available_tools
from skillsd.system.log import log_debug
from skillsd.system.text import replace_surrogates
from skillsd.trigger.listing import Listing, build_listing, sort_by_ownership
lazy from skillsd.agent.run import run_fork
lazy from skillsd.integration.listing import list_unlisted_skills
lazy from skillsd.integration.native import NativeSkills
lazy from skillsd.llm.config import is_model_configured
lazy from skillsd.render.result import Rendered
lazy from skillsd.runtime import prompt_text
lazy from skillsd.runtime.conversation import Conversation
lazy from skillsd.runtime.skill_tools import SkillTools
lazy from skillsd.runtime.static_skills import Manifest, ManifestFormat, SkillFiles, StaticSkills

__all__ = [
    "RAW_ARGUMENTS_KEY",
    "SKILL_FILE_NAME",
    "Manifest",
    "ManifestFormat",
    "ModelSession",
    "SkillFiles",
    "list_tool_definitions",
]

#: The key in `invoke_skill`'s arguments whose value is appended without quoting.
RAW_ARGUMENTS_KEY = "arguments"
_MAX_REPORTED_FILES = 1000
_LARGE_CATALOG_SIZE = 1000
# More skills than a listing in a tool description can contain.
_MAX_LISTING_CANDIDATES = 200
# Some clients cut a tool's description at 2,048 characters, so the notice precedes the listing.
_SHORT_LISTING_LENGTH = 1700
_TRUNCATION_NOTICE = " More skills may exist than are shown below: find them with search_skills."


class ModelSession:
    """The state that lasts between one client's calls: touched files and saved command output.

    With `defers_loads`, skillsd's hook in the client carries out `load_skill`. Only the hook knows
    the conversation and its mode, and Gemini CLI tells its model not to follow a tool's result.
    """

    def __init__(
        self, host: Host, files: Sequence[str] = (), *, defers_loads: bool = False
    ) -> None:
        self._host, self._defers_loads = host, defers_loads
        self._initial_files = tuple(map(host.workspace.resolve_path, files))
        self._reported_files: tuple[str, ...] = ()
        self._output_files: list[str] = []

    def take_snapshot(self, *, include_reported_files: bool = True) -> Snapshot:
        """Return the current snapshot, optionally without the files that calls have reported."""
        reported_files = self._reported_files if include_reported_files else ()
        return self._host.get_snapshot(self._initial_files + reported_files)

    async def watch_skill_lists(
        self, previous: Snapshot, *, include_reported_files: bool
    ) -> AsyncIterator[Actor]:
        """Yield an actor each time its list of skills changes, starting from `previous`."""
        take_snapshot = partial(self.take_snapshot, include_reported_files=include_reported_files)
        async for current in watch_snapshots(self._host.workspace, take_snapshot, previous):
            try:
                actors = await asyncio.to_thread(_list_affected_actors, previous, current)
            except (SkillsdError, OSError) as error:  # the next request reports it
                log_debug("model_session.comparison_failed", error=type(error).__name__)
                continue
            previous = current
            for actor in actors:
                yield actor

    async def call_tool(
        self, name: str, arguments: Mapping[str, object], approver: Approver | None
    ) -> str:
        """Call the skill tool `name` as the model, and return the text for the model."""
        if self._defers_loads and name == LOAD_SKILL_TOOL.name:
            LOAD_SKILL_TOOL.validate_arguments(arguments)
            return f"{DEFERRED_LOAD_TEXT} If none follows, read the skill's file instead."
        with self._open_tools(approver) as tools:
            return await tools.call(name, arguments)

    async def invoke_skill(
        self, name: str, arguments: Mapping[str, str], approver: Approver | None
    ) -> str:
        """Invoke the skill `name` as the user, and return its text or its fork's answer."""
        skill = self.take_snapshot().resolve_skill(name, "user")
        argument_text = _format_arguments(skill, arguments)
        with self._open_tools(approver) as tools:
            load = await tools.conversation.load(skill.name, argument_text, by="user")
            return await tools.resolve_load_text(load)

    def open_static_skills(self, manifest_format: ManifestFormat) -> StaticSkills:
        """Return the skills that the model may receive as unrendered files."""
        return StaticSkills(self._host.workspace.start, manifest_format)

    def close(self) -> None:
        """Delete the files that contain long command output."""
        for path in self._output_files:
            with suppress(FileNotFoundError):
                os.unlink(path)

    @contextmanager
    def _open_tools(self, approver: Approver | None) -> Iterator[SkillTools]:
        conversation = Conversation(
            self._host.workspace,
            session_id=self._host.session_id,
            approver=approver,
            files=self._initial_files + self._reported_files,
        )
        try:
            yield SkillTools(conversation, run_fork=partial(_run_or_delegate_fork, conversation))
        finally:
            self._output_files += conversation.output_files
            files = tuple(dict.fromkeys(self._reported_files + conversation.files))
            self._reported_files = files[-_MAX_REPORTED_FILES:]


def list_tool_definitions(
    snapshot: Snapshot, max_listing_bytes: int, support: NativeSupport | None = None
) -> list[ToolDefinition]:
    """Return the enabled skill tools, with the skill listing in the description of `load_skill`.

    Encoded as a JSON string, the listing is limited to about `max_listing_bytes`. It omits the
    skills that a client with `support` lists itself.
    """
    tools = []
    for tool in list_available_tools(Gate(snapshot.settings)):
        if tool is LOAD_SKILL_TOOL and max_listing_bytes:
            listing = replace_surrogates(_build_listing_text(snapshot, max_listing_bytes, support))
            notice = _TRUNCATION_NOTICE if len(listing) > _SHORT_LISTING_LENGTH else ""
            description = f"{tool.description}{notice}\n\n{listing}".rstrip()
            tools.append(tool._replace(description=description))
        else:
            tools.append(tool)
    return tools


def _build_listing_text(snapshot: Snapshot, max_bytes: int, support: NativeSupport | None) -> str:
    try:
        if support:
            skills = list_unlisted_skills(NativeSkills(snapshot, support))
            return _build_bounded_listing(snapshot, max_bytes, skills).text
        if len(snapshot.catalog.skills) > _LARGE_CATALOG_SIZE and not snapshot.files:
            return _build_partial_listing_text(snapshot, max_bytes)
        return _build_bounded_listing(snapshot, max_bytes).text
    except SkillsdError as error:
        return f"The skills cannot be listed. Tell the user: {error.message[:1000]}"


def _build_partial_listing_text(snapshot: Snapshot, max_bytes: int) -> str:
    """Return a listing of the first skills by name, without reading the remaining skills."""
    skills = snapshot.catalog.skills
    sorted_skills = sort_by_ownership(map(skills.__getitem__, sorted(skills)))
    invocable_skills = (
        skill for skill in sorted_skills if snapshot.get_denial(skill, "model") is None
    )
    candidates = list(islice(invocable_skills, _MAX_LISTING_CANDIDATES))
    listing = _build_bounded_listing(snapshot, max_bytes, candidates)
    if len(candidates) < _MAX_LISTING_CANDIDATES:
        return listing.text
    while listing.omitted:  # the template's omitted count would cover only the candidates
        listing = _build_bounded_listing(snapshot, max_bytes, candidates[: len(listing.described)])
    omitted_count = len(skills) - len(listing.described)
    return (
        f"{listing.text}\n\nUp to {omitted_count} more not listed. Search them with search_skills."
    )


def _build_bounded_listing(
    snapshot: Snapshot, max_bytes: int, skills: Sequence[Skill] | None = None
) -> Listing:
    """Return a listing of `skills`, or of all skills, that is at most `max_bytes` as JSON."""
    listing = build_listing(snapshot, skills=skills)
    # The budget counts characters, and some take several bytes in JSON.
    while (size := _count_json_bytes(listing.text)) > max_bytes:
        budget = len(listing.text) * max_bytes // size
        listing = build_listing(snapshot, budget=budget, skills=skills)
    return listing


def _count_json_bytes(text: str) -> int:
    return len(json.dumps(replace_surrogates(text), ensure_ascii=False).encode())


def _list_affected_actors(previous: Snapshot, current: Snapshot) -> list[Actor]:
    """Return the actors whose skill lists may differ between `previous` and `current`."""
    actors: list[Actor] = ["user", "model"]
    if previous.settings is not current.settings:
        return actors
    return [
        actor
        for actor in actors
        if _list_skill_versions(previous, actor) != _list_skill_versions(current, actor)
    ]


def _list_skill_versions(snapshot: Snapshot, actor: Actor) -> list[tuple[str, int]]:
    return [(skill.name, skill.fingerprint) for skill in snapshot.list_invocable_skills(actor)]


def _format_arguments(skill: Skill, arguments: Mapping[str, str]) -> str:
    """Return `arguments` as the text that the user would type after the skill's name."""
    names = skill.metadata.arguments
    if unknown_names := arguments.keys() - {*names, RAW_ARGUMENTS_KEY}:
        known_names = ", ".join(dict.fromkeys([*names, RAW_ARGUMENTS_KEY]))
        message = (
            f"Skill `{skill.name}` has no argument `{min(unknown_names)[:100]}`. "
            f"Valid arguments: {known_names}."
        )
        raise SkillsdError(ErrorCode.INVALID_ARGUMENT, message)
    values = [arguments.get(name, "") for name in names]
    while values and not values[-1]:
        values.pop()
    raw_text = "" if RAW_ARGUMENTS_KEY in names else arguments.get(RAW_ARGUMENTS_KEY, "")
    return " ".join(filter(None, [join_arguments(values), raw_text]))


async def _run_or_delegate_fork(conversation: Conversation, rendered: Rendered) -> str:
    """Run the fork `rendered` on the configured model, and return its answer.

    If no model is configured, return the fork's task, for a subagent of the client.
    """
    has_model = is_model_configured(conversation.get_snapshot().settings.config)
    log_debug("model_session.fork", skill=rendered.name, has_model=has_model)
    if not has_model:
        return prompt_text.format_subagent_task(rendered)
    result = await run_fork(
        conversation.workspace, rendered, files=conversation.files, approver=conversation.approver
    )
    return prompt_text.format_fork_answer(rendered.name, result.text)
