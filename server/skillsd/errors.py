"""The exception that skillsd raises, its stable codes, and the record of a non-fatal problem."""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple


class ErrorCode(StrEnum):
    """The stable value of `SkillsdError.code`. docs/reference/errors.md has each docstring."""

    AGENT_FAILED = "agent-failed"
    """No routed agent returned an answer."""
    ALREADY_EXISTS = "already-exists"
    """The name or path to be created is in use."""
    BUSY = "busy"
    """Another process or task held a lock until the timeout."""
    COMMAND_FAILED = "command-failed"
    """A skill's command or script failed, timed out or exceeded a limit."""
    DANGEROUS_SKILL = "dangerous-skill"
    """The security scan reported a blocking finding."""
    DIGEST_MISMATCH = "digest-mismatch"
    """The fetched files do not match the recorded digest."""
    FORBIDDEN = "forbidden"
    """The registry token does not permit the operation."""
    INCOMPLETE_SEARCH = "incomplete-search"
    """A rename could not search every file for references."""
    INSTALLED = "installed"
    """The skill is recorded in a lock file, so it cannot be renamed."""
    INVALID_AGENT = "invalid-agent"
    """An agent file did not load."""
    INVALID_ARGUMENT = "invalid-argument"
    """An argument has the wrong type or value."""
    INVALID_CASE = "invalid-case"
    """An evaluation case is malformed."""
    INVALID_HANDBOOK = "invalid-handbook"
    """A routing handbook is malformed."""
    INVALID_LESSONS = "invalid-lessons"
    """A `lessons.json` file is malformed."""
    INVALID_LOCK = "invalid-lock"
    """`skillsd.lock` is malformed."""
    INVALID_NAME = "invalid-name"
    """A skill name has characters or a length that is not allowed."""
    INVALID_PLUGIN = "invalid-plugin"
    """A plugin's manifest or a marketplace file is malformed."""
    INVALID_PROMPTS = "invalid-prompts"
    """A file of trigger test prompts is malformed."""
    INVALID_REPLY = "invalid-reply"
    """A model's reply does not match the requested JSON schema."""
    INVALID_REQUEST = "invalid-request"
    """The registry received a malformed HTTP request."""
    INVALID_RESPONSE = "invalid-response"
    """The registry sent a malformed HTTP response."""
    INVALID_SETTINGS = "invalid-settings"
    """A settings, configuration or trust file is malformed or has an invalid value."""
    INVALID_SKILL = "invalid-skill"
    """A skill's file did not load."""
    INVALID_SOURCE = "invalid-source"
    """An install source could not be parsed."""
    INVALID_VERSION = "invalid-version"
    """A version is missing or malformed."""
    IO_ERROR = "io-error"
    """The operating system reported an error."""
    JUDGE_FAILED = "judge-failed"
    """The router could not score an agent's answer."""
    LIMIT_EXCEEDED = "limit-exceeded"
    """An input exceeds a documented limit."""
    LOCAL_EDIT = "local-edit"
    """The operation would discard local changes to an installed skill."""
    MODEL_FAILED = "model-failed"
    """The request to the model provider failed."""
    NEWER_FORMAT = "newer-format"
    """A later version of skillsd wrote the file or database."""
    NO_CASES = "no-cases"
    """The target of `eval` has no case that can run."""
    NO_EMBEDDINGS = "no-embeddings"
    """The embedding model or the `semantic` extra is missing, or the model did not load."""
    NO_LOCK = "no-lock"
    """The command needs `skillsd.lock`, which does not exist."""
    NO_MATCH = "no-match"
    """The text that `Edit` must replace occurs zero times or more than once."""
    NO_MODEL = "no-model"
    """No model is configured, or its key or endpoint is missing or invalid."""
    NO_PROMPTS = "no-prompts"
    """The skill has no trigger test prompts."""
    NO_SANDBOX = "no-sandbox"
    """No sandbox is available to run the script."""
    NO_SKILL = "no-skill"
    """The source or directory has no SKILL.md."""
    NOT_FOUND = "not-found"
    """A file, directory or program does not exist."""
    NOT_INVOCABLE = "not-invocable"
    """The actor may not invoke the skill."""
    NOT_OURS = "not-ours"
    """The directory was not installed by skillsd."""
    OVERRIDDEN = "overridden"
    """A setting with higher precedence decides whether the skill is enabled."""
    OUT_OF_SYNC = "out-of-sync"
    """`sync --check` found a skill that differs from the lock file."""
    PERMISSION_DENIED = "permission-denied"
    """A rule, a hook or the user denied the action, or approval was unavailable."""
    PINNED = "pinned"
    """A running entrypoint has pinned the version."""
    REGISTRY_UNAVAILABLE = "registry-unavailable"
    """The registry or its database could not be reached."""
    RESTRICTION_LOST = "restriction-lost"
    """A rename would detach a permission rule or override from the skill."""
    ROUTING_FAILED = "routing-failed"
    """A task in a routed batch raised an unexpected exception."""
    SECRET_FILE = "secret-file"
    """A file to be installed or published contains credentials."""
    SEVERAL_PLUGINS = "several-plugins"
    """The source has several plugins and none was selected."""
    SEVERAL_SKILLS = "several-skills"
    """The source has several skills and none was selected."""
    SOURCE_UNAVAILABLE = "source-unavailable"
    """The source could not be fetched."""
    STALE_FILE = "stale-file"
    """The file has unsaved changes, or changed since it was last read."""
    TIMEOUT = "timeout"
    """The operation exceeded its timeout."""
    TOOL_FAILED = "tool-failed"
    """A tool call failed."""
    TURN_LIMIT = "turn-limit"
    """The agent reached its maximum number of turns."""
    UNAUTHORIZED = "unauthorized"
    """The registry token is missing or invalid."""
    UNKNOWN_AGENT = "unknown-agent"
    """No agent has that name."""
    UNKNOWN_ENTRYPOINT = "unknown-entrypoint"
    """No entrypoint has that name."""
    UNKNOWN_LESSON = "unknown-lesson"
    """No lesson has that id or skill name."""
    UNKNOWN_MODEL = "unknown-model"
    """The model's provider is not recognized."""
    UNKNOWN_PLUGIN = "unknown-plugin"
    """No plugin has that name."""
    UNKNOWN_QUESTION = "unknown-question"
    """An MCP client answered a question that is not pending."""
    UNKNOWN_RUN = "unknown-run"
    """No recorded run has that id."""
    UNKNOWN_SKILL = "unknown-skill"
    """No skill, or no version of it, has that name."""
    UNKNOWN_TOKEN = "unknown-token"
    """No registry token has that name."""
    UNKNOWN_TOOL = "unknown-tool"
    """No tool has that name."""
    UNMET_DEPENDENCY = "unmet-dependency"
    """A plugin's dependency is missing, outside its version range, cyclic or still needed."""
    UNREADABLE = "unreadable"
    """A file is binary, too large or otherwise unreadable as text."""
    UNSAFE_LINK = "unsafe-link"
    """A symbolic link points outside the skill or project."""
    UNSAFE_PATH = "unsafe-path"
    """A file path is not portable or leaves the skill's directory."""
    UNSUPPORTED = "unsupported"
    """The request uses a feature that skillsd does not support."""
    USAGE = "usage"
    """The command line is invalid."""
    VERSION_EXISTS = "version-exists"
    """The version is already published with different content."""
    WRITE_FAILED = "write-failed"
    """The install directory could not be written."""


class SkillsdError(Exception):
    """A failure that the user can act on.

    `code` is a stable string, normally an `ErrorCode`; a registry of a later version may send
    others. `message` states the cause and the remedy. `details` contains further JSON values.
    """

    def __init__(
        self, code: str, message: str, details: Mapping[str, object] | None = None
    ) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.details = details or {}

    @classmethod
    def from_os_error(cls, error: OSError) -> SkillsdError:
        """Convert `error` to an `io-error` that names its file."""
        prefix = f"{error.filename}: " if error.filename else ""
        return cls(ErrorCode.IO_ERROR, f"{prefix}{error.strerror or error}.")

    def to_json(self) -> dict[str, object]:
        """Return the code, message and details as one JSON object."""
        return {"code": self.code, "message": self.message, **self.details}

    def __str__(self) -> str:
        return self.message


def get_error_code(error: BaseException) -> str:
    """Return the code of a `SkillsdError`, or else the class name of `error`. It is safe to log."""
    return error.code if isinstance(error, SkillsdError) else type(error).__name__


class Problem(NamedTuple):
    """A non-fatal defect in a file. `line` is 1-based, or 0 if the defect has no line."""

    path: str
    message: str
    line: int = 0

    def __str__(self) -> str:
        location = f"{self.path}:{self.line}" if self.line else self.path
        return f"{location}: {self.message}"
