"""The skill state of one conversation with a model: touched files, loaded skills and grants."""

import os
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple
from uuid import uuid4

from skillsd.catalog.hidden_files import HiddenSkillFiles
from skillsd.catalog.skill import Skill
from skillsd.catalog.snapshot import Activation, Snapshot
from skillsd.catalog.workspace import StrPath, Workspace
from skillsd.errors import SkillsdError
from skillsd.format.document import Document
from skillsd.permissions.approval import Approver, Decision, Question, require_approval
from skillsd.permissions.gate import Gate
from skillsd.permissions.steps import run_steps_async
from skillsd.render.hooks.events import HookEvent
from skillsd.render.hooks.sources import load_document_hooks
from skillsd.render.pipeline import create_render_steps
from skillsd.render.plan import RenderRequest, split_invocation
from skillsd.render.result import Rendered
from skillsd.runtime import prompt_text
from skillsd.runtime.filtered_snapshot import FilteredSnapshot
from skillsd.runtime.hooks import ConversationHooks
from skillsd.runtime.usage import record_use
from skillsd.settings.permission_rules import PermissionRule
from skillsd.system.paths import to_strings
from skillsd.system.text import estimate_tokens
from skillsd.trigger.listing import Listing, build_listing
from skillsd.trigger.matching import match_skills

#: `trigger` means that a user message matched the skill; `agent`, that an agent file preloads it.
LoadInitiator = Literal["user", "model", "trigger", "agent"]
LoadReason = Literal["typed", "loaded", "fired", "preloaded"]
_REASON_BY_INITIATOR: dict[LoadInitiator, LoadReason] = {
    "user": "typed",
    "model": "loaded",
    "trigger": "fired",
    "agent": "preloaded",
}
_MAX_TRIGGERED_SKILLS = 3
#: For each kind of question, the tool and the parameter that a hook expects.
_TOOL_CALL_BY_QUESTION_KIND = {
    "command": ("Bash", "command"),
    "read": ("Read", "file_path"),
    "write": ("Write", "file_path"),
}


class Load(NamedTuple):
    """One invocation of a skill."""

    rendered: Rendered
    by: LoadInitiator
    why: LoadReason
    #: The text for the model: the full skill, or a short notice if it already has identical text.
    text: str
    repeat: bool = False

    @property
    def name(self) -> str:
        """The name of the loaded skill."""
        return self.rendered.name

    @property
    def tokens(self) -> int:
        """The estimated token count of `text`."""
        return estimate_tokens(self.text)


class Turn(NamedTuple):
    """The content to send to a model for one user message."""

    #: The user's text, or the skill that it invokes.
    message: str
    #: The hooks' context and the triggered skills, to send before `message`. Often empty.
    context: str
    loads: list[Load]
    #: A `context: fork` skill that the user invoked. Run it in a new conversation instead.
    fork: Rendered | None = None


class Conversation:
    """The skill state of one conversation. It never calls a model and stores no message history.

    `approver` asks the user about each action that no rule allows; without it, those are denied.
    `get_exclusion_reason` returns a reason for each skill to exclude, and None for the others.
    """

    def __init__(
        self,
        workspace: Workspace,
        *,
        session_id: str | None = None,
        approver: Approver | None = None,
        files: Iterable[StrPath] = (),
        get_exclusion_reason: Callable[[Skill], str | None] | None = None,
    ) -> None:
        self.workspace, self.approver = workspace, approver
        self.get_exclusion_reason = get_exclusion_reason
        self.session_id = session_id or str(uuid4())
        #: Callbacks that are awaited with every load, including forks and repeats.
        self.observers: list[Callable[[Load], Awaitable[None]]] = []
        #: Each skill's latest invocation, oldest first. Forks are excluded.
        self.loaded_skills: dict[str, Rendered] = {}
        #: `allowed-tools` and `disallowed-tools`, until the user's next message.
        self.grants: list[PermissionRule] = []
        self.removals: list[PermissionRule] = []
        #: The `disallowedTools` of the conversation's agent, which persist across messages.
        self.agent_removals: Sequence[PermissionRule] = ()
        #: If not empty, the reason that each write and non-read-only command requires approval.
        self.confirmation_reason = ""
        #: The effort level in use, for `${CLAUDE_EFFORT}`. Empty for the default.
        self.effort = ""
        self._files = dict.fromkeys(map(workspace.resolve_path, to_strings("files", files)))
        #: Extra paths readable without approval, such as a script's output directory.
        self.readable_paths: list[str] = []
        self._text_in_context: dict[str, str] = {}
        #: Private files that contain long command output, until `close`.
        self.output_files: list[str] = []
        self._filtered_snapshot: FilteredSnapshot | None = None
        self.hooks = ConversationHooks(
            self.session_id, self.get_snapshot, self.gate, self.confirm_question
        )

    @property
    def files(self) -> tuple[str, ...]:
        """The touched files, as absolute paths."""
        return tuple(self._files)

    def get_snapshot(self) -> Snapshot:
        """Return the current snapshot for the touched files, without the excluded skills."""
        snapshot = self.workspace.get_snapshot(self._files)
        if self.get_exclusion_reason is None:
            return snapshot
        if (
            self._filtered_snapshot is None
            or self._filtered_snapshot.unfiltered_snapshot is not snapshot
        ):
            self._filtered_snapshot = FilteredSnapshot(snapshot, self.get_exclusion_reason)
        return self._filtered_snapshot

    def touch(self, *files: StrPath) -> list[Activation]:
        """Record `files` as read or changed, and return the skills newly available to the model."""
        new_files = [
            path
            for path in map(self.workspace.resolve_path, to_strings("files", files))
            if path not in self._files
        ]
        if not new_files:
            return []
        old_snapshot = self.get_snapshot()
        self._files.update(dict.fromkeys(new_files))
        new_snapshot = self.get_snapshot()
        old_skills = old_snapshot.catalog.skills
        activations = {
            skill.name: Activation(skill, reason)
            for file in new_files
            for skill, reason in new_snapshot.list_activations(file)
            if new_snapshot.get_denial(skill, "model") is None
            and (
                skill.name not in old_skills
                or old_snapshot.get_denial(old_skills[skill.name], "model")
            )
        }
        return list(activations.values())

    def prompt(self, task: str = "", *, budget: int | None = None) -> Listing:
        """Return the skill listing for a system prompt, ranked for `task` and within `budget`."""
        return build_listing(self.get_snapshot(), task, budget=budget)

    def gate(self) -> Gate:
        """Return the permission gate for the current state.

        Get a new gate after every load and every user message.
        """
        return self.build_gate(self.workspace.get_snapshot(self._files))

    def build_gate(self, snapshot: Snapshot) -> Gate:
        """Return the result of `gate` for a current `snapshot`, without checking the disk again."""
        readable_paths = [*self.readable_paths, *self.output_files]
        for rendered in self.loaded_skills.values():
            plugin = rendered.skill.location.plugin
            if plugin:
                readable_paths.append(plugin.root)
            if not rendered.skill.is_command:
                readable_paths.append(rendered.directory)
        # Unfiltered, because a fork may read the files of the skill that started it.
        if isinstance(snapshot, FilteredSnapshot):
            snapshot = snapshot.unfiltered_snapshot
        hidden_files = HiddenSkillFiles(
            snapshot, {rendered.skill.real_path for rendered in self.loaded_skills.values()}
        )
        removals = [*self.removals, *self.agent_removals]
        reason = self.confirmation_reason
        return Gate(
            snapshot.settings,
            self.grants,
            removals,
            readable_paths,
            hidden_files,
            confirmation_reason=reason,
        )

    async def permit(self, question: Question) -> None:
        """Authorize the call of a caller-defined tool that `question` describes.

        Run the `PreToolUse` hooks, then return if the call is allowed or the user approves it.
        Raise `SkillsdError` otherwise.
        """
        decision, subject = question.decision, question.subject
        if decision.verdict != "deny":
            tool, parameter = _TOOL_CALL_BY_QUESTION_KIND.get(
                question.kind, (re.split(r"[\s(]", subject)[0], "input")
            )
            decision = await self.apply_guards(self.gate(), decision, tool, {parameter: subject})
        await self.confirm_question(question._replace(decision=decision))

    async def apply_guards(
        self, gate: Gate, decision: Decision, tool: str, arguments: Mapping[str, object]
    ) -> Decision:
        """Return `decision` restricted by the parameter rules of `gate` and by hooks.

        Raise `SkillsdError` if a hook blocks the call.
        """
        decision = gate.restrict_by_parameters(decision, tool, arguments)
        if decision.verdict == "deny":
            return decision
        result = await self.hooks.run_pre_tool_hooks(tool, arguments)
        result.raise_if_denied()
        return result.reject_rewrite().restrict_decision(decision)

    async def confirm_question(self, question: Question) -> None:
        """Return if `question` is allowed or the user approves it, and raise otherwise."""
        steps = require_approval(question, lambda: self.get_snapshot().settings)
        await run_steps_async(steps, self.approver)

    def clear_grants(self) -> None:
        """Clear the grants and removals of loaded skills. `user_message` calls this method."""
        self.grants, self.removals = [], []

    async def user_message(self, text: str) -> Turn:
        """Process the user's message `text` and return the content to send to the model.

        Clear the previous turn's grants, then invoke `/name args` or load the triggered skills.
        """
        self.clear_grants()
        event = HookEvent("UserPromptSubmit", (), {"prompt": text})
        self.hooks.stop_reason = ""
        result = await self.hooks.run_event(event)
        result.raise_if_denied()
        decision = result.restrict_decision(Decision("allow", "no hook blocks the message"))
        await self.confirm_question(
            Question("tool", "the model, for this message", "The user", decision)
        )
        turn = await self._build_turn(text)
        return turn._replace(context="\n\n".join(filter(None, [*result.context, turn.context])))

    async def _build_turn(self, text: str) -> Turn:
        if invocation := _parse_invocation(self.get_snapshot(), text):
            load = await self.load(*invocation, by="user")
            if load.rendered.context == "fork":
                return Turn(
                    prompt_text.format_subagent_task(load.rendered), "", [load], load.rendered
                )
            return Turn(load.text, "", [load])
        loads, suggestions = [], []
        for match in match_skills(self.get_snapshot(), text, limit=_MAX_TRIGGERED_SKILLS):
            if not match.fires:
                continue
            if triggered_load := await self._load_triggered_skill(match.name):
                loads.append(triggered_load)
            else:
                suggestions.append(match)
        return Turn(
            text,
            prompt_text.format_triggered_skills([load.text for load in loads], suggestions),
            loads,
        )

    async def _load_triggered_skill(self, name: str) -> Load | None:
        """Load the triggered skill `name`, or return None if it requires an explicit load.

        That applies to a fork, and to a skill that needs arguments or approval, or fails to render.
        """
        with suppress(SkillsdError):
            document = self.get_snapshot().resolve_skill(name, "model").load_document()
            if not document.metadata.fork and not _has_argument_in_commands(document):
                return await self.load(name, by="trigger")
        return None

    async def load(
        self,
        name: str,
        arguments: str = "",
        *,
        by: LoadInitiator = "model",
        is_guarded: bool = False,
    ) -> Load:
        """Render the skill `name` with `arguments`, run its commands and return the load.

        Only `by="user"` acts as the user. A fork is returned rendered, and adds no text, grant or
        removal to this conversation. `is_guarded` means that the caller has already run the
        `PreToolUse` hooks for this load.
        """
        snapshot = self.get_snapshot()
        actor: Literal["user", "model"] = "user" if by == "user" else "model"
        grants = () if snapshot.resolve_skill(name, actor).metadata.fork else self.grants
        hooks = await self.hooks.resolve_registered_hooks()
        removals = [*self.removals, *self.agent_removals]
        request = RenderRequest(
            name,
            arguments,
            actor,
            self.session_id,
            grants,
            removals,
            hooks,
            is_guarded,
            self.effort,
        )
        steps = create_render_steps(snapshot, request, self.get_snapshot)
        rendered = await run_steps_async(steps, None if by == "trigger" else self.approver)
        self.output_files += rendered.output_files
        text = rendered.message
        is_repeat = self._text_in_context.get(rendered.name) == text
        previous_state = (
            dict(self.loaded_skills),
            dict(self._text_in_context),
            self.grants,
            self.removals,
        )
        if rendered.context == "inline":
            self.adopt(rendered)
        model_text = prompt_text.format_repeat_notice(rendered.name) if is_repeat else text
        load = Load(rendered, by, _REASON_BY_INITIATOR[by], model_text, is_repeat)
        try:
            for observer in self.observers:
                await observer(load)
        except BaseException:
            # Roll back: the model never gets the text, and grants must not apply without hooks.
            self.loaded_skills, self._text_in_context, self.grants, self.removals = previous_state
            raise
        record_use(snapshot.project.root, rendered, actor, load.why)
        return load

    def adopt(self, rendered: Rendered) -> None:
        """Add the text, hooks, grants and removals of the already rendered skill `rendered`.

        A fork's conversation does this with the skill that started it.
        """
        self._register_hooks(rendered)
        self.loaded_skills.pop(rendered.name, None)
        self.loaded_skills[rendered.name] = rendered
        self._text_in_context[rendered.name] = rendered.message
        self.output_files += rendered.output_files
        self.grants = list(dict.fromkeys([*self.grants, *rendered.grants]))
        self.removals = list(dict.fromkeys([*self.removals, *rendered.removals]))

    def _register_hooks(self, rendered: Rendered) -> None:
        skill, plugin = rendered.skill, rendered.skill.location.plugin
        hooks = load_document_hooks(
            self.get_snapshot().settings,
            rendered.document,
            owner=f"/{rendered.name}",
            path=skill.real_path,
            variables=rendered.variables,
            scope=skill.scope,
            trusted=skill.trusted,
            plugin_id=plugin.id if plugin else "",
            in_fork=bool(self.hooks.subagent_fields),
        )
        self.hooks.register_hooks(hooks, is_model_authored=skill.scope == "agent")

    def after_compaction(self, task: str = "", *, listing: bool = True) -> str:
        """Return the message to add after the history has been summarized. It runs no command.

        The message contains the loaded skills, marked as history, and the listing for `task`. Pass
        `listing=False` if the listing is in the system prompt. The next load of each skill returns
        its full text again.
        """
        self._text_in_context.clear()
        history = prompt_text.format_reattached_skills(list(reversed(self.loaded_skills.values())))
        return "\n\n".join(filter(None, [history, self.prompt(task).text if listing else ""]))

    def close(self) -> None:
        """Delete the private files that contain long command output."""
        while self.output_files:
            with suppress(FileNotFoundError):
                os.unlink(self.output_files.pop())


def _has_argument_in_commands(document: Document) -> bool:
    """Return whether a command in `document` contains an argument placeholder."""
    parts = (part for command in document.body.commands for part in command.parts)
    return any(not isinstance(part, str) and part.kind != "variable" for part in parts)


def _parse_invocation(snapshot: Snapshot, text: str) -> tuple[str, str] | None:
    """Return `(name, arguments)` if `text` is a `/name args` invocation, otherwise None.

    Plain text may also start with a slash, as in `/etc/hosts`.
    """
    stripped_text = text.lstrip()
    if not stripped_text.startswith("/") or not stripped_text[1:2].strip():
        return None
    name, arguments = split_invocation(snapshot, stripped_text)
    is_path = "/" in name or os.path.lexists(f"/{name}")
    return None if is_path and snapshot.catalog.find_skill(name) is None else (name, arguments)
