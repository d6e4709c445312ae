"""Builds the language server and registers its features."""

from contextlib import suppress
from functools import partial
from typing import Any

from lsprotocol import types

from skillsd.errors import SkillsdError
from skillsd.lsp.catalog_watcher import CatalogWatcher
from skillsd.lsp.features import authoring, code_actions, invocations
from skillsd.lsp.state import ServerOptions, ServerState
from skillsd.system.log import log_debug
lazy from skillsd.lsp import commands

HIDDEN_DOCUMENTS_METHOD = "skillsd/didChangeHiddenDocuments"
COMMAND_NAMES = (
    "skillsd.list",
    "skillsd.explain",
    "skillsd.match",
    "skillsd.render",
    "skillsd.preview",
    "skillsd.showPreview",
    "skillsd.expand",
    "skillsd.run",
    "skillsd.evaluate",
    "skillsd.showEvaluation",
    "skillsd.trust",
    "skillsd.enable",
    "skillsd.disable",
    "skillsd.answer",
    "skillsd.rename",
    "skillsd.conversation.send",
    "skillsd.conversation.end",
    "skillsd.checkName",
    "skillsd.new",
    "skillsd.install",
    "skillsd.installed",
    "skillsd.outdated",
    "skillsd.update",
    "skillsd.remove",
    "skillsd.plugin.install",
    "skillsd.plugin.list",
    "skillsd.plugin.remove",
    "skillsd.plugin.enable",
    "skillsd.plugin.disable",
    "skillsd.lessons.list",
    "skillsd.lessons.retire",
    "skillsd.lessons.restore",
    "skillsd.clients",
    "skillsd.setup",
)


def create_server(options: ServerOptions) -> ServerState:
    state = ServerState(options)
    _register_lifecycle(state)
    authoring.register_features(state)
    for method, provider in (
        (types.TEXT_DOCUMENT_COMPLETION, invocations.provide_completions),
        (types.TEXT_DOCUMENT_HOVER, invocations.provide_hover),
        (types.TEXT_DOCUMENT_DEFINITION, invocations.provide_definition),
        (types.TEXT_DOCUMENT_SIGNATURE_HELP, invocations.provide_signature_help),
        (types.TEXT_DOCUMENT_CODE_LENS, code_actions.provide_invocation_lenses),
    ):
        state.add_provider(method, provider)
    _register_shared_requests(state)

    async def execute_command(params: types.ExecuteCommandParams) -> object:
        return await commands.execute_command(state, params)

    for name in COMMAND_NAMES:
        state.command(name)(execute_command)
    return state


def _iter_provider_results(state: ServerState, method: str, params: Any) -> Any:
    """Yield each non-None result of the providers of `method` for the document in `params`."""
    document = state.get_document(params.text_document.uri)
    if document and document.content.kind != "source":
        with suppress(SkillsdError):  # the catalog watcher reports a workspace that cannot be read
            for provider in state.providers.get(method, ()):
                if (result := provider(state, document, params)) is not None:
                    yield result


def _register_shared_requests(state: ServerState) -> None:
    """Register the requests whose response is merged from several providers."""

    def get_first_result(method: str, params: Any) -> Any:
        return next(_iter_provider_results(state, method, params), None)

    def concatenate_results(method: str, params: Any) -> list[Any]:
        return [item for result in _iter_provider_results(state, method, params) for item in result]

    trigger_characters = ["/", *authoring.TRIGGER_CHARACTERS]
    for method, merge_results, options in (
        (
            types.TEXT_DOCUMENT_COMPLETION,
            get_first_result,
            types.CompletionOptions(trigger_characters),
        ),
        (types.TEXT_DOCUMENT_HOVER, get_first_result, None),
        (types.TEXT_DOCUMENT_DEFINITION, get_first_result, None),
        (types.TEXT_DOCUMENT_SIGNATURE_HELP, get_first_result, types.SignatureHelpOptions([" "])),
        (types.TEXT_DOCUMENT_CODE_LENS, concatenate_results, None),
    ):
        state.feature(method, options)(partial(merge_results, method))

    @state.feature(types.TEXT_DOCUMENT_CODE_ACTION)
    async def list_code_actions(params: types.CodeActionParams) -> list[Any]:
        questions = state.action_questions.values()
        actions: list[Any] = [action for answers, _ in questions for action in answers]
        actions += concatenate_results(types.TEXT_DOCUMENT_CODE_ACTION, params)
        if document := state.get_document(params.text_document.uri):
            with suppress(SkillsdError):
                actions += await code_actions.provide_skill_actions(state, document, params)
        capability = state.get_capability("text_document.code_action")
        if capability and not capability.code_action_literal_support:
            actions = [action for action in actions if isinstance(action, types.Command)]
        requested_kinds = tuple(map(_format_kind_prefix, params.context.only or ()))
        return [
            action
            for action in actions
            if not requested_kinds
            or _format_kind_prefix(getattr(action, "kind", None)).startswith(requested_kinds)
        ]


def _format_kind_prefix(kind: object) -> str:
    """Return the code action `kind` with a trailing dot, so that prefixes match full segments."""
    return f"{getattr(kind, 'value', kind)}."


def _register_lifecycle(state: ServerState) -> None:
    watcher = CatalogWatcher(state)

    def sync_workspace_folders() -> None:
        workspace = state.workspace
        uris = [workspace_folder.uri for workspace_folder in workspace.folders.values()]
        state.set_workspace_folders(uris or ([workspace.root_uri] if workspace.root_uri else []))

    @state.feature(types.INITIALIZE)
    def handle_initialize(params: types.InitializeParams) -> None:
        state.options = _merge_client_options(state, params.initialization_options)
        state.client_name = params.client_info.name if params.client_info else ""
        log_debug(
            "lsp.initialized", client=state.client_name, trusted=state.options.workspace_trusted
        )
        sync_workspace_folders()

    state.feature(types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS)(lambda _: sync_workspace_folders())
    state.feature(HIDDEN_DOCUMENTS_METHOD)(
        lambda params: state.set_hidden_documents(params["uris"])
    )
    state.feature(types.INITIALIZED)(lambda _: watcher.start_watching())
    state.feature(types.SHUTDOWN)(lambda _: watcher.stop_watching())


def _merge_client_options(state: ServerState, client_options: object) -> ServerOptions:
    """Return `state.options` merged with `client_options`, the `initializationOptions` value."""
    options = state.options
    if not isinstance(client_options, dict):
        return options
    paths_by_key = {}
    for key in ("dirs", "pluginDirs"):
        value = client_options.get(key) or []
        if not (isinstance(value, list) and all(isinstance(path, str) for path in value)):
            state.show_message(
                f"The initialization option `{key}` must be a list of paths; got {value!r:.100}. "
                "The option is ignored."
            )
            value = []
        paths_by_key[key] = value
    return ServerOptions(
        [*options.dirs, *paths_by_key["dirs"]],
        [*options.plugin_dirs, *paths_by_key["pluginDirs"]],
        client_options.get("workspaceTrusted", True) is True,
        client_options.get("questions") is True,
    )
