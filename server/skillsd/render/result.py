"""A rendered skill, and its output formats for front ends."""

from typing import Any, Literal, NamedTuple
lazy from html import escape

from skillsd.catalog.skill import Skill
from skillsd.catalog.skill_files import LISTED_FILE_LIMIT
from skillsd.format.document import Document
from skillsd.settings.permission_rules import PermissionRule
from skillsd.system.text import escape_closing_tag


class Attachment(NamedTuple):
    """The text of a file, or the listing of a directory, that an `@path` mention attaches."""

    path: str
    text: str


class CommandReport(NamedTuple):
    """One of a skill's commands, with its line number and permission decision."""

    line: int
    #: The command text with placeholder values substituted.
    command: str
    #: The gate's verdict, before any approval prompt.
    verdict: Literal["allow", "ask", "deny"]
    reason: str


class Rendered(NamedTuple):
    """The result of invoking a skill."""

    name: str
    #: The rendered body alone. `message` is the form to give a model.
    text: str
    directory: str
    context: Literal["inline", "fork"]
    #: The agent that a fork runs in; None when inline.
    agent: str | None
    #: The skill's other files, relative to `directory`.
    files: list[str]
    attachments: list[Attachment]
    commands: list[CommandReport]
    #: Notices for the reader, such as a nested variant or an omitted attachment.
    notes: list[str]
    #: The `allowed-tools` that take effect: none for an untrusted project's skill.
    grants: list[PermissionRule]
    #: The rules of `disallowed-tools`.
    removals: list[PermissionRule]
    #: Private files that store command output too long to insert.
    output_files: list[str]
    variables: dict[str, str]
    skill: Skill
    document: Document

    @property
    def allowed_tools(self) -> list[str]:
        """The text of each rule in `grants`, with variables expanded."""
        return [rule.expand_variables(rule.written) for rule in self.grants]

    @property
    def text_with_attachments(self) -> str:
        """The body followed by its attachments, which replaces an invocation in a document."""
        attachment_sections = (
            _wrap_in_tag("file", "path", attachment.path, attachment.text)
            for attachment in self.attachments
        )
        return "\n\n".join([self.text.strip("\n"), *attachment_sections])

    @property
    def message(self) -> str:
        """The text for a model: body, attachments, notes, skill directory and bundled files."""
        sections = [self.text_with_attachments, *self.notes]
        if not self.skill.is_command:
            sections.append(f"Relative paths in this skill start from {self.directory}")
        if self.files:
            file_lines = [f"- {self.directory}/{file}" for file in self.files]
            truncation_lines = (
                ["- and perhaps more"] if len(self.files) == LISTED_FILE_LIMIT else []
            )
            sections.append(
                "\n".join(["Its other files, to read when needed:", *file_lines, *truncation_lines])
            )
        return _wrap_in_tag("skill", "name", self.name, "\n\n".join(sections))

    def to_json(self) -> dict[str, Any]:
        """Return the JSON-serializable representation that front ends output."""
        return {
            "name": self.name,
            "text": self.text,
            "full_text": self.text_with_attachments,
            "directory": self.directory,
            "context": self.context,
            "agent": self.agent,
            "allowed_tools": self.allowed_tools,
            "disallowed_tools": [rule.written for rule in self.removals],
            "files": self.files,
            "attachments": [attachment._asdict() for attachment in self.attachments],
            "commands": [command._asdict() for command in self.commands],
            "notes": self.notes,
        }


def _wrap_in_tag(tag: str, attribute: str, value: str, content: str) -> str:
    content = escape_closing_tag(content.rstrip("\n"), tag)
    return f'<{tag} {attribute}="{escape(value)}">\n{content}\n</{tag}>'
