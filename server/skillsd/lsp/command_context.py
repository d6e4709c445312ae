"""What the handler of a `workspace/executeCommand` request receives."""

from collections.abc import Awaitable, Callable
from typing import Any

import msgspec
from lsprotocol import types

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.lsp.state import ServerState


class Arguments(msgspec.Struct, kw_only=True):
    """A command's single argument object. Field names are its public keys."""

    #: Selects the workspace folder.
    uri: str = ""


class NameArguments(Arguments):
    name: str


class CommandContext:
    """The workspace folder that a command runs in, and the client's progress token."""

    def __init__(self, state: ServerState, uri: str, token: types.ProgressToken | None) -> None:
        workspace_folder = state.get_workspace_folder(uri)
        self.state, self.token = state, token
        self.host, self.files = workspace_folder.host, workspace_folder.files

    def require_trusted_workspace(self) -> None:
        if not self.state.options.workspace_trusted:
            message = (
                "The editor does not trust the workspace (`workspaceTrusted` is false), so "
                "skills can only be previewed. "
                "Trust the workspace in the editor."
            )
            raise SkillsdError(ErrorCode.PERMISSION_DENIED, message)


#: The argument schema and the handler of each command.
type CommandTable = dict[
    str, tuple[type[Arguments], Callable[[CommandContext, Any], Awaitable[object]]]
]
