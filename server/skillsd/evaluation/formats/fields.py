"""Reads JSON, YAML and Markdown case files into mappings that know the line of each field."""

import json
import json.scanner
import os
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self

import msgspec

from skillsd.errors import Problem
from skillsd.evaluation.cases import Suite
from skillsd.evaluation.patterns import validate_pattern
from skillsd.format.findings import LimitExceededError
from skillsd.format.yaml_nodes import Node, YamlSyntaxError, compose_node_tree
from skillsd.spelling import format_suggestion
from skillsd.system.files import format_decode_error, read_bytes
from skillsd.system.paths import is_inside
from skillsd.system.text import replace_surrogates

FILE_LIMIT = 8 << 20
_FRONTMATTER_PATTERN = re.compile(r"(\s*+---[^\S\n]*+\n)(.*?)(^---[^\S\n]*+$|\Z)", re.S | re.M)
_REQUIRED: Any = object()


class CaseError(Exception):
    """An error for a malformed case."""

    def __init__(self, path: str, line: int, message: str) -> None:
        self.problem = Problem(path, message, line)
        super().__init__(str(self.problem))


@contextmanager
def record_case_error(suite: Suite) -> Iterator[None]:
    """Add a `CaseError` in the block to `suite.errors`, so that the other cases are still read."""
    try:
        yield
    except CaseError as error:
        suite.errors.append(error.problem)


class _LocatedMapping(dict[str, Any]):
    line = 1
    key_lines: dict[str, int] = {}  # noqa: RUF012


class Fields:
    """A mapping in the file `path`. It records which keys were read, to report the others."""

    def __init__(self, value: object, path: str, line: int = 1, label: str = "A case") -> None:
        self.path, self.line = path, getattr(value, "line", line)
        if not isinstance(value, dict):
            raise CaseError(path, line, f"{label} must be a mapping; got {value!r:.60}.")
        self._values: dict[str, Any] = value
        self._requested_keys: set[str] = set()
        self._children: list[Fields] = []

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def get_line(self, key: str) -> int:
        line: int = getattr(self._values, "key_lines", {}).get(key, self.line)
        return line

    def make_error(self, key: str, message: str) -> CaseError:
        return CaseError(self.path, self.get_line(key), f"`{key}` {message}")

    def get_raw_value(self, key: str) -> Any:
        self._requested_keys.add(key)
        return self._values.get(key)

    def get_value(self, key: str, value_type: Any, default: Any = _REQUIRED) -> Any:
        """Return the field `key` as `value_type`, or `default` if it is absent or empty."""
        value = self.get_raw_value(key)
        if value is None or value == "":
            if default is _REQUIRED:
                raise self.make_error(key, "is missing or empty. Add a value.")
            return default
        try:
            return msgspec.convert(value, value_type, strict=False)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise self.make_error(key, f"is invalid ({error}); got {value!r:.60}.") from None

    def get_text(self, *keys: str) -> str:
        """Return the first of the string fields `keys` that is not blank, or an empty string."""
        texts = [self.get_value(key, str, "") for key in keys]
        return replace_surrogates(next((text for text in texts if text.strip()), ""))

    def get_items(self, key: str) -> list[Any]:
        """Return the list `key`. A single value is a list of one item."""
        value = self.get_raw_value(key)
        return value if isinstance(value, list) else [] if value in (None, "") else [value]

    def get_strings(self, key: str) -> list[str]:
        items = self.get_items(key)
        if not all(isinstance(item, str) for item in items):
            raise self.make_error(key, f"must be a list of strings; got {items!r:.60}.")
        return items

    def get_pattern(self, key: str, flags: str = "", default: str = "") -> str:
        """Return the regular expression `key`, after checking that it compiles with `flags`."""
        pattern: str = self.get_value(key, str, default)
        self.check_pattern(key, pattern, flags)
        return pattern

    def check_pattern(self, key: str, pattern: str, flags: str) -> None:
        """Raise a `CaseError` for the field `key` if `pattern` does not compile with `flags`."""
        try:
            validate_pattern(pattern, flags)
        except ValueError as error:
            message = f"is not a valid regular expression ({error}); got {pattern!r:.60}."
            raise self.make_error(key, message) from None

    def create_child(self, key: str, value: object) -> Self:
        """Return the mapping `value`, found under `key`. Its unread keys are reported too."""
        child = type(self)(value, self.path, self.get_line(key), f"`{key}`")
        self._children.append(child)
        return child

    def accept_keys(self, *keys: str) -> None:
        """Mark `keys` as documentation, which the format gives no effect."""
        self._requested_keys.update(keys)

    def reject_key(self, key: str) -> None:
        """Report `key` as unsupported although it was read."""
        self._requested_keys.discard(key)

    def iter_unsupported_fields(self) -> Iterator[Problem]:
        """Yield a warning for each key that was not read."""
        for key in self._values:
            if key not in self._requested_keys:
                suggestion = format_suggestion(key, sorted(self._requested_keys))
                message = f"The field `{key[:60]}` is not supported and has no effect.{suggestion}"
                yield Problem(self.path, message, self.get_line(key))
        for child in self._children:
            yield from child.iter_unsupported_fields()

    def resolve_path(self, key: str, raw_path: str, directory: str, root: str) -> str:
        """Return the real path of `raw_path`, relative to `directory`. It must be in `root`."""
        joined_path = os.path.join(directory, raw_path.replace("\\", "/").replace("\0", ""))
        if not is_inside(path := os.path.realpath(joined_path), root):
            message = f"path {raw_path!r:.200} is outside {root}. Move the file into it."
            raise self.make_error(key, message)
        if not os.path.exists(path):
            raise self.make_error(key, f"path {raw_path!r:.200} does not exist in {directory}.")
        return path


def read_text(path: str, root: str) -> str:
    """Return the text of the file `path`, which must resolve inside `root`, with LF line ends."""
    if not is_inside(os.path.realpath(path), root):
        raise CaseError(path, 1, f"The file links outside {root}. Replace the link with a copy.")
    try:
        data = read_bytes(path, FILE_LIMIT)
        text = data.decode(json.detect_encoding(data) if path.endswith(".json") else "utf-8-sig")
    except OSError as error:
        raise CaseError(path, 1, f"{error.strerror}. The path must be a readable file.") from None
    except UnicodeDecodeError as error:
        message = f"The file is {format_decode_error(error, data)}. Re-encode it as UTF-8."
        raise CaseError(path, error.object.count(b"\n", 0, error.start) + 1, message) from None
    if "\0" in text:
        raise CaseError(path, 1, "The file contains a NUL byte. Re-encode it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _create_line_lookup(text: str, first_line: int = 1) -> Callable[[int], int]:
    """Return a function that converts an offset in `text` to its line number."""
    newline_offsets = [match.start() for match in re.finditer("\n", text)]
    return lambda offset: first_line + bisect_left(newline_offsets, offset)


def parse_json(text: str, path: str) -> Any:
    """Return the JSON value in `text`. Each object knows the line on which it starts."""
    get_line, decoder = _create_line_lookup(text), json.JSONDecoder()
    parse_object = decoder.parse_object  # type: ignore[attr-defined]

    def parse_located_object(position: tuple[str, int], *arguments: object) -> tuple[object, int]:
        values, end_offset = parse_object(position, *arguments)
        mapping = _LocatedMapping(values)
        mapping.line = get_line(position[1] - 1)
        return mapping, end_offset

    # Only the pure Python scanner calls a replaced `parse_object`.
    vars(decoder)["parse_object"] = parse_located_object
    vars(decoder)["scan_once"] = vars(json.scanner)["py_make_scanner"](decoder)
    try:
        return decoder.decode(text)
    except json.JSONDecodeError as error:
        message = f"The file is not valid JSON ({error.msg}, column {error.colno})."
        raise CaseError(path, error.lineno, message) from None
    except (ValueError, RecursionError) as error:
        message = f"The JSON exceeds the parser's limit on nesting or number length: {error}."
        raise CaseError(path, 1, message) from None


def parse_yaml(text: str, path: str, first_line: int = 1) -> Fields:
    """Return the YAML mapping in `text`, which starts at `first_line` of the file `path`."""
    get_line = _create_line_lookup(text, first_line)

    def convert_node(node: Node) -> object:
        if isinstance(node.content, str):
            return node.content
        if node.style in ("list", "["):
            return list(map(convert_node, node.content))
        mapping = _LocatedMapping()
        mapping.line, mapping.key_lines = get_line(node.start), {}
        for key_node, value_node in node.list_pairs():
            key, line = str(key_node.to_value()), get_line(key_node.start)
            if key in mapping:
                raise CaseError(path, line, f"`{key[:60]}` occurs twice. Remove one of them.")
            mapping[key], mapping.key_lines[key] = convert_node(value_node), line
        return mapping

    try:
        root = compose_node_tree(text)
    except YamlSyntaxError as error:
        message = f"The file is not valid YAML ({error.reason})."
        raise CaseError(path, get_line(error.offset), message) from None
    except LimitExceededError as error:
        raise CaseError(path, first_line, str(error)) from None
    return Fields(convert_node(root) if root else {}, path, first_line, "The YAML document")


def parse_markdown(text: str, path: str) -> tuple[Fields, str]:
    """Return the frontmatter fields and the body of `text`."""
    match = _FRONTMATTER_PATTERN.match(text)
    if match is None:
        return Fields({}, path), text.strip()
    if not match[3]:
        raise CaseError(path, 1, "The frontmatter has no closing `---` line. Add one.")
    return parse_yaml(match[2], path, match[1].count("\n") + 1), text[match.end() :].strip()
