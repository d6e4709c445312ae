"""The parsed form of a skill file, shared by the runtime, the linter and the editor."""

import re
from functools import cached_property
from typing import NamedTuple
lazy from bisect import bisect_right

from skillsd.format import values
from skillsd.format.fields import find_field, fold_key
from skillsd.format.findings import FILE_LIMIT, FRONTMATTER_LIMIT, Finding, LimitExceededError, Span
from skillsd.format.frontmatter import Entry, read_entries
from skillsd.format.irregularities import Irregularity, list_irregularities
from skillsd.format.metadata import SkillMetadata
from skillsd.spelling import suggest_correction
lazy from skillsd.format.body import Body, parse_body

_OPENING_DELIMITER_PATTERN = re.compile(r"(?:[^\S\n]*+\n)*+([^\S\n]*+)---[^\S\n]*+(?:\n|\Z)")
_CLOSING_DELIMITER_PATTERN = re.compile(r"\n([^\S\n]*+)---[^\S\n]*+(?:\n|\Z)")
_BLANK_LINES_PATTERN = re.compile(r"(?:[^\S\n]*+\n)*+")
_FIRST_TEXT_LINE_PATTERN = re.compile(
    r"^[^\S\n]*+(?:#++(?!\S))?+[^\S\n]*+(?!-{3,}\s*?$)(\S.*)", re.M
)
_DISABLE_KEY_LINE_PATTERN = re.compile(r"^disable\W?model\W?invocation\b.*", re.I | re.M)
# Rarely needed, so compiled on use.
_OPENCODE_AUTOINVOKE_PATTERN = r"(?i)opencode\W{1,6}autoinvoke\W{1,6}(\w*)"
_SYMLINK_TARGET_PATTERN = r"(?i)(?:\.\.?/|/)[^\s`]*\.md\n?"


class Position(NamedTuple):
    """A zero-based line and column. The column counts characters."""

    line: int
    column: int


class Document:
    """A parsed file. Every span refers to `text`, which has LF line endings and no BOM."""

    def __init__(
        self, text: str, findings: list[Finding], has_byte_order_mark: bool = False
    ) -> None:
        self.text, self._has_byte_order_mark = text, has_byte_order_mark
        self.findings = findings
        #: The span between the `---` lines, or to the end of the text if the second is missing.
        self.frontmatter: Span | None = None
        self.body_start = 0
        #: Every top-level key in order, duplicates and unknown ones included.
        self.entries: list[Entry] = []
        self._entries_by_name: dict[str, Entry] = {}
        self._lists_by_name: dict[str, tuple[str, ...]] = {}
        try:
            self._read_frontmatter()
            self.metadata = self._read_metadata()
        except LimitExceededError as error:
            findings.append(Finding("limit-exceeded", str(error)))
        for finding in findings:
            if finding.is_fatal:
                line = self.get_position(finding.span[0]).line + 1
                self.metadata = SkillMetadata(error=finding.message, error_line=line)

    def get_entry(self, name: str) -> Entry | None:
        """Return the last entry for the key `name`, ignoring letter case and separators."""
        if name in self._entries_by_name:
            return self._entries_by_name[name]
        field = find_field(name)
        return self._entries_by_name.get(field.name if field else fold_key(name))

    def get_text(self, name: str) -> str:
        """Return the stripped value of the key `name`, or "" if it is absent or not a string."""
        entry = self.get_entry(name)
        return entry.value.strip() if entry and isinstance(entry.value, str) else ""

    def get_list(self, name: str) -> tuple[str, ...]:
        """Return the value of the key `name` as a list, splitting strings at separators."""
        entry = self.get_entry(name)
        if entry is None:
            return ()
        if name not in self._lists_by_name:
            on_spaces = not entry.field or entry.field.value_type != "globs"
            items = entry.value if isinstance(entry.value, list) else [entry.value]
            self._lists_by_name[name] = tuple(
                part
                for item in items
                if isinstance(item, str)
                for part in values.split_list(item, on_spaces=on_spaces)
            )
        return self._lists_by_name[name]

    @property
    def body_text(self) -> str:
        return self.text[self.body_start :]

    @cached_property
    def body(self) -> Body:
        declares_arguments = bool(self.metadata.argument_hint or self.metadata.arguments)
        return parse_body(self.text, self.body_start, self.metadata.arguments, declares_arguments)

    @cached_property
    def has_command_marker(self) -> bool:
        """Whether a `!` is next to a backtick. If not, `body` has no commands to parse."""
        return "!" in self.text and re.search("!(?:`|(?<=`!))", self.text) is not None

    def get_position(self, offset: int) -> Position:
        line = bisect_right(self.line_starts, offset) - 1
        return Position(line, offset - self.line_starts[line])

    @cached_property
    def line_starts(self) -> list[int]:
        return compute_line_starts(self.text)

    def _read_frontmatter(self) -> None:
        """Set `frontmatter`, `body_start` and `entries`, and record any findings."""
        text = self.text
        opening = _OPENING_DELIMITER_PATTERN.match(text)
        if opening is None:
            if len(text) < 1024 and re.fullmatch(_SYMLINK_TARGET_PATTERN, text):
                message = (
                    f"The file contains only the path `{text.strip()}`: it is a symbolic link that "
                    "was checked out as text. Set git's `core.symlinks` to true, or replace the "
                    "file with a copy of the link target."
                )
                self.findings.append(Finding("link-as-text", message, (0, len(text.strip()))))
            return
        start = opening.end()
        closing = _find_closing_delimiter(text, start, opening[1])
        if closing is None:
            self.frontmatter = (start, len(text))
            message = (
                "The frontmatter has no closing delimiter, so its fields are ignored and the "
                "model cannot invoke this skill. Add a line `---` after the last field."
            )
            offset = opening.end(1)
            self.findings.append(Finding("unclosed-frontmatter", message, (offset, offset + 3)))
            return
        self.frontmatter = (start, closing.start() + 1)
        blank_lines = _BLANK_LINES_PATTERN.match(text, closing.end())
        self.body_start = blank_lines.end() if blank_lines else closing.end()
        if _exceeds_byte_limit(text[start : closing.start() + 1], FRONTMATTER_LIMIT):
            size = len(text[start : closing.start() + 1].encode(errors="replace"))
            raise LimitExceededError(
                f"The frontmatter has {size:,} bytes, which exceeds the limit of 64 KiB. "
                "Move text to the body."
            )
        self.entries = read_entries(text, self.frontmatter, self.findings)
        self._entries_by_name = {
            entry.field.name if entry.field else fold_key(entry.key): entry
            for entry in self.entries
        }

    def _read_metadata(self) -> SkillMetadata:
        """Build the metadata from the entries, and record a finding for each invalid boolean."""
        entries = self._entries_by_name
        description = self.get_text("description")
        if not description and (
            first_line := _FIRST_TEXT_LINE_PATTERN.search(self.text, self.body_start)
        ):
            description = first_line[1][:FRONTMATTER_LIMIT]
        is_closed = self.frontmatter is None or self.body_start > 0
        is_manual = self._read_boolean("disable-model-invocation", default=False)
        if "disable-model-invocation" not in entries and (
            malformed_line := self._find_malformed_disable_line()
        ):
            message = (
                f"The line {malformed_line[0][:60]!r} is not a valid YAML entry, so "
                "`disable-model-invocation` is treated as true. "
                "Write `disable-model-invocation: true`."
            )
            self.findings.append(Finding("bad-value", message, malformed_line.span()))
            is_manual = True
        manual_key = "" if is_manual else self._find_alternative_disable_key()
        paths = self.get_list("paths") if "paths" in entries else ()
        return SkillMetadata(
            self.get_text("name"),
            _collapse_whitespace(description),
            _collapse_whitespace(self.get_text("when_to_use")) if "when_to_use" in entries else "",
            _collapse_whitespace(self.get_text("argument-hint"))
            if "argument-hint" in entries
            else "",
            self.get_list("arguments") if "arguments" in entries else (),
            is_closed and not (is_manual or manual_key),
            self._read_boolean("user-invocable", default=True),
            paths if paths and values.build_gitignore_lines(paths) else (),
            "context" in entries and self.get_text("context").lower() == "fork",
            len(self.findings),
            manual_key=manual_key,
            disabled="disabled" in entries
            and values.parse_boolean(self.get_text("disabled")) is True,
            irregularities=self._list_irregularities(),
        )

    def _list_irregularities(self) -> tuple[Irregularity, ...]:
        if self.frontmatter is None:
            return ("no-frontmatter",)
        irregularities = list_irregularities(self.text, self.entries, self.findings)
        return ("byte-order-mark", *irregularities) if self._has_byte_order_mark else irregularities

    def find_misspelt_entry(self, name: str) -> Entry | None:
        """Return an entry whose unknown key is a typo for the field `name`, if `name` is absent."""
        if name in self._entries_by_name:
            return None
        for entry in self.entries:
            if entry.field is None and suggest_correction(fold_key(entry.key), [fold_key(name)]):
                return entry
        return None

    def _find_alternative_disable_key(self) -> str:
        """Return the key of a misspelt `disable-model-invocation`, or of OpenCode's equivalent."""
        misspelt = self.find_misspelt_entry("disable-model-invocation")
        if misspelt and values.parse_boolean(str(misspelt.value)) is not False:
            return misspelt.key
        if (metadata := self._entries_by_name.get("metadata")) is None:
            return ""
        # Matched as text, because invalid YAML leaves `metadata` unparsed.
        setting = re.search(_OPENCODE_AUTOINVOKE_PATTERN, str(metadata.value))
        is_manual = setting and values.parse_boolean(setting[1]) is not True
        return "metadata.opencode/autoinvoke" if is_manual else ""

    def _find_malformed_disable_line(self) -> re.Match[str] | None:
        """Return a `disable-model-invocation` line that YAML did not parse as a key, if any."""
        if not (self.findings and self.frontmatter and self.body_start):
            return None
        return _DISABLE_KEY_LINE_PATTERN.search(self.text, *self.frontmatter)

    def _read_boolean(self, name: str, *, default: bool) -> bool:
        """Return the boolean field `name`, `default` if it is absent, or True if it is invalid."""
        entry = self._entries_by_name.get(name)
        if entry is None:
            return default
        flag = values.parse_boolean(self.get_text(name))
        if flag is None:
            message = (
                f"`{name}` must be true or false; got {entry.value!r:.40}. "
                "The value is treated as true until it is corrected."
            )
            span = entry.value_span if entry.value else entry.key_span
            self.findings.append(Finding("bad-value", message, span))
        return flag is not False


def _collapse_whitespace(text: str) -> str:
    is_collapsed = text.isprintable() and "  " not in text
    return text.strip() if is_collapsed else " ".join(text.split())


def _find_closing_delimiter(text: str, start: int, indent: str) -> re.Match[str] | None:
    """Return the first `---` line from `start` that closes the frontmatter, if any.

    An indented `---` may be part of a value, so it must have the opening delimiter's `indent`.
    """
    match = _CLOSING_DELIMITER_PATTERN.search(text, start - 1)
    while match and match[1] not in ("", indent):
        match = _CLOSING_DELIMITER_PATTERN.search(text, match.end() - 1)
    return match


def _exceeds_byte_limit(text: str, limit: int) -> bool:
    """Return whether `text` is longer than `limit` bytes in UTF-8."""
    return len(text) * 4 > limit and len(text.encode(errors="replace")) > limit


def normalize_line_endings(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def compute_line_starts(text: str) -> list[int]:
    return [0, *(match.end() for match in re.finditer("\n", text))]


def make_failed_document(finding: Finding) -> Document:
    """Return an empty document that contains `finding`, for a file that cannot be read."""
    return Document("", [finding])


def parse_document(text: str) -> Document:
    """Parse `text`. Invalid or oversized input produces findings, not exceptions."""
    if _exceeds_byte_limit(text, FILE_LIMIT):
        message = (
            f"The file has {len(text.encode(errors='replace')):,} bytes, which exceeds the limit "
            "of 1 MiB. Move content to supporting files."
        )
        return make_failed_document(Finding("limit-exceeded", message))
    has_byte_order_mark = text.startswith("\ufeff")
    text = normalize_line_endings(text.lstrip("\ufeff"))
    if "\0" in text:
        message = (
            f"The file is not UTF-8 text: byte 0x00 (NUL) at character offset {text.index('\0')} "
            "indicates UTF-16 or binary data. Re-encode the file as UTF-8."
        )
        return make_failed_document(Finding("not-utf8", message))
    return Document(text, [], has_byte_order_mark)


def parse_document_bytes(data: bytes) -> Document:
    """Parse `data` as UTF-8. A decoding error produces a fatal finding at the invalid byte."""
    try:
        return parse_document(data.decode())
    except UnicodeDecodeError as error:
        valid_prefix = parse_document(data[: error.start].decode()).text
        message = (
            f"The file is not valid UTF-8: byte 0x{data[error.start]:02X} at offset {error.start}. "
            "Re-encode the file from UTF-16 or its Windows code page to UTF-8."
        )
        return Document(
            valid_prefix, [Finding("not-utf8", message, (len(valid_prefix), len(valid_prefix)))]
        )
