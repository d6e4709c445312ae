"""Converts between a document's offsets and the client's positions."""

from lsprotocol import types
from pygls.uris import from_fs_path

from skillsd.api.editor import EditorDocument
from skillsd.api.types import Span

# The codec of each position encoding, and the size of its code unit in bytes.
_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


def make_file_start_location(path: str) -> types.Location:
    start = types.Position(0, 0)
    return types.Location(from_fs_path(path) or "", types.Range(start, start))


class ClientDocument:
    """An `EditorDocument` with the client's `uri`, `version` and position `encoding`."""

    def __init__(
        self, uri: str, content: EditorDocument, encoding: str, version: int | None = None
    ) -> None:
        self.uri, self.content, self.version = uri, content, version
        self._codec, self._unit_size = _CODECS[encoding]

    def apply_change(self, change: types.TextDocumentContentChangeEvent) -> None:
        if isinstance(change, types.TextDocumentContentChangePartial):
            span = self.to_offset(change.range.start), self.to_offset(change.range.end)
            self.content.replace_span(span, change.text)
        else:
            self.content.replace_text(change.text)

    def _count_code_units(self, text: str) -> int:
        if text.isascii():
            return len(text)
        return len(text.encode(self._codec, "surrogatepass")) // self._unit_size

    def to_offset(self, position: types.Position) -> int:
        """Convert `position` to an offset, clamped to its line and to the text."""
        text, line_starts = self.content.text, self.content.line_starts
        if position.line >= len(line_starts):
            return len(text)
        start = line_starts[position.line]
        end = (
            line_starts[position.line + 1] - 1
            if position.line + 1 < len(line_starts)
            else len(text)
        )
        unit_count = position.character
        if position.line == 0:
            unit_count = max(unit_count - self._count_code_units(self.content.bom), 0)
        line = text[start : min(end, start + unit_count)]
        if line.isascii():
            return start + len(line)
        prefix = line.encode(self._codec, "replace")[: unit_count * self._unit_size]
        return start + len(prefix.decode(self._codec, "ignore"))

    def to_position(self, offset: int) -> types.Position:
        content = self.content
        line_index = content.get_line_index(offset)
        prefix = content.text[content.line_starts[line_index] : offset]
        if line_index == 0:
            prefix = content.bom + prefix
        return types.Position(line_index, self._count_code_units(prefix))

    def to_range(self, span: Span) -> types.Range:
        return types.Range(self.to_position(span[0]), self.to_position(span[1]))

    def make_edit(self, span: Span, text: str) -> types.TextEdit:
        """Return an edit that replaces `span` with `text`, in the document's line endings."""
        return types.TextEdit(self.to_range(span), self.content.convert_newlines(text))
