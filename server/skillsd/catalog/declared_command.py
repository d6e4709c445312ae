"""A command that a plugin's manifest declares in its `commands` map."""

from typing import NamedTuple
lazy import json
lazy from zlib import crc32

lazy from skillsd.format.document import Document, parse_document


class DeclaredCommand(NamedTuple):
    name: str
    #: The inline Markdown, or None if the command has a source file.
    content: str | None
    #: The frontmatter keys that the manifest sets, each with its value.
    fields: tuple[tuple[str, str | tuple[str, ...]], ...]

    def compute_fingerprint(self) -> int:
        return crc32(json.dumps(self).encode())

    def apply_fields(self, document: Document) -> Document:
        """Return `document` with `fields` replacing the same keys of its frontmatter."""
        text, span = document.text, document.frontmatter
        if not self.fields or document.metadata.error or (span and not document.body_start):
            return document
        lines = "".join(
            f"{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in self.fields
        )
        if span is None:
            return parse_document(f"---\n{lines}---\n{text}")
        end = span[1]
        text = text[:end] + lines + text[end:]
        for entry in reversed(document.entries):
            if entry.field and entry.field.name in dict(self.fields):
                text = text[: entry.key_span[0]] + text[end:]
            end = entry.key_span[0]
        return parse_document(text)
