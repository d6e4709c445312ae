"""The base class of the permission gate: rule lookup, and decisions on path reads and writes."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Protocol, Self
lazy from copy import copy

from skillsd.permissions import path_rules
from skillsd.permissions.approval import Decision
from skillsd.settings.layers import Settings, resolve_directory
from skillsd.settings.permission_rules import PermissionRule
from skillsd.system.paths import fold_path, is_inside, make_relative_posix_path
from skillsd.system.windows_paths import IS_WINDOWS, join_untrusted_path, normalize_path
lazy from skillsd.credentials import (
    has_credential_name,
    is_credential_file,
    may_contain_credentials,
)
lazy from skillsd.settings.sandbox_policy import list_sandbox_read_rules
lazy from skillsd.system.globs import GitIgnore

HIDDEN_FILE_DECISION = Decision("deny", "the path belongs to a skill that the model may not use")
_INVALID_SETTINGS_DECISION = Decision(
    "ask", "a settings file is unreadable or invalid; run `skillsd doctor` for its path"
)
_STORED_APPROVAL_DECISION = Decision("allow", "the user approved the request permanently")
_EDITING_TOOLS = ("Edit", "Write", "MultiEdit", "NotebookEdit")
BLOCK_READS_SETTING = "permissions.blockReadsOutsideWorkingDirectories"
_BLOCK_WRITES_SETTING = "permissions.blockWritesOutsideWorkingDirectories"
_PLAN_MODE_DECISION = Decision(
    "ask", "`permissions.defaultMode` is `plan`, which allows only reading"
)
_CREDENTIALS_DECISION = Decision("ask", "the file may contain credentials", requires_user=True)


class HiddenFiles(Protocol):
    """The interface of the catalog's `HiddenSkillFiles`."""

    def __contains__(self, path: str) -> bool: ...
    def iter_hidden_paths(self, root_directory: str) -> Iterator[str | None]: ...


class PathGate:
    """Decides on path reads and writes. `Gate` adds decisions on commands and tools.

    `grants` and `removals` come from loaded skills; `readable_paths` are those skills' directories.
    A gate for a model's tool calls also has `hidden_files`. With `confirmation_reason`, each write
    and each command that is not read-only requires approval. `variable_references` is used by
    `format_path`.
    """

    def __init__(
        self,
        settings: Settings,
        grants: Sequence[PermissionRule] = (),
        removals: Sequence[PermissionRule] = (),
        readable_paths: Sequence[str] = (),
        hidden_files: HiddenFiles | None = None,
        *,
        confirmation_reason: str | None = None,
        variable_references: Mapping[str, str] | None = None,
    ) -> None:
        self.settings, self.project, self.hidden_files = settings, settings.project, hidden_files
        self.allow_rules = [*settings.allow, *grants]
        self.deny_rules = [*settings.deny, *removals]
        self.removals = list(removals)
        #: Whether credentials, plan mode and the sandbox setting override an allow rule.
        self.enforces_safeguards = True
        #: If set, the decision on every write and on every command that is not read-only.
        self.change_restriction = (
            _PLAN_MODE_DECISION if "plan" in settings.permission_modes else None
        )
        if confirmation_reason:
            self.change_restriction = Decision("ask", confirmation_reason)
        self._variable_references = variable_references or {}
        self._readable_paths = readable_paths
        self._roots = (self.project.root, *settings.additional_directories, *readable_paths)

    def derive_gate(
        self,
        *,
        allow: Sequence[PermissionRule] | None = None,
        ignore_stored_approvals: bool = False,
        ignore_safeguards: bool = False,
        ignore_hidden_files: bool = False,
    ) -> Self:
        """Return a copy with the same deny and ask rules. `allow` replaces every allow rule."""
        gate = copy(self)
        if allow is not None:
            gate.allow_rules = list(allow)
        if ignore_stored_approvals:
            gate.project = self.project._replace(approved_commands=frozenset())
        if ignore_safeguards:
            gate.enforces_safeguards = False
        if ignore_hidden_files:
            gate.hidden_files = None
        return gate

    def format_path(self, path: str) -> str:
        """Return `path` for display, with each value of `variable_references` as its reference."""
        references = self._variable_references
        for reference in sorted(references, key=lambda key: -len(references[key])):
            path = path.replace(references[reference], reference)
        return path

    def find_restriction(
        self, tools: Iterable[str], predicate: Callable[[PermissionRule], bool]
    ) -> Decision | None:
        """Return the decision of the first rule for one of `tools` that satisfies `predicate`.

        Deny rules are searched first, then ask rules.
        """
        for rules, is_deny_list in ((self.deny_rules, True), (self.settings.ask, False)):
            for rule in rules:
                if any(map(rule.applies_to_tool, tools)) and predicate(rule):
                    if is_deny_list:
                        return Decision("deny", f"access is denied by {rule}")
                    return Decision("ask", f"{rule} requires approval")
        return None

    def find_grant(
        self, tools: Iterable[str], predicate: Callable[[PermissionRule], bool]
    ) -> Decision | None:
        """Return the decision of the first allow rule for `tools` that satisfies `predicate`."""
        # A wildcard in a tool's name allows nothing, except within one MCP server.
        eligible_rules = (
            candidate
            for candidate in self.allow_rules
            if "*" not in re.sub(r"^mcp__\w+__.*", "", candidate.tool)
        )
        rule = next(
            (
                candidate
                for candidate in eligible_rules
                if any(map(candidate.applies_to_tool, tools)) and predicate(candidate)
            ),
            None,
        )
        return rule and Decision("allow", f"access is allowed by {rule}")

    def finalize_decision(self, decision: Decision, key: str) -> Decision:
        """Return `decision` adjusted for unreadable settings and a stored approval of `key`.

        Call it only for an operation that no deny or ask rule covers.
        """
        if self.settings.problems:
            return _INVALID_SETTINGS_DECISION
        if decision.verdict != "ask" or self.settings.is_switch_on(
            "allowManagedPermissionRulesOnly"
        ):
            return decision
        return (
            _STORED_APPROVAL_DECISION
            if key in self.project.approved_commands
            else decision._replace(key=key)
        )

    def find_output_exclusion(self, path: str) -> str | None:
        """Return why git must not print the file `path`, which need not exist any longer."""
        if self.hidden_files and path in self.hidden_files:
            return HIDDEN_FILE_DECISION.reason
        if restriction := self.find_pattern_restriction(path):
            return restriction.reason
        if self.is_guarded_credential(path, includes_history=True):
            return f"`{os.path.basename(path)}` may contain credentials"
        return None

    @cached_property
    def _sandbox_read_rules(self) -> list[PermissionRule]:
        is_enabled = self.settings.is_switch_on("sandbox.enabled")
        return list_sandbox_read_rules(self.settings) if is_enabled else []

    @property
    def restricts_paths(self) -> bool:
        """Whether `find_pattern_restriction` can return a decision."""
        rules = (*self.deny_rules, *self.settings.ask, *self._sandbox_read_rules)
        return any(rule.specifier and rule.applies_to_tool("Read") for rule in rules)

    def find_pattern_restriction(self, path: str) -> Decision | None:
        """Return the decision of a rule with a path pattern on reading `path`."""
        if not self.restricts_paths:
            return None
        path_variants = self._get_path_variants(path)

        def matches_path(rule: PermissionRule) -> bool:
            return rule.specifier is not None and self._is_restricted_by_rule(rule, path_variants)

        if restriction := self.find_restriction(["Read"], matches_path):
            return restriction
        rule = next(filter(matches_path, self._sandbox_read_rules), None)
        return rule and Decision("ask", f"{rule} restricts reading the path")

    def is_guarded_credential(
        self, path: str, *, includes_history: bool = False, follow_links: bool = True
    ) -> bool:
        """Return whether `path` may contain credentials that the user has not approved for reading.

        A general grant is not sufficient; an allow rule must name a credential file. With
        `includes_history` a credential name suffices, since earlier revisions are not inspected.
        """

        def contains_credentials(path: str) -> bool:
            return (includes_history and has_credential_name(path)) or is_credential_file(path)

        if not any(
            map(contains_credentials, self._get_path_variants(path) if follow_links else [path])
        ):
            return False
        path_variants = self._get_path_variants(path)

        def matches_credential(rule: PermissionRule) -> bool:
            patterns = (
                (rule.specifier or "").replace("*", replacement) for replacement in ("", "x")
            )
            return any(map(may_contain_credentials, patterns)) and self._is_allowed_by_rule(
                rule, path_variants
            )

        has_stored_approval = (
            self.finalize_decision(_CREDENTIALS_DECISION, f"Read({path_variants[1]})").verdict
            == "allow"
        )
        return not has_stored_approval and self.find_grant(["Read"], matches_credential) is None

    def find_path_restriction(self, path: str, tools: Sequence[str] = ("Read",)) -> Decision | None:
        """Return the decision of a deny or ask rule for `tools` on `path` or its link target."""
        if (
            self.hidden_files
            and "Read" in tools
            and self._make_absolute_path(path) in self.hidden_files
        ):
            return HIDDEN_FILE_DECISION
        if not (self.deny_rules or self.settings.ask):
            return None
        path_variants = self._get_path_variants(path)
        return self.find_restriction(
            tools, lambda rule: self._is_restricted_by_rule(rule, path_variants)
        )

    def find_search_restriction(self, tool: str, path: str) -> Decision | None:
        """Return the decision of a rule such as `Grep(docs/**)` on `path`."""
        return self.find_restriction(
            [tool],
            lambda rule: (
                bool(rule.specifier)
                and self._is_restricted_by_rule(rule, self._get_path_variants(path))
            ),
        )

    def _is_restricted_by_rule(self, rule: PermissionRule, path_variants: tuple[str, str]) -> bool:
        paths = dict.fromkeys(path_variants)
        return any(
            path_rules.matches_path(rule, path, self.project, is_restriction=True) for path in paths
        )

    def _is_allowed_by_rule(self, rule: PermissionRule, path_variants: tuple[str, str]) -> bool:
        """Return whether `rule` matches both the normalized and the real path."""
        return rule.specifier is not None and all(
            path_rules.matches_path(rule, path, self.project, is_restriction=False)
            for path in path_variants
        )

    def is_in_working_directory(self, path: str, *, for_writing: bool = False) -> bool:
        """Return whether `path` is exempt from the settings that block outside reads and writes."""
        additional_directories = self.settings.get_items("permissions.additionalDirectories")
        start_directory = self.project.start
        roots = [start_directory, *(() if for_writing else self._readable_paths)]
        roots += (
            resolve_directory(start_directory, directory)
            for layer, directory in additional_directories
            if layer.tier in ("user", "managed")
        )
        real_path = self._get_path_variants(path)[1]
        return any(is_inside(real_path, os.path.realpath(root)) for root in roots)

    def _find_outside_block(self, path: str, key: str) -> Decision | None:
        """Return a denial if the setting `key` is on and blocks `path`."""
        if not self.settings.is_switch_on(key):
            return None
        if self.is_in_working_directory(path, for_writing=key == _BLOCK_WRITES_SETTING):
            return None
        switch = self.settings.describe_switch(key)
        return Decision("deny", f"{switch} blocks paths outside the working directories")

    def is_readable_path(self, path: str) -> bool:
        """Return whether `path` resolves into the project, a loaded skill or an added directory."""
        return self._is_inside_roots(os.path.realpath(self._make_absolute_path(path)))

    def _is_inside_roots(self, real_path: str) -> bool:
        # If `real_path` is inside an unresolved root, that root is already a real path.
        return any(is_inside(real_path, root) for root in self._roots) or any(
            is_inside(real_path, os.path.realpath(root)) for root in self._roots
        )

    def is_untrusted_link(self, path: str) -> bool:
        """Return whether `path` is in an untrusted project and links outside the readable roots."""
        is_in_project = is_inside(
            os.path.normpath(self._make_absolute_path(path)), self.project.root
        )
        return is_in_project and not self.project.trusted and not self.is_readable_path(path)

    def read(self, path: str, *, ask_if_ignored: bool = False) -> Decision:
        """Return the decision on reading `path`.

        With `ask_if_ignored`, a git-ignored file requires approval unless a rule allows its path.
        """
        if restriction := self._find_outside_block(
            path, BLOCK_READS_SETTING
        ) or self.find_path_restriction(path):
            return restriction
        path_variants = self._get_path_variants(path)
        decision = self._find_path_grant(path_variants, "Read")
        if self.enforces_safeguards and self.is_guarded_credential(path):
            decision = _CREDENTIALS_DECISION
        if decision is None and ask_if_ignored and self.is_git_ignored(path):
            decision = Decision("ask", "git ignores the path, so it may contain secrets")
        if decision is None and self.is_untrusted_link(path):
            decision = Decision("ask", "the path links outside this untrusted project")
        if decision is None and not self._is_inside_roots(path_variants[1]):
            tool_grant = self.find_grant(["Read"], lambda rule: rule.specifier is None)
            decision = tool_grant or Decision("ask", "the path is outside the project")
        decision = decision or Decision("allow", "the path is inside the project")
        return self.finalize_decision(decision, f"Read({path_variants[1]})")

    def write(self, path: str, tool: str = "Edit") -> Decision:
        """Return the decision on writing to `path` with the editing tool `tool`."""
        block_decision = self._find_outside_block(path, _BLOCK_WRITES_SETTING)
        if restriction := block_decision or self.find_write_restriction(path, tool):
            return restriction
        if self.enforces_safeguards and self.change_restriction:
            return self.change_restriction
        path_variants = self._get_path_variants(path)
        # An `Edit` or `Write` rule without a specifier applies only inside the readable roots.
        grant = self._find_path_grant(path_variants, "Edit") or self.find_grant(
            ["Edit", tool],
            lambda rule: rule.specifier is None and self._is_inside_roots(path_variants[1]),
        )
        key = f"Edit({path_variants[1]})"
        return self.finalize_decision(
            grant or Decision("ask", "no rule allows writing to the path"), key
        )

    def find_write_restriction(self, path: str, tool: str = "Edit") -> Decision | None:
        """Return the deny or ask decision on `tool` writing to `path`, or None if unrestricted."""
        path_variants = self._get_path_variants(path)

        def covers_write(rule: PermissionRule) -> bool:
            # A rule with a path applies to every editing tool; one without, only to the tool it
            # names.
            is_applicable = (
                rule.specifier
                or tool == "Bash"
                or rule.applies_to_tool("Edit")
                or rule.applies_to_tool(tool)
            )
            return bool(is_applicable) and self._is_restricted_by_rule(rule, path_variants)

        edit_restriction = self.find_restriction(_EDITING_TOOLS, covers_write)
        read_restriction = self.find_path_restriction(path)
        if read_restriction and read_restriction.verdict == "deny":
            return read_restriction
        if edit_restriction is None and any(map(self._is_write_protected_path, path_variants)):
            return Decision(
                "ask", "writes to settings, trust, skills and .git always require approval"
            )
        return edit_restriction

    def _is_write_protected_path(self, path: str) -> bool:
        # A project that is itself under a protected directory, as worktrees are, is still writable.
        root = self.project.root
        if is_inside(path, root) and f"{os.sep}worktrees{os.sep}" in root:
            path = os.sep + make_relative_posix_path(path, root).replace("/", os.sep)
        extra_directories = self.settings.extra_dirs
        return path_rules.is_protected_path(path) or any(
            is_inside(path, directory) for directory in extra_directories
        )

    def _find_path_grant(self, path_variants: tuple[str, str], tool: str) -> Decision | None:
        return self.find_grant([tool], lambda rule: self._is_allowed_by_rule(rule, path_variants))

    def _make_absolute_path(self, path: str) -> str:
        path = join_untrusted_path(self.project.start, path.replace("\0", ""))
        # Only Windows applies `..` before it follows links.
        return normalize_path(path) if IS_WINDOWS else path

    def _get_path_variants(self, path: str) -> tuple[str, str]:
        """Return the normalized absolute path and the real path of `path`."""
        absolute_path = self._make_absolute_path(path)
        return normalize_path(absolute_path), os.path.realpath(absolute_path)

    @cached_property
    def _git_ignore(self) -> GitIgnore:
        return GitIgnore(self.project.root)

    def is_git_ignored(self, path: str) -> bool:
        """Return whether `path` or its link target is git-ignored or inside `.git`."""
        return any(
            ".git" in fold_path(variant).split(os.sep) or self._git_ignore.is_path_ignored(variant)
            for variant in self._get_path_variants(path)
        )
