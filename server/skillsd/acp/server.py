"""Runs the ACP agent on stdio."""

import asyncio
import os
import stat
import sys
from collections.abc import Sequence

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.system.startup import defer_pydantic_schema_build


def _require_streams() -> None:
    """Raise unless the event loop can poll stdin and stdout. It would wait forever on /dev/null."""
    for descriptor, name in enumerate(("stdin", "stdout")):
        mode = os.fstat(descriptor).st_mode
        if not (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or os.isatty(descriptor)):
            message = f"`skillsd acp` is started by an editor: its {name} must be a pipe."
            raise SkillsdError(ErrorCode.INVALID_ARGUMENT, message)


def serve_acp(dirs: Sequence[str] = (), plugin_dirs: Sequence[str] = ()) -> None:
    if sys.platform != "win32":
        _require_streams()
    with defer_pydantic_schema_build():
        from skillsd.acp.agent import SkillsAgent
        from skillsd.acp.decoding import install_message_decoder
    install_message_decoder()
    asyncio.run(SkillsAgent(dirs, plugin_dirs).serve_stdio())
