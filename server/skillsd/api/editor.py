"""An editor's documents and workspace folders, which the other `editor_*` modules query.

Those modules return protocol-independent values. Every offset and span counts characters of
`EditorDocument.text`.
"""

import os
import re
import threading
from bisect import bisect_right
from typing import Literal

from skillsd.api.host import Host
from skillsd.catalog.snapshot import Snapshot
from skillsd.errors import Problem
from skillsd.format.document import (
    Document,
    compute_line_starts,
    normalize_line_endings,
    parse_document,
)
from skillsd.format.findings import Span
from skillsd.format.names import CLAUDE_DIRECTORY_NAME, SKILL_FILE_NAME, is_skill_file_name
from skillsd.system import directories
lazy from skillsd.catalog.agents import is_agent_file
lazy from skillsd.ide.diagnostics import DocumentAnalysis

type DocumentKind = Literal["skill", "command", "agent", "prompt", "source"]

TOKEN_TYPES = ("parameter", "variable", "macro")
_PROSE_LANGUAGE_PATTERN = re.compile(
    r"(markdown|gfm|md|mdx|plaintext|text|txt|skill|prompt|instructions|chat(agent|mode)"
    r"|codecompanion|avante\w*|copilot-chat)(\..*)?|",
    re.I,
)
_PROSE_SUFFIXES = (".md", ".markdown", ".mdc", ".mdx", ".prompt")


def classify_document(uri: str, path: str | None, language: str) -> DocumentKind:
    """Return the kind of the document `uri`. `language` is the editor's language identifier."""
    name = os.path.basename(path or uri).lower()
    if is_skill_file_name(name):
        return "skill"
    if path and name.endswith(".md") and (kind := _classify_by_directory(path)):
        return kind
    if uri.startswith("untitled:") or name.endswith(_PROSE_SUFFIXES):
        return "prompt"
    # Some editors report every file that they have no mode for as plain text.
    if path and language in ("", "text", "plaintext") and "." in name and not name.endswith(".txt"):
        return "source"
    return "prompt" if _PROSE_LANGUAGE_PATTERN.fullmatch(language) else "source"


def _classify_by_directory(path: str) -> DocumentKind | None:
    """Return the kind of a Markdown file under a `commands` or `agents` directory, else None."""
    for directory in directories.iter_ancestors(os.path.dirname(path)):
        parent, name = os.path.split(directory)
        if name in ("commands", "agents") and (
            os.path.basename(parent) == CLAUDE_DIRECTORY_NAME
            or parent == directories.get_claude_config_directory()
            or os.path.isdir(os.path.join(parent, ".claude-plugin"))
        ):
            if name == "commands":
                return "command"
            return "agent" if is_agent_file(path) else "prompt"
    return None


def _detect_newline(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


class EditorDocument:
    """A document's unsaved content. It is used for editing and preview, and is never executed.

    `text` has no byte order mark and has LF line endings; `bom` and `newline` record the originals.
    """

    def __init__(self, path: str | None, raw_text: str, kind: DocumentKind = "source") -> None:
        #: The path that the editor reports, or None if the document is not a file.
        self.path = path
        self.kind = kind
        #: The result of the latest `editor_analysis.refresh_analysis`.
        self.analysis: DocumentAnalysis | None = None
        self._parsed_document: Document | None = None
        self._line_starts: list[int] | None = None
        self.replace_text(raw_text)

    @property
    def is_authored(self) -> bool:
        """Whether this is a skill, command or agent file."""
        return self.kind in ("skill", "command", "agent")

    @property
    def parsed(self) -> Document:
        """The parse of `text`, cached until the next edit."""
        if self._parsed_document is None:
            self._parsed_document = parse_document(self.text)
        return self._parsed_document

    @property
    def line_starts(self) -> list[int]:
        """The offset of each line, cached until the next edit."""
        if self._line_starts is None:
            self._line_starts = compute_line_starts(self.text)
        return self._line_starts

    def get_line_index(self, offset: int) -> int:
        """Return the 0-based line that contains `offset`."""
        return bisect_right(self.line_starts, offset) - 1

    def replace_text(self, raw_text: str) -> None:
        """Replace the document's text with `raw_text`."""
        self.newline = _detect_newline(raw_text)
        self.bom = "\ufeff" if raw_text.startswith("\ufeff") else ""
        self._set_text(normalize_line_endings(raw_text.removeprefix(self.bom)))

    def replace_span(self, span: Span, raw_text: str) -> None:
        """Replace the characters in `span` with `raw_text`."""
        self._set_text(
            self.text[: span[0]] + normalize_line_endings(raw_text) + self.text[span[1] :]
        )
        if "\n" in raw_text:  # an editor sends the line endings that the document now has
            self.newline = _detect_newline(raw_text)

    def convert_newlines(self, text: str) -> str:
        """Return `text` with this document's line endings."""
        return normalize_line_endings(text).replace("\n", self.newline)

    def _set_text(self, text: str) -> None:
        self.text = text
        self._parsed_document = self._line_starts = None


class EditorWorkspace:
    """One workspace folder of an editor, with separate skills, trust and open files."""

    def __init__(self, host: Host) -> None:
        self.host = host
        #: The workspace folder's path, with symbolic links resolved.
        self.directory = host.workspace.start
        #: The open files. The tuple is replaced atomically, so that another thread can read it.
        self.files: tuple[str, ...] = ()
        self._cached_snapshot: tuple[tuple[str, ...], Snapshot] | None = None
        self._lock = threading.Lock()

    @property
    def snapshot(self) -> Snapshot:
        """The latest snapshot. It reads the disk only if a file was opened or closed since."""
        cached = self._cached_snapshot
        return cached[1] if cached and cached[0] is self.files else self.refresh_snapshot()

    def refresh_snapshot(self) -> Snapshot:
        """Return a snapshot of the disk's current state, and store it as `snapshot`."""
        with self._lock:
            files = self.files
            self._cached_snapshot = (files, self.host.get_snapshot(files))
            return self._cached_snapshot[1]

    def resolve_path(self, document: EditorDocument) -> str:
        """Return the path of `document` in the catalog's form, or a placeholder if it has none."""
        return self.host.workspace.resolve_path(document.path or SKILL_FILE_NAME)

    def list_active_skills(self, snapshot: Snapshot, document: EditorDocument) -> dict[str, str]:
        """Map each nested or `paths` skill that `document` activates to the reason."""
        if document.path is None:
            return {}
        activations = snapshot.list_activations(self.resolve_path(document))
        return {skill.name: reason for skill, reason in activations}


def preload_catalog(snapshot: Snapshot) -> list[Problem]:
    """Load the skill metadata and aliases of `snapshot`, and return the load problems.

    Loading them in advance keeps that work out of the requests that run on each keystroke.
    """
    problems = snapshot.catalog.list_problems()
    snapshot.catalog.find_skill("")  # a failed lookup builds the alias index
    return problems
