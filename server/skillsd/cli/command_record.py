"""What the entry point and the click commands record about the running command."""


class CommandRecord:
    """The name and error code of the running command, for the debug log."""

    name = "skillsd"
    error_code: str | None = None
