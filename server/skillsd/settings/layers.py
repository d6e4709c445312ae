"""Merges Claude Code's settings files. An untrusted project's files can only add restrictions."""

import os
from collections.abc import Iterable
from typing import Any, NamedTuple

from skillsd.errors import Problem
from skillsd.format.names import parse_skill_name
from skillsd.settings.config import Config, ConfigFile, load_config, parse_table, read_config
from skillsd.settings.keys import (
    MANAGED_ONLY_KEYS,
    SWITCHES,
    SettingsEntry,
    is_object_key,
    iter_entries,
)
from skillsd.settings.other_clients import ClientSwitch, load_client_switches
from skillsd.settings.permission_rules import PermissionRule, parse_rule
from skillsd.settings.sources import SettingsLayer, iter_layers, list_parent_checkouts
from skillsd.settings.trust import Project, load_project
from skillsd.system.files import FileDependencies
from skillsd.system.json_store import JsonObject, locate_problem, read_object
from skillsd.system.log import log_debug
lazy from skillsd.format.values import to_list
lazy from skillsd.settings.os_policy import read_os_policy
lazy from skillsd.settings.recovery import recover_disabled_skills, recover_restrictions
lazy from skillsd.settings.restriction_rules import add_restriction, interpret_restriction
lazy from skillsd.spelling import suggest_correction

#: From the least restrictive to the most.
OVERRIDE_STATES = ("on", "name-only", "user-invocable-only", "off")
_MODES = ("default", "manual", "acceptEdits", "plan", "auto", "dontAsk", "bypassPermissions")
#: Finding a problem's line reads the file, so only this many problems get a line number.
_LOCATED_PROBLEM_LIMIT = 100
_GRANTING_KEYS = (
    "permissions.allow",
    "permissions.additionalDirectories",
    "sandbox.excludedCommands",
    "env",
    # Counts as a grant, because the hooks that it disables may be guards.
    "disableAllHooks",
)


class SkillsOptions(NamedTuple):
    """The `[skills]` table."""

    dirs: tuple[str, ...] = ()
    #: Disabled plugin skills, to which `skillOverrides` does not apply.
    disabled: tuple[str, ...] = ()


class Override(NamedTuple):
    value: str
    source: str


_ON = Override("on", "")


class Settings:
    """The merged settings for one start directory. Immutable after construction."""

    def _initialize_fields(self, project: Project, problems: list[Problem]) -> None:
        self.project = project
        #: Unreadable files and values. While there are any, nothing runs without approval.
        self.problems = problems
        #: Misspelt keys and rules. Their restrictions are applied as corrected.
        self.warnings: list[Problem] = []
        self.allow: list[PermissionRule] = []
        self.ask: list[PermissionRule] = []
        self.deny: list[PermissionRule] = []
        self.overrides: dict[str, Override] = {}
        self.disabled_plugin_skills: dict[str, Override] = {}
        self.client_switches: list[ClientSwitch] = []
        self.enabled_plugins: dict[str, bool] = {}
        self.extra_dirs: list[str] = []
        self.additional_directories: list[str] = []
        #: The values of `permissions.defaultMode` that are in force, in lower case.
        self.permission_modes: set[str] = set()
        self._layers: list[SettingsLayer] = []
        self._switch_sources: dict[str, str] = {}
        self._values: dict[str, list[tuple[SettingsLayer, Any]]] = {}

    def __init__(self, start: str, dependencies: FileDependencies) -> None:
        problems: list[Problem] = []
        self._initialize_fields(load_project(start, dependencies, problems), problems)
        self.config: Config = load_config(self.project, dependencies)
        parent_checkouts = list_parent_checkouts(self.project, dependencies)
        for layer in iter_layers(self.project, parent_checkouts, dependencies):
            self._merge_layer(layer, dependencies)
        if self.is_switch_on("allowManagedPermissionRulesOnly"):
            managed_files = {layer.path for layer in self._layers if layer.tier == "managed"}
            self.allow = [rule for rule in self.allow if rule.source in managed_files]
        for root, _ in parent_checkouts:
            self._merge_config(read_config(os.path.join(root, "skillsd.toml"), dependencies), False)
        self._merge_config(self.config.user, True)
        self._merge_config(self.config.project, self.project.trusted)
        self.client_switches = load_client_switches(self.project, dependencies, self.warnings)
        log_debug(
            "settings.loaded",
            root=self.project.root,
            trusted=self.project.trusted,
            files=self.files,
            problem_count=len(self.problems),
            warning_count=len(self.warnings),
        )

    @classmethod
    def from_project(cls, project: Project) -> Settings:
        """Return empty settings for `project` without reading any file."""
        settings = cls.__new__(cls)
        settings._initialize_fields(project, [])
        settings.config = Config(ConfigFile("", {}), ConfigFile("", {}), project.trusted)
        return settings

    @property
    def files(self) -> list[str]:
        """The settings files that exist, in ascending precedence."""
        return [layer.path for layer in self._layers]

    def is_switch_on(self, name: str) -> bool:
        """Return whether any layer sets `name`, a key of `SWITCHES`, to true."""
        return name in self._switch_sources

    def describe_switch(self, name: str) -> str:
        """Return a phrase that names the switch and the file that sets it."""
        return f"`{name}` in {self._switch_sources[name]}"

    def get_values(self, key: str) -> list[tuple[SettingsLayer, Any]]:
        """Return each layer's unvalidated value for `key`, in ascending precedence."""
        return self._values.get(key, [])

    def get_items(self, key: str) -> list[tuple[SettingsLayer, Any]]:
        """Return `(layer, item)` for each item of every layer's list for `key`."""
        return [(layer, item) for layer, value in self.get_values(key) for item in to_list(value)]

    def get_override(self, names: Iterable[str]) -> Override:
        """Return the `skillOverrides` entry of the first of `names` that has one, or else `on`."""
        return next((self.overrides[name] for name in names if name in self.overrides), _ON)

    def is_restricted_to_plugins(self, kind: str) -> bool:
        """Return whether policy blocks the user's and the project's customizations of `kind`.

        `kind` is `skills`, `agents`, `hooks` or `mcp`.
        """
        items = self.get_items("strictPluginOnlyCustomization")
        return any(str(item).strip().lower() in ("true", kind) for _, item in items)

    @property
    def allows_prompts(self) -> bool:
        """Whether approval prompts are allowed. If not, a call that requires one is denied."""
        denies_instead = self.is_switch_on("permissions.denyInsteadOfPrompting")
        return not denies_instead and "dontask" not in self.permission_modes

    def _merge_layer(self, layer: SettingsLayer, dependencies: FileDependencies) -> None:
        values = _read_layer(layer, dependencies)
        if values is None:
            return
        self._layers.append(layer)
        if isinstance(values, Problem):
            self.problems.append(values)
            # The syntax error is the one problem to report; recovered text may be garbled.
            problem_count, warning_count = len(self.problems), len(self.warnings)
            for recovered in recover_restrictions(layer.path):
                for entry in iter_entries(recovered):
                    self._merge_entry(layer._replace(restrict_only=True), entry)
            del self.problems[problem_count:], self.warnings[warning_count:]
            return
        for entry in iter_entries(values):
            if entry.misspelling is None:
                self._merge_entry(layer, entry)
                continue
            effect = "is ignored" if entry.key in _GRANTING_KEYS else "can only restrict"
            message = (
                f"`{entry.misspelling}` is not a valid key at this level, so its value {effect}. "
                f"Use `{entry.key}`."
            )
            self.warnings.append(self._locate_problem(layer.path, entry.misspelling, message))
            self._merge_entry(layer._replace(restrict_only=True), entry)

    def _merge_entry(self, layer: SettingsLayer, entry: SettingsEntry) -> None:
        key, value, _ = entry
        if key in MANAGED_ONLY_KEYS and layer.tier != "managed":
            return
        if key in _GRANTING_KEYS and layer.restrict_only:
            return
        self._values.setdefault(key, []).append((layer, value))
        if is_object_key(key) and not isinstance(value, dict):
            if value:
                message = f"`{key}` must be an object; got {type(value).__name__}."
                self._report_problem(layer, key, message)
            if key == "skillOverrides":
                for name in to_list(value):
                    self._merge_override(layer, str(name), "user-invocable-only")
        elif key in SWITCHES:
            self._merge_switch(layer, key, value)
        elif key == "permissions.allow":
            self.allow += self._parse_rules(layer, value)
        elif key in ("permissions.deny", "permissions.ask"):
            self._merge_restrictions(layer, self.deny if "deny" in key else self.ask, value)
        elif key == "permissions.additionalDirectories":
            directories = (resolve_directory(self.project.start, item) for item in to_list(value))
            self.additional_directories += directories
        elif key == "permissions.defaultMode":
            self._merge_mode(layer, str(value).strip().lower())
        elif key == "skillOverrides":
            for name, state in value.items():
                self._merge_override(layer, name, str(state).strip().lower())
        elif key == "enabledPlugins":
            for plugin, state in value.items():
                enabled = self._parse_boolean(layer, plugin, state, default=False)
                if not (enabled and layer.restrict_only):
                    self.enabled_plugins[plugin.strip()] = enabled
        elif key == "policyHelper":
            message = "skillsd does not run `policyHelper`, so every call requires approval."
            self._report_problem(layer, key, message)

    def _merge_mode(self, layer: SettingsLayer, mode: str) -> None:
        if mode not in map(str.lower, _MODES):
            message = f"`defaultMode` must be one of: {', '.join(_MODES)}; got `{mode}`."
            self._report_problem(layer, "defaultMode", message)
        elif _can_relax_restrictions(layer):
            self.permission_modes = {mode}
        else:
            self.permission_modes.add(mode)

    def _merge_switch(self, layer: SettingsLayer, key: str, value: object) -> None:
        is_repository_layer = layer.tier in ("project", "local")
        if key == "permissions.denyInsteadOfPrompting" and is_repository_layer:
            return
        if self._parse_boolean(layer, key, value, default=True):
            self._switch_sources[key] = layer.path
        elif key == "disableBundledSkills" and not layer.restrict_only:  # only a preference
            self._switch_sources.pop(key, None)

    def _parse_rules(self, layer: SettingsLayer, value: object) -> list[PermissionRule]:
        rules = []
        for text in to_list(value):
            if isinstance(text, str) and (rule := parse_rule(text, layer.path, layer.anchor)):
                rules.append(rule)
            else:
                message = f"`{text}` is not a permission rule. Use `Tool` or `Tool(specifier)`."
                self.problems.append(self._locate_problem(layer.path, str(text), message))
        return rules

    def _merge_restrictions(
        self, layer: SettingsLayer, rules: list[PermissionRule], value: object
    ) -> None:
        for text in to_list(value):
            # A rule that lacks its closing parenthesis is reported, and still restricts.
            parsed = self._parse_rules(layer, [text])
            for rule in parsed or filter(None, [parse_rule(f"{text})", layer.path, layer.anchor)]):
                interpreted, warning = interpret_restriction(rule)
                for interpreted_rule in interpreted:
                    add_restriction(rules, interpreted_rule)
                if warning:
                    self.warnings.append(self._locate_problem(layer.path, rule.written, warning))

    def _merge_override(self, layer: SettingsLayer, name: str, state: str) -> None:
        if state not in OVERRIDE_STATES:
            message = (
                f"`skillOverrides` entry `{name}` must be one of: {', '.join(OVERRIDE_STATES)}; "
                f"got `{state[:40]}`."
            )
            self.problems.append(self._locate_problem(layer.path, name, message))
            state = "user-invocable-only"
        name = parse_skill_name(name)
        current = self.get_override([name])
        is_stricter = OVERRIDE_STATES.index(state) > OVERRIDE_STATES.index(current.value)
        if is_stricter or _can_relax_restrictions(layer) or name not in self.overrides:
            self.overrides[name] = Override(state, layer.path)

    def _merge_config(self, file: ConfigFile, trusted: bool) -> None:
        table_name = "skills"
        if table_name not in file.tables:
            misspelt_names = (name for name in file.tables if suggest_correction(name, ["skills"]))
            table_name = next(misspelt_names, table_name)
        if table_name != "skills":
            message = (
                f"Unknown table [{table_name}]: only its restrictions apply. Rename it to [skills]."
            )
            self.warnings.append(Problem(file.path, message))
        values = parse_table(file, table_name, SkillsOptions)
        if isinstance(values, Problem):
            self.problems.append(values)
            options = SkillsOptions(disabled=tuple(recover_disabled_skills(file.path)))
        else:
            options = SkillsOptions(**values)
        self.disabled_plugin_skills |= dict.fromkeys(options.disabled, Override("off", file.path))
        if trusted and table_name == "skills":
            base = os.path.dirname(file.path)
            self.extra_dirs += [resolve_directory(base, item) for item in options.dirs]

    def _parse_boolean(
        self, layer: SettingsLayer, key: str, value: object, *, default: bool
    ) -> bool:
        text = str(value).strip().lower()
        if text in ("true", "false"):
            return text == "true"
        self._report_problem(layer, key, f"`{key}` must be true or false; got `{text[:40]}`.")
        return default

    def _locate_problem(self, path: str, text: str, message: str) -> Problem:
        if len(self.problems) + len(self.warnings) >= _LOCATED_PROBLEM_LIMIT:
            return Problem(path, message)
        return locate_problem(path, text, message)

    def _report_problem(self, layer: SettingsLayer, key: str, message: str) -> None:
        self.problems.append(self._locate_problem(layer.path, key.rpartition(".")[2], message))


def _can_relax_restrictions(layer: SettingsLayer) -> bool:
    """Return whether `layer` may relax a lower layer. The shared project file may not."""
    return not layer.restrict_only and layer.tier != "project"


def _read_layer(
    layer: SettingsLayer, dependencies: FileDependencies
) -> JsonObject | Problem | None:
    """Return the values of `layer`, a problem if it is unreadable, or None if it does not exist."""
    exists = dependencies.track_path(layer.path)
    if not layer.path.endswith(".json"):
        return read_os_policy(layer.path)
    if exists:
        return read_object(layer.path)
    for path in (layer.path, os.path.dirname(layer.path)):
        if os.path.islink(path) and not os.path.exists(path):
            message = f"Broken symbolic link to {os.readlink(path)}. Repair or remove it."
            return Problem(path, message)
    return None


def resolve_directory(base: str, path: object) -> str:
    """Return the absolute form of a `path` in settings, which may be relative to `base`."""
    return os.path.normpath(os.path.join(base, os.path.expanduser(str(path).replace("\0", ""))))
