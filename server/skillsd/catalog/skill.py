"""A discovered skill and its location. The skill file is read on demand."""

import os
from typing import Literal, NamedTuple
lazy import errno

from skillsd.catalog.declared_command import DeclaredCommand
from skillsd.format.findings import FILE_LIMIT, Finding
from skillsd.format.metadata import SkillMetadata
from skillsd.system.files import read_bytes
lazy from skillsd.format import document
lazy from skillsd.format.codex_policy import is_implicit_invocation_forbidden
lazy from skillsd.format.document import Document

Scope = Literal[
    "enterprise", "personal", "project", "nested", "agent", "extra", "plugin", "bundled"
]
Actor = Literal["user", "model"]
#: What put the plugin in place. Claude Code itself loads `claude-code` and `skills-dir` plugins.
PluginOrigin = Literal["inline", "claude-code", "skillsd", "skills-dir"]
PluginFormat = Literal["claude-code", "agent-plugins"]
#: The grouping directory, in the `agent` scope, that contains only learned skills.
LEARNED_DIRECTORY_NAME = ".learned"
CODEX_POLICY_FILE = os.path.join("agents", "openai.yaml")


class Plugin(NamedTuple):
    name: str
    #: `name@marketplace`, as in `enabledPlugins`.
    id: str
    root: str
    data_directory: str
    agent_paths: tuple[str, ...] = ()
    format: PluginFormat = "claude-code"
    #: False if the plugin belongs to an untrusted project. Nothing of it may then run.
    trusted: bool = True
    origin: PluginOrigin = "inline"


class Location(NamedTuple):
    """A directory that is scanned for skills or commands."""

    path: str
    scope: Scope
    content_kind: Literal["skills", "commands"] = "skills"
    #: For a nested location, the directory whose files activate it.
    package: str = ""
    plugin: Plugin | None = None
    #: The project root if the project is untrusted. Symbolic links must resolve inside it.
    untrusted_root: str = ""
    #: Whether the directory belongs to one client other than Claude Code, as `.cursor/skills` does.
    is_other_client: bool = False
    #: Whether skills are also searched for in grouping directories.
    has_groups: bool = True
    #: The manifest's declaration, if the location is one command of a `commands` map.
    command: DeclaredCommand | None = None


class Skill:
    """A discovered skill or command file, whose metadata is loaded on demand."""

    __slots__ = (
        "cached_codex_disabled",
        "cached_metadata",
        "fingerprint",
        "location",
        "name",
        "path",
        "plain_directory_fingerprint",
        "policy_fingerprint",
        "real_path",
    )

    def __init__(
        self, name: str, path: str, real_path: str, location: Location, fingerprint: int
    ) -> None:
        self.name = name
        #: The `SKILL.md` or command file as discovered, with symbolic links unresolved.
        self.path = path
        self.real_path = real_path
        self.location = location
        #: A value that changes whenever the file changes.
        self.fingerprint = fingerprint
        self.cached_metadata: SkillMetadata | None = None
        self.cached_codex_disabled: bool | None = None
        #: The fingerprint of the skill's `CODEX_POLICY_FILE`, if a rescan has found that file.
        self.policy_fingerprint: int | None = None
        #: The fingerprint of `directory`, if the last scan found it in `PlainDirectories`.
        self.plain_directory_fingerprint: int | None = None

    def __repr__(self) -> str:
        return f"Skill({self.name!r}, {self.path!r})"

    @property
    def scope(self) -> Scope:
        return self.location.scope

    @property
    def directory(self) -> str:
        return os.path.dirname(self.path)

    @property
    def is_command(self) -> bool:
        return self.location.content_kind == "commands"

    @property
    def is_learned(self) -> bool:
        group = os.path.basename(os.path.dirname(self.directory))
        return self.scope == "agent" and group == LEARNED_DIRECTORY_NAME

    @property
    def trusted(self) -> bool:
        """Whether the skill's commands, scripts, hooks and grants may take effect."""
        return not self.location.untrusted_root

    @property
    def metadata(self) -> SkillMetadata:
        """The parsed frontmatter. Call `Catalog.load_metadata` before reading it for all skills."""
        if self.cached_metadata is None:
            self.cached_metadata = self.extract_metadata(self.load_document())
        return self.cached_metadata

    def is_codex_invocation_disabled(self) -> bool:
        """Return whether `CODEX_POLICY_FILE` forbids implicit invocation or is unreadable."""
        if self.cached_codex_disabled is None:
            path = self.path[: self.path.rfind(os.sep) + 1] + CODEX_POLICY_FILE
            has_policy = os.access(path, os.F_OK) and not self.is_command
            try:
                data = read_bytes(path, FILE_LIMIT) if has_policy else b""
            except OSError:
                return True
            self.cached_codex_disabled = has_policy and is_implicit_invocation_forbidden(data)
        return self.cached_codex_disabled

    def extract_metadata(self, document: Document) -> SkillMetadata:
        """Return the metadata of `document`. A command file ignores `name` and `paths`."""
        metadata = document.metadata
        return metadata._replace(name="", paths=()) if self.is_command else metadata

    def load_document(self) -> Document:
        """Read and parse the current content of the skill's file on disk."""
        command = self.location.command
        if command is None:
            return read_document(self.real_path)
        if command.content is None:
            return command.apply_fields(read_document(self.real_path))
        return command.apply_fields(document.parse_document(command.content))

    def copy_with_name(self, name: str) -> Skill:
        copy = Skill(name, self.path, self.real_path, self.location, self.fingerprint)
        copy.cached_metadata = self.cached_metadata
        return copy


def read_document(path: str) -> Document:
    """Read and parse the file `path`. A read error becomes a fatal finding instead of raising."""
    try:
        return document.parse_document_bytes(read_bytes(path, FILE_LIMIT))
    except OSError as error:
        if error.errno == errno.EFBIG:
            message = (
                f"Cannot load {os.path.basename(path)}: {error.strerror}. "
                "Move reference material to separate files."
            )
            return document.make_failed_document(Finding("limit-exceeded", message))
        return document.make_failed_document(
            Finding("unreadable", f"{error.strerror}. The path must be a readable file.")
        )
