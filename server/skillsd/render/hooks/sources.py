"""Collects the hooks of settings files, plugins and frontmatter, and applies policy to them."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from skillsd.catalog.catalog import Catalog
from skillsd.catalog.skill import Scope
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.format.body import OPTION_REFERENCE_PATTERN, VARIABLE_PATTERN, Command, Placeholder
from skillsd.format.document import Document
from skillsd.format.hooks import (
    GUARD_EVENTS,
    HookDefinition,
    parse_document_hooks,
    parse_hooks,
)
from skillsd.render.hooks.scripts import find_script_defect, resolve_script_path
from skillsd.render.plugin_variables import (
    build_plugin_variables,
    describe_unset_option,
    expand_references,
)
from skillsd.render.substitution import PlaceholderValues
from skillsd.settings.layers import Settings
from skillsd.system import directories
from skillsd.system.paths import is_inside
lazy from skillsd.catalog.plugins.components import PluginComponents
lazy from skillsd.render.shell_binding import BoundCommand, bind_placeholders

HOOK_LIMIT = 64
UNSUPPORTED_EVENT_REASON = "skillsd does not support the event"
_FRONTMATTER_EVENTS = (*GUARD_EVENTS, "PostToolUse", "Stop", "SubagentStop")
_CONFIGURED_EVENTS = (*_FRONTMATTER_EVENTS, "SessionStart", "UserPromptSubmit", "PreCompact")
_WORD_PATTERN = r"""(?:[^\s;&|<>`()'"]|'[^']*+'|"[^"`(]*+")++"""
# The optional prefix and suffix are those that `skillsd setup` writes, for sh or PowerShell.
_OWN_HOOK_PATTERN = (
    rf"(?:command -v {_WORD_PATTERN} >/dev/null && |try \{{ (?:& )?)?"
    rf"(?:{_WORD_PATTERN}(?: -P)? -m |uvx )?(?P<program>{_WORD_PATTERN})"
    r" +hook(?: +[\w=-]+)*(?: \|\| true| \} catch \{\}; exit 0)?"
)
_UNTRUSTED_REASON = "the project is not trusted. Read its hooks, then run `skillsd trust`"


class Hook(NamedTuple):
    """A hook definition with its origin and execution environment."""

    definition: HookDefinition
    #: The skill, agent, plugin or settings file, as messages name it.
    owner: str
    #: The file that defines it.
    path: str
    variables: Mapping[str, str]
    working_directory: str
    #: Why it cannot run. If it is a guard, the calls that it matches require approval.
    unavailable_reason: str | None = None
    #: Why it is deliberately not run. It then has no effect on any call.
    disabled_reason: str | None = None
    #: Whether it runs in the home directory because the project is untrusted.
    is_relocated: bool = False
    #: Whether it follows the Agent Plugins protocol instead of Claude Code's.
    is_portable: bool = False

    def bind_command(self) -> BoundCommand:
        """Return the hook's command with each `${CLAUDE_*}` value bound as data."""
        source = self.definition.command_line
        parts: list[str | Placeholder] = []
        offset = 0
        for match in VARIABLE_PATTERN.finditer(source):
            placeholder = Placeholder("variable", match.span(), match[0], 0, match[1] or match[2])
            parts += [source[offset : match.start()], placeholder]
            offset = match.end()
        command = Command((0, len(source)), (*parts, source[offset:]), True)
        return bind_placeholders(command, PlaceholderValues("", dict(self.variables)))

    def iter_files(self) -> Iterator[str]:
        """Yield the file that defines the hook, and the script that it runs."""
        yield self.path
        script = self.definition.find_script()
        if script and (path := resolve_script_path(script, self.variables, self.working_directory)):
            yield path

    def find_script_defect(self) -> str | None:
        """Return why the hook's script cannot run in its current state on disk, or None."""
        script = self.definition.find_script()
        path = script and resolve_script_path(script, self.variables, self.working_directory)
        return find_script_defect(script, path) if script and path else None

    def describe_inactivity(self) -> str | None:
        """Return a sentence that states why the hook does not run, or None if it runs."""
        reason = self.disabled_reason or self.unavailable_reason
        return (
            reason and f"A {self.definition.raw_event} hook of {self.owner} is not run: {reason}."
        )


def find_disabling_policy(settings: Settings, origin: str, plugin_id: str = "") -> str | None:
    """Return the setting that disables hooks from `origin`, a settings tier or a skill scope."""
    is_managed = origin in ("managed", "enterprise") or any(
        layer.tier == "managed" and isinstance(plugins, dict) and plugins.get(plugin_id) is True
        for layer, plugins in settings.get_values("enabledPlugins")
    )
    switches = [
        (layer, str(value).strip().lower() == "true")
        for layer, value in settings.get_values("disableAllHooks")
        if layer.tier == "managed" or not is_managed
        # Project settings cannot disable the user's guards.
        if layer.tier != "project" or origin not in ("user", "personal") or value is False
    ]
    if switches and switches[-1][1]:
        return f"`disableAllHooks` is set in {switches[-1][0].path}"
    if settings.is_switch_on("allowManagedHooksOnly") and not is_managed:
        return f"{settings.describe_switch('allowManagedHooksOnly')} allows only managed hooks"
    if settings.is_restricted_to_plugins("hooks") and not is_managed and origin != "plugin":
        return "`strictPluginOnlyCustomization` allows only the hooks of plugins"
    return None


def _create_hook(
    template: Hook, definition: HookDefinition, supported_events: tuple[str, ...]
) -> Hook:
    disabled_reason = template.disabled_reason
    if not disabled_reason and definition.event not in supported_events:
        disabled_reason = UNSUPPORTED_EVENT_REASON + (
            " in frontmatter" if definition.event in _CONFIGURED_EVENTS else ""
        )
    unavailable_reason = template.unavailable_reason or (
        definition.error.message if definition.error else None
    )
    return template._replace(
        definition=definition,
        unavailable_reason=unavailable_reason,
        disabled_reason=disabled_reason,
    )


def _create_hook_template(
    settings: Settings, owner: str, path: str, variables: Mapping[str, str], trusted: bool
) -> Hook:
    """Return a `Hook` with an empty definition, for the fields that one file's hooks share."""
    placeholder = HookDefinition("", "")
    reason = None if trusted else _UNTRUSTED_REASON
    return Hook(placeholder, owner, path, variables, settings.project.start, reason)


def load_document_hooks(
    settings: Settings,
    document: Document,
    *,
    owner: str,
    path: str,
    variables: Mapping[str, str],
    scope: Scope,
    trusted: bool,
    plugin_id: str = "",
    in_fork: bool = False,
) -> list[Hook]:
    """Return the hooks in the frontmatter of `document`, a skill or agent file.

    Raise `limit-exceeded` if it defines more than `HOOK_LIMIT`.
    """
    definitions = parse_document_hooks(document)
    if len(definitions) > HOOK_LIMIT:
        message = (
            f"{path}: `hooks` exceeds the limit of {HOOK_LIMIT} hooks; got {len(definitions)}. "
            "Combine them in a script."
        )
        raise SkillsdError(ErrorCode.LIMIT_EXCEEDED, message)
    template = _create_hook_template(settings, owner, path, variables, trusted)
    template = template._replace(disabled_reason=find_disabling_policy(settings, scope, plugin_id))
    if in_fork:  # as in Claude Code, a subagent's own `Stop` hooks run at `SubagentStop`
        definitions = [
            definition._replace(event="SubagentStop", matcher="")
            if definition.event == "Stop"
            else definition
            for definition in definitions
        ]
    return [
        _create_hook(template, definition, _FRONTMATTER_EVENTS)
        for definition in definitions
        if not _is_own_hook(definition)
    ]


def _is_own_hook(definition: HookDefinition) -> bool:
    """Return whether the command is `skillsd hook`, which serves other agent clients."""
    match = " hook" in definition.command_line and re.fullmatch(
        _OWN_HOOK_PATTERN, definition.command_line
    )
    return bool(match and re.search(r"""(?:^|[/\\'"])skillsd(?:\.exe)?['"]?$""", match["program"]))


def load_configured_hooks(catalog: Catalog) -> list[Hook]:
    """Return the hooks of settings files and enabled plugins. Use with `Catalog.get_derived`."""
    hooks: dict[object, Hook] = {}
    for hook in _iter_configured_hooks(catalog):
        hook = _relocate_from_untrusted_project(catalog.search_paths.settings, hook)
        # A handler that several files repeat runs once, if any of them may run it.
        key = (hook.definition, *hook.variables.items())
        if key not in hooks or hooks[key].describe_inactivity():
            hooks[key] = hook
    return list(hooks.values())


def _iter_configured_hooks(catalog: Catalog) -> Iterator[Hook]:
    search_paths = catalog.search_paths
    settings, project = search_paths.settings, search_paths.settings.project
    for layer, value in settings.get_values("hooks"):
        directory = layer.project_directory or project.start
        template = _create_hook_template(settings, layer.path, layer.path, {}, layer.trusted)
        template = template._replace(disabled_reason=find_disabling_policy(settings, layer.tier))
        for hook in _create_configured_hooks(_set_hook_directory(template, directory), value):
            is_from_main_checkout = layer.project_directory not in ("", layer.anchor)
            if is_from_main_checkout and project.trusted:
                # It checks the worktree, but an untracked script exists only in the main checkout.
                moved_hook = _set_hook_directory(hook, layer.anchor)
                hook = (
                    hook._replace(working_directory=layer.anchor)
                    if moved_hook.find_script_defect()
                    else moved_hook
                )
            yield hook
    for components in search_paths.plugins.components:
        if components.hook_sources or components.portable_hooks:
            yield from _iter_plugin_hooks(settings, components)


def _iter_plugin_hooks(settings: Settings, components: PluginComponents) -> Iterator[Hook]:
    plugin = components.plugin
    variables = build_plugin_variables(components, settings.project.start, reveals_sensitive=True)
    template = _create_hook_template(
        settings, f"the plugin {plugin.name}", "", variables, plugin.trusted
    )._replace(disabled_reason=find_disabling_policy(settings, "plugin", plugin.id))
    for path, value in components.hook_sources:
        for hook in _create_configured_hooks(template._replace(path=path), value):
            yield _substitute_options(hook, plugin.id)
    for event, path, (command, *arguments) in components.portable_hooks:
        root = os.path.realpath(plugin.root)
        matcher = "startup" if event == "SessionStart" else ""
        yield template._replace(
            definition=HookDefinition(event, event, matcher, command, tuple(arguments)),
            path=path,
            variables={"PLUGIN_ROOT": root, "PLUGIN_DATA": plugin.data_directory},
            working_directory=root,
            is_portable=True,
        )


def _substitute_options(hook: Hook, plugin_id: str) -> Hook:
    """Return `hook` with each `${user_config.KEY}` replaced, or marked as unavailable."""
    definition = hook.definition
    if hook.unavailable_reason or not re.search(OPTION_REFERENCE_PATTERN, definition.command_line):
        return hook
    if definition.arguments is None:
        reason = (
            "a shell would interpret the value of `${user_config.KEY}` in `command`. "
            "Use `args`, or read `$CLAUDE_PLUGIN_OPTION_KEY`"
        )
        return hook._replace(unavailable_reason=reason)
    options = {name: value for name, value in hook.variables.items() if "_OPTION_" in name}
    command, *arguments = (
        expand_references(text, options) for text in (definition.command, *definition.arguments)
    )
    return hook._replace(
        definition=definition._replace(command=command, arguments=tuple(arguments)),
        unavailable_reason=describe_unset_option(definition.command_line, options, plugin_id),
    )


def _set_hook_directory(hook: Hook, directory: str) -> Hook:
    variables = {"CLAUDE_PROJECT_DIR": directory.replace(os.sep, "/")}
    return hook._replace(working_directory=directory, variables=variables)


def _create_configured_hooks(template: Hook, value: object) -> Iterator[Hook]:
    for definition in parse_hooks(value):
        if not _is_own_hook(definition):
            yield _create_hook(template, definition._replace(once=False), _CONFIGURED_EVENTS)


def _relocate_from_untrusted_project(settings: Settings, hook: Hook) -> Hook:
    """Return `hook` with its working directory moved out of an untrusted project.

    In that directory even `python3 -c` would import the project's code.
    """
    project = settings.project
    if (
        project.trusted
        or hook.unavailable_reason
        or not is_inside(hook.working_directory, project.root)
    ):
        return hook
    if re.search(
        r"CLAUDE_PROJECT_DIR|\b(?:git|pwd|PWD)\b(?<!['\"]git)", hook.definition.command_line
    ):
        reason = "the hook uses the directory of this untrusted project; run `skillsd trust`"
        return hook._replace(unavailable_reason=reason)
    return hook._replace(working_directory=directories.get_home_directory(), is_relocated=True)
