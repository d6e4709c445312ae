"""The commands behind a view of the skills, plugins, lessons and agent clients."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, Literal

from skillsd.errors import SkillsdError
from skillsd.lsp.command_context import Arguments, CommandContext, CommandTable, NameArguments
lazy from skillsd.api.authoring import check_new_skill
lazy from skillsd.api.boundary import check_choice
lazy from skillsd.api.editor_packages import list_installed_packages
lazy from skillsd.clients.adapter import get_adapter
lazy from skillsd.clients.names import CLIENT_NAMES
lazy from skillsd.clients.setup import set_up_clients
lazy from skillsd.clients.status import list_client_statuses


class _NewArguments(NameArguments):
    scope: Literal["project", "personal"] = "project"


class _RemoveArguments(NameArguments):
    scope: Literal["project", "personal", "agent"] = "project"
    force: bool = False


class _RemovePluginArguments(_NewArguments):
    force: bool = False


class _LessonArguments(Arguments):
    id: str


class _SetupArguments(Arguments):
    client: str
    undo: bool = False


def _check_name(context: CommandContext, arguments: _NewArguments) -> object:
    try:
        check_new_skill(context.host.workspace, arguments.name, arguments.scope)
    except SkillsdError as error:
        return {"problem": error.message}
    return {"problem": None}


def _create_skill(context: CommandContext, arguments: _NewArguments) -> object:
    context.require_trusted_workspace()
    return context.host.create_skill(arguments.name, scope=arguments.scope).to_json()


def _list_installed(context: CommandContext, _arguments: Arguments) -> object:
    return [package._asdict() for package in list_installed_packages(context.host.workspace)]


def _list_outdated(context: CommandContext, _arguments: Arguments) -> object:
    context.require_trusted_workspace()  # the project's lock file names the hosts to contact
    used_scopes = {package.scope for package in list_installed_packages(context.host.workspace)}
    scopes: tuple[Literal["project", "personal"], ...] = ("project", "personal")
    return [
        row.to_json() | {"scope": scope}
        for scope in scopes
        if scope in used_scopes
        for row in context.host.outdated(scope=scope)
    ]


def _remove_skill(context: CommandContext, arguments: _RemoveArguments) -> object:
    context.require_trusted_workspace()
    reports = context.host.remove(arguments.name, scope=arguments.scope, force=arguments.force)
    return {"skills": [report.to_json() for report in reports]}


def _list_plugins(context: CommandContext, _arguments: Arguments) -> object:
    return [plugin.to_json() for plugin in context.host.plugins()]


def _remove_plugin(context: CommandContext, arguments: _RemovePluginArguments) -> object:
    context.require_trusted_workspace()
    reports = context.host.remove_plugins(
        arguments.name, scope=arguments.scope, force=arguments.force
    )
    return {"skills": [report.to_json() for report in reports]}


def _set_plugin_enabled(enabled: bool, context: CommandContext, arguments: NameArguments) -> object:
    if enabled:
        context.require_trusted_workspace()
    path = context.host.set_plugin_enabled(arguments.name, enabled)
    return {"name": arguments.name, "enabled": enabled, "path": path}


def _list_lessons(context: CommandContext, _arguments: Arguments) -> object:
    return [lesson.to_json() for lesson in context.host.lessons().all()]


def _set_lesson_retired(
    is_retired: bool, context: CommandContext, arguments: _LessonArguments
) -> object:
    context.require_trusted_workspace()
    lessons = context.host.lessons()
    changes = (lessons.retire if is_retired else lessons.restore)(arguments.id)
    return [lesson.to_json() for lesson in changes]


def _list_clients(context: CommandContext, _arguments: Arguments) -> object:
    return [status.to_json() for status in list_client_statuses(context.host.get_snapshot())]


def _set_up_client(context: CommandContext, arguments: _SetupArguments) -> object:
    context.require_trusted_workspace()
    client, is_undo = arguments.client, arguments.undo
    check_choice("client", client, CLIENT_NAMES)
    changes = set_up_clients(context.host.get_snapshot(), [client], undo=is_undo)
    step = "" if is_undo or changes[0].error else get_adapter(client).user_step
    return {"changes": [change.to_json() for change in changes], "step": step}


def _wrap_in_thread(
    handler: Callable[[CommandContext, Any], object],
) -> Callable[[CommandContext, Any], Awaitable[object]]:
    return lambda context, arguments: asyncio.to_thread(handler, context, arguments)


COMMANDS: CommandTable = {
    name: (schema, _wrap_in_thread(handler))
    for name, schema, handler in (
        ("skillsd.checkName", _NewArguments, _check_name),
        ("skillsd.new", _NewArguments, _create_skill),
        ("skillsd.installed", Arguments, _list_installed),
        ("skillsd.outdated", Arguments, _list_outdated),
        ("skillsd.remove", _RemoveArguments, _remove_skill),
        ("skillsd.plugin.list", Arguments, _list_plugins),
        ("skillsd.plugin.remove", _RemovePluginArguments, _remove_plugin),
        ("skillsd.plugin.enable", NameArguments, partial(_set_plugin_enabled, True)),
        ("skillsd.plugin.disable", NameArguments, partial(_set_plugin_enabled, False)),
        ("skillsd.lessons.list", Arguments, _list_lessons),
        ("skillsd.lessons.retire", _LessonArguments, partial(_set_lesson_retired, True)),
        ("skillsd.lessons.restore", _LessonArguments, partial(_set_lesson_retired, False)),
        ("skillsd.clients", Arguments, _list_clients),
        ("skillsd.setup", _SetupArguments, _set_up_client),
    )
}
