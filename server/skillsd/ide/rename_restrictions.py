"""Rejects a rename after which a restriction on the skill's old name would no longer apply."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from skillsd.catalog.skill import Skill, read_document
from skillsd.catalog.snapshot import Snapshot
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.format.document import normalize_line_endings
from skillsd.ide.references import iter_path_references
from skillsd.ide.rename import FileMove, FileReferences
from skillsd.lint.workspace_context import WorkspaceContext
from skillsd.settings.layers import OVERRIDE_STATES, Settings
from skillsd.settings.override_formats import read_overrides
from skillsd.settings.override_history import get_previous_state, list_switched_files, read_text
from skillsd.settings.permission_rules import PermissionRule, get_skill_pattern, parse_rule
from skillsd.system.files import FileDependencies
from skillsd.system.paths import is_inside


def check_restrictions(
    skill: Skill,
    name: str,
    move: FileMove | None,
    references: Sequence[FileReferences],
    context: WorkspaceContext,
) -> None:
    """Raise `restriction-lost` if a restriction on `skill` would not apply after the rename.

    `references` has the spans that the rename replaces, and `name` is the last segment of the new
    name.
    """
    checker = _RestrictionChecker(skill, name, move, references, context)
    for path, restriction in checker.iter_lost_restrictions():
        raise _make_restriction_error(
            path,
            f"restricts `{skill.name}` with {restriction}, which this rename cannot update. "
            f"Add the same restriction for `{checker.renamed_skill.name}` to that file",
        )


def _make_restriction_error(path: str, detail: str) -> SkillsdError:
    return SkillsdError(
        ErrorCode.RESTRICTION_LOST, f"{path} {detail}, then rename again.", {"path": path}
    )


def _is_weaker_override(state: str, other_state: str) -> bool:
    """Return whether the override `state` is less restrictive than `other_state`."""
    return OVERRIDE_STATES.index(state) < OVERRIDE_STATES.index(other_state)


class _RestrictionChecker:
    """Compares the restrictions on a skill before and after a rename."""

    def __init__(
        self,
        skill: Skill,
        name: str,
        move: FileMove | None,
        references: Sequence[FileReferences],
        context: WorkspaceContext,
    ) -> None:
        self.skill, self.move, self.context = skill, move, context
        self.renamed_skill = skill.copy_with_name(skill.name[: skill.name.rfind(":") + 1] + name)
        self.renamed_skill.cached_metadata = skill.metadata._replace(
            name=skill.metadata.name and name
        )
        if move:
            self.renamed_skill.path = self.renamed_skill.real_path = (
                move.new_path + skill.path[len(move.old_path) :]
            )
        self.name = name
        self.old_names = context.catalog.list_skill_names(skill)
        self.new_names = context.catalog.list_skill_names(self.renamed_skill)
        self.references_by_path = {
            os.path.realpath(file_references.path): file_references
            for file_references in references
        }

    def iter_lost_restrictions(self) -> Iterator[tuple[str, str]]:
        """Yield the file and a description of each restriction that would stop applying."""
        for settings in self._iter_settings():
            yield from self._iter_lost_rules(settings.deny)
            yield from self._iter_lost_rules(settings.ask)
            if not self.skill.location.plugin:
                yield from self._iter_lost_overrides(settings.files)
        for path in self._iter_files_outside_project():
            tools = read_document(path).get_list("disallowed-tools")
            yield from self._iter_lost_rules(
                [rule for text in tools if (rule := parse_rule(text, path))]
            )
        # The effective state also covers sources other than `skillOverrides`.
        snapshot = Snapshot(self.context.catalog, ())
        state, source = snapshot.get_override(self.skill)
        is_relaxed = _is_weaker_override(snapshot.get_override(self.renamed_skill).value, state)
        if is_relaxed and not self._is_key_updated(source):
            yield source, f"the state `{state}`"

    def _iter_settings(self) -> Iterator[Settings]:
        """Yield the project's settings and, for a personal skill, those of each known project."""
        project = self.context.project
        yield self.context.catalog.search_paths.settings
        if not is_inside(self.skill.path, project.root):
            local_files = (path for path in list_switched_files() if path.endswith(".local.json"))
            roots = {os.path.dirname(os.path.dirname(path)) for path in local_files}
            for root in sorted((roots | project.trusted_roots) - {project.root}):
                if os.path.isdir(root):
                    yield Settings(root, FileDependencies())

    def _iter_files_outside_project(self) -> Iterator[str]:
        parent_context = self.context.parent_context or self.context
        for file in (*parent_context.catalog.skills.values(), *parent_context.iter_agent_files()):
            if not is_inside(file.path, parent_context.project.root):
                yield file.path

    def _iter_lost_rules(self, rules: Sequence[PermissionRule]) -> Iterator[tuple[str, str]]:
        for rule in rules:
            if self._is_rule_lost(rule, rules) and not self._is_text_updated(
                rule.source, rule.written
            ):
                yield rule.source, f"`{rule.written}`"

    def _is_rule_lost(self, rule: PermissionRule, rules: Sequence[PermissionRule]) -> bool:
        """Return whether `rule` covers the old name or path, and its file has none for the new."""
        same_file_rules = (other_rule for other_rule in rules if other_rule.source == rule.source)
        if (arguments := _match_skill_rule(rule, self.old_names)) is not None:
            return all(
                _match_skill_rule(other_rule, self.new_names) not in ("", arguments)
                for other_rule in same_file_rules
            )
        span = self.move and next(
            iter_path_references(self.move.old_path, rule.source, rule.written), None
        )
        if not span:
            return False
        updated_text = rule.written[: span[0]] + self.name + rule.written[span[1] :]
        return all(other_rule.written != updated_text for other_rule in same_file_rules)

    def _iter_lost_overrides(self, paths: Sequence[str]) -> Iterator[tuple[str, str]]:
        """Yield each `skillOverrides` entry in the files `paths` that would stop applying.

        This includes an entry that a higher-precedence file overrides, since `enable` would expose
        it. Raise `restriction-lost` if a recorded previous state would be lost, or if the new name
        has a less restrictive entry.
        """
        states_by_path: dict[str, dict[str, str]] = {}
        for path in paths:
            with suppress(OSError, ValueError, RecursionError):
                entries = read_overrides(read_text(path)[0])
                states_by_path[path] = {entry.name: entry.state for entry in entries}
        new_name = self.renamed_skill.name
        for path, states in states_by_path.items():
            for name in self.old_names:
                state = states.get(name, "on")
                if state == "on" or name == new_name:
                    continue
                if not self._is_key_updated(path, name) and new_name not in states:
                    yield path, f"the `skillOverrides` state `{state}`"
                if state == "off" and get_previous_state(path, name) not in (None, "on"):
                    reason = f"disables `{name}`, and its previous state would be lost"
                    raise _make_restriction_error(path, f"{reason}. Run `skillsd enable {name}`")
                for other_path, other_states in states_by_path.items():
                    new_state = other_states.get(new_name, "off")
                    if _is_weaker_override(new_state, state) and new_state != other_states.get(
                        name
                    ):
                        reason = f"sets `{new_name}` to `{new_state}`, and `{name}` is `{state}`"
                        raise _make_restriction_error(other_path, f"{reason}. Remove that entry")

    def _is_key_updated(self, path: str, name: str | None = None) -> bool:
        """Return whether the rename replaces `name`, or any old name, as a quoted string."""
        names = [name] if name else self.old_names
        literals = (quote + key + quote for key in names for quote in "\"'")
        return any(self._is_text_updated(path, literal) for literal in literals)

    def _is_text_updated(self, path: str, literal: str) -> bool:
        """Return whether the rename edits an occurrence of `literal` in the file `path`."""
        file_references = self.references_by_path.get(os.path.realpath(path))
        if file_references is None:
            return False
        matches = re.finditer(
            re.escape(literal),
            normalize_line_endings(file_references.content.removeprefix("\ufeff")),
        )
        return any(
            match.start() <= start < match.end()
            for match in matches
            for start, _ in file_references.spans
        )


def _match_skill_rule(rule: PermissionRule, names: Sequence[str]) -> str | None:
    """Return the argument pattern of a `Skill` rule that covers one of `names`, else None.

    The pattern is empty if the rule covers any arguments.
    """
    pattern = get_skill_pattern(rule) if rule.specifier else "*"
    name_pattern, _, arguments = (pattern or "").partition(" ")
    if rule.applies_to_tool("Skill") and any(
        rule.matches_text(name, name_pattern) for name in names
    ):
        return "" if arguments.strip() == "*" else arguments.strip()
    return None
