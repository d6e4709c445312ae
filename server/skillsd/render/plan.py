"""Plans an invocation: its commands, attachments and decisions, without side effects."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from skillsd.catalog.hidden_files import HiddenSkillFiles
from skillsd.catalog.skill import Actor, Skill
from skillsd.catalog.skill_files import list_bundled_files
from skillsd.catalog.snapshot import Snapshot
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.format.body import Command, Placeholder
from skillsd.format.document import Document
from skillsd.format.findings import COMMAND_LIMIT
from skillsd.lessons.model import format_skill_lessons
from skillsd.permissions.approval import UNTRUSTED_DECISION, Decision
from skillsd.permissions.gate import Gate
from skillsd.render.attachments import list_mentioned_paths
from skillsd.render.result import Attachment, CommandReport, Rendered
from skillsd.render.substitution import (
    PlaceholderValues,
    build_invocation_variables,
    map_variable_references,
)
from skillsd.settings.permission_rules import PermissionRule, parse_rule
from skillsd.system.paths import is_inside
from skillsd.system.windows_paths import join_untrusted_path
lazy from skillsd.format.hooks import parse_document_hooks
lazy from skillsd.permissions.file_access import find_file_access
lazy from skillsd.permissions.hidden_file_reads import find_hidden_file_read
lazy from skillsd.permissions.shell.parser import Script
lazy from skillsd.render import unreviewed_files
lazy from skillsd.render.commands import PlannedCommand, Shell
lazy from skillsd.render.hooks.sources import Hook, find_disabling_policy
lazy from skillsd.render.shell_binding import bind_placeholders
lazy from skillsd.settings.restriction_rules import parse_restrictions

DISABLED_BY_POLICY_TEXT = "[shell command execution disabled by policy]"
TEXT_LIMIT = 16 << 20
_HIDDEN_FILE_ARGUMENT_DECISION = Decision(
    "ask", "the model named a file of a skill that it may not use"
)
_MAX_NAME_WORD_COUNT = 6

# An alias is evaluated lazily, which keeps `Hook` from being imported with `RenderRequest`.
type HookList = Sequence[Hook]


class RenderRequest(NamedTuple):
    """One invocation of a skill. The front end sets `actor`; a model must never choose it."""

    name: str
    arguments: str
    actor: Actor
    session_id: str = ""
    #: Rules that other loaded skills have granted or removed.
    grants: Sequence[PermissionRule] = ()
    removals: Sequence[PermissionRule] = ()
    #: The hooks of loaded skills. Those of settings files and plugins apply as well.
    hooks: HookList = ()
    #: Whether the caller has already run the guards on this invocation.
    is_guarded: bool = False
    #: The conversation's effort level, which the skill's `effort` overrides.
    effort: str = ""
    #: If not empty, the reason that each command that is not read-only requires approval.
    confirmation_reason: str = ""
    #: Whether this is another client's hook, which can ask nobody and has no sandbox. The skill
    #: then loads without its unapproved commands, and an untrusted project permits none.
    is_unattended: bool = False
    #: Returns whether a model may have written a file, which is then not run.
    is_unreviewed: Callable[[str], bool] | None = None


def split_invocation(snapshot: Snapshot, invocation: str) -> tuple[str, str]:
    """Split `invocation`, `/name args`, into the skill name and the arguments.

    A directory name may contain spaces, so the longest prefix that names a skill is used.
    """
    text = invocation.lstrip().removeprefix("/")
    end_offsets = [match.end() for match in re.finditer(r"\S+", text[:1024])][:_MAX_NAME_WORD_COUNT]
    if not end_offsets:
        message = (
            f"`invocation` must have the form `/name arguments`; got {invocation[:40]!r}, "
            "which has no skill name."
        )
        raise SkillsdError(ErrorCode.UNKNOWN_SKILL, message)
    end_offset = next(
        (
            end_offset
            for end_offset in reversed(end_offsets)
            if text[:end_offset] in snapshot.catalog.skills
        ),
        end_offsets[0],
    )
    return text[:end_offset], text[end_offset:]


def _parse_skill_rules(
    document: Document, path: str, start_directory: str, variables: dict[str, str]
) -> tuple[list[PermissionRule], list[PermissionRule]]:
    """Return the `allowed-tools` rules and the `disallowed-tools` rules of `document`."""
    references = map_variable_references(variables)
    parsed_grants = (
        parse_rule(text, path, start_directory, references)
        for text in document.get_list("allowed-tools")
    )
    misspelled_entry = document.find_misspelt_entry("disallowed-tools")
    texts = document.get_list(misspelled_entry.key if misspelled_entry else "disallowed-tools")
    removals = parse_restrictions(texts, path, start_directory, references) if texts else []
    return [rule for rule in parsed_grants if rule], removals


class RenderPlan:
    """The grants, commands, attachments and permission decisions of one invocation."""

    def __init__(
        self, snapshot: Snapshot, skill: Skill, document: Document, request: RenderRequest
    ) -> None:
        self.snapshot, self.skill, self.document, self.request = snapshot, skill, document, request
        settings, start_directory = snapshot.settings, snapshot.project.start
        effort = document.get_text("effort") or request.effort
        variables = build_invocation_variables(snapshot, skill, request.session_id, effort)
        self.values = PlaceholderValues(request.arguments, variables)
        self.notes = list(self._iter_variant_notes())
        declared_grants, self.removals = _parse_skill_rules(
            document, skill.path, start_directory, variables
        )
        self.grants = declared_grants if declared_grants and self._can_grant_tools() else []
        readable_paths = [skill.location.plugin.root] if skill.location.plugin else []
        readable_paths += [] if skill.is_command else [skill.directory]
        self.gate = Gate(
            settings,
            [*request.grants, *self.grants],
            request.removals,
            readable_paths,
            confirmation_reason=request.confirmation_reason,
        )
        # The author may name hidden files; arguments that the model supplies may not.
        has_model_arguments = request.actor == "model" and self.values.arguments
        self._hidden_files = HiddenSkillFiles(snapshot) if has_model_arguments else None
        is_exempt = skill.scope in ("enterprise", "bundled")
        self.is_shell_disabled = (
            settings.is_switch_on("disableSkillShellExecution") and not is_exempt
        )
        self.commands = self._plan_commands() if document.body.commands else []
        paths = list_mentioned_paths(document.body, self.values, start_directory, self.notes)
        self.attachments = [(path, self._decide_attachment(path)) for path in paths]
        self.invocation_decision = Decision("allow", "the user invoked the skill")
        if request.actor == "model":
            names = snapshot.catalog.list_skill_names(skill)
            self.invocation_decision = self.gate.decide_skill_load(names, self.values.raw_arguments)

    def _can_grant_tools(self) -> bool:
        """Return whether the skill's `allowed-tools` take effect."""
        skill, settings = self.skill, self.snapshot.settings
        if settings.is_switch_on("allowManagedPermissionRulesOnly") and skill.scope != "enterprise":
            return False
        if not skill.trusted or not self.document.get_entry("hooks"):
            return skill.trusted
        # Its author granted the tools on the condition that its guards run.
        plugin_id = skill.location.plugin.id if skill.location.plugin else ""
        has_guard = any(hook.is_guard for hook in parse_document_hooks(self.document))
        return not (has_guard and find_disabling_policy(settings, skill.scope, plugin_id))

    def create_shell(self) -> Shell:
        """Return the shell for the commands. For a model, git's output omits hidden skills."""
        hidden_files = HiddenSkillFiles(self.snapshot) if self.request.actor == "model" else None
        gate = Gate(
            self.snapshot.settings, self.gate.allow_rules, self.request.removals, (), hidden_files
        )
        return Shell(gate, self.snapshot.catalog.search_paths)

    def _iter_variant_notes(self) -> Iterator[str]:
        for variant in self.snapshot.catalog.qualified_variants.get(self.skill.name, ()):
            if self.snapshot.get_denial(variant, "model") is None:
                package = variant.name.rpartition(":")[0]
                yield f"For files under {package}/, also use the skill `{variant.name}`."

    def _plan_commands(self) -> list[PlannedCommand]:
        commands = self.document.body.commands
        if len(commands) > COMMAND_LIMIT:
            line = self.document.get_position(commands[COMMAND_LIMIT].span[0]).line + 1
            message = (
                f"Skill `{self.skill.name}` exceeds the limit of {COMMAND_LIMIT} commands; "
                f"got {len(commands)}. Move the commands to a script."
            )
            raise self._create_error(ErrorCode.LIMIT_EXCEEDED, line, message)
        return (
            [] if self.is_shell_disabled else [self._plan_command(command) for command in commands]
        )

    def _plan_command(self, command: Command) -> PlannedCommand:
        line = self.document.get_position(command.span[0]).line + 1
        try:
            bound_command = bind_placeholders(command, self.values)
        except SkillsdError as error:
            raise self._create_error(error.code, line, error.message) from None
        has_model_option = self.request.actor == "model" and bound_command.has_option_argument
        confirmation_reason = (
            "the model supplied an argument that starts with `-`" if has_model_option else None
        )
        if self._hidden_files and bound_command.display_text != command.source:
            confirmation_reason = (
                self._find_hidden_file_reason(bound_command.script, self._hidden_files)
                or confirmation_reason
            )
        decision = self.gate.command(
            bound_command.script, bound_command.display_text, confirmation_reason
        )
        is_trusted = self.skill.trusted and (
            self.snapshot.project.trusted or not self.request.is_unattended
        )
        if self.document.get_text("shell").lower() == "powershell":
            decision = Decision("deny", "`shell` is `powershell`, and skillsd runs only bash")
        elif not is_trusted and decision.verdict != "deny":
            decision = UNTRUSTED_DECISION
        elif decision.verdict == "allow" and (
            reason := self.find_unreviewed_reason(self._iter_executed_files(bound_command.script))
        ):
            decision = Decision("ask", reason)
        return PlannedCommand(line, bound_command, decision)

    def _iter_executed_files(self, script: Script) -> Iterator[str]:
        """Yield the files that `script` runs, unless the user has asked for it."""
        if self.request.actor == "model":
            yield from unreviewed_files.list_executed_files(script, self.snapshot.project.start)

    def find_unreviewed_reason(self, paths: Iterable[str]) -> str | None:
        """Return why a process that runs the files `paths` must not start, or None if it may."""
        if self.request.is_unreviewed is None:
            return None
        paths = [*unreviewed_files.list_environment_files(self.snapshot.settings), *paths]
        return unreviewed_files.find_unreviewed_reason(paths, self.request.is_unreviewed)

    def _create_error(self, code: str, line: int, reason: str) -> SkillsdError:
        """Return an error at `line` of the skill's file, with its parts in `details`."""
        details = {"path": self.skill.path, "line": line, "reason": reason}
        return SkillsdError(code, f"{self.skill.path}:{line}: {reason}", details)

    def _decide_attachment(self, path: str) -> Decision:
        root = self.skill.location.untrusted_root
        if root and not is_inside(os.path.realpath(path), root):
            return Decision("deny", "the path is outside this untrusted project")
        decision = self.gate.read(path, ask_if_ignored=True)
        if decision.verdict == "allow" and self._hidden_files and path in self._hidden_files:
            return _HIDDEN_FILE_ARGUMENT_DECISION
        return decision

    def _find_hidden_file_reason(
        self, script: Script, hidden_files: HiddenSkillFiles
    ) -> str | None:
        """Return a confirmation reason if `script` or an argument may expose `hidden_files`."""
        start_directory = self.snapshot.project.start
        # A script may receive an argument through a variable, which the gate does not track.
        paths = (
            join_untrusted_path(start_directory, argument)
            for argument in set(self.values.arguments)
        )
        is_hidden_file_named = any(os.path.exists(path) and path in hidden_files for path in paths)
        may_read_hidden_file = is_hidden_file_named or find_hidden_file_read(
            find_file_access(script, start_directory), hidden_files
        )
        return _HIDDEN_FILE_ARGUMENT_DECISION.reason if may_read_hidden_file else None

    def format_unexecuted_commands(self) -> list[str]:
        """Return each command with its values substituted, in skill command syntax."""
        display_texts = [command.bound_command.display_text for command in self.commands]
        return [
            f"```!\n{text}\n```" if re.search("[`\n]", text) else f"!`{text}`"
            for text in display_texts
        ]

    def build_result(
        self, outputs: Sequence[str], attachments: list[Attachment], output_files: list[str]
    ) -> Rendered:
        """Return the `Rendered` skill, with `outputs` substituted for its commands in order."""
        document, skill = self.document, self.skill
        fork = document.metadata.fork
        return Rendered(
            name=skill.name,
            text=self._render_text(outputs),
            directory=skill.directory,
            context="fork" if fork else "inline",
            agent=(document.get_text("agent") or "general-purpose") if fork else None,
            files=list_bundled_files(skill),
            attachments=attachments,
            commands=[
                CommandReport(line, bound_command.display_text, decision.verdict, decision.reason)
                for line, bound_command, decision in self.commands
            ],
            notes=self.notes,
            grants=self.grants,
            removals=self.removals,
            output_files=output_files,
            variables=self.values.variables,
            skill=skill,
            document=document,
        )

    def _render_text(self, outputs: Sequence[str]) -> str:
        body, remaining_outputs = self.document.body, iter(outputs)
        segments = [
            next(remaining_outputs, DISABLED_BY_POLICY_TEXT)
            if isinstance(part, Command)
            else self.values.render_part(part)
            for part in body.parts
        ]
        character_count = sum(map(len, segments))
        if character_count > TEXT_LIMIT:
            message = (
                f"The rendered text of `{self.skill.name}` exceeds the limit of 16 MiB; "
                f"got {character_count:,} characters. Shorten the arguments."
            )
            raise SkillsdError(ErrorCode.LIMIT_EXCEEDED, message)
        text_placeholders = [part for part in body.parts if isinstance(part, Placeholder)]
        if not self.values.are_arguments_consumed(
            text_placeholders if self.is_shell_disabled else body.placeholders
        ):
            segments.append(f"\n\nARGUMENTS: {self.values.raw_arguments}")
        if lessons := format_skill_lessons(self.snapshot, self.skill, self.notes):
            return "".join(segments).rstrip("\n") + "\n" + lessons
        return "".join(segments)
