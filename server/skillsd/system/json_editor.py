"""Edits one value in JSON text, and leaves every other character unchanged.

The text is an object or blank, and may start with a byte order mark. Every function raises
`ValueError` for any other text. `JsonText` can also accept comments and trailing commas.
"""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

_DECODER = json.JSONDecoder()
_NEXT_TOKEN_PATTERN = re.compile(r"[^ \t\r\n\ufeff]|\Z")
_LINE_BREAK_PATTERN = re.compile(r"(?:\r\n|\n|\r)([ \t]*)\Z")
_WHITESPACE = " \t\r\n"
_DEFAULT_INDENT = "  "

#: The keys and array indexes that lead to a value.
type KeyPath = Sequence[str | int]


class _Member(NamedTuple):
    #: An array element's index, or an object member's key.
    key: str | int
    value: Any
    #: The white space before the member.
    margin: str
    #: The colon, with the white space around it. Empty in an array.
    colon: str
    start: int
    value_start: int
    end: int


class _Container(NamedTuple):
    start: int
    end: int
    members: list[_Member]

    def find_member(self, key: str | int) -> _Member | None:
        return next((member for member in reversed(self.members) if member.key == key), None)


def blank_extensions(text: str) -> str:
    """Return `text` with spaces in place of its comments and trailing commas."""
    for pattern in (r"//[^\r\n]*+|/\*.*?(?:\*/|\Z)", r",(?=\s*+[\]}])"):
        text = re.sub(
            rf'("(?:\\.|[^"\\])*+"?)|{pattern}',
            lambda match: match[1] or re.sub(r"[^\r\n]", " ", match[0]),
            text,
            flags=re.S,
        )
    return text


class JsonText:
    """JSON text and the edits to it. Of duplicate keys, the last is used.

    `remove_value` exactly reverts an insertion into a container that was not empty.
    """

    def __init__(self, text: str, *, allows_comments: bool = False) -> None:
        self._allows_comments = allows_comments
        self._replace_text(text)

    def _replace_text(self, text: str) -> None:
        self.text = text
        self._strict_text = blank_extensions(text) if self._allows_comments else text
        self.value: dict[str, Any] = _decode_object(self._strict_text)

    def _splice(self, start: int, end: int, replacement: str) -> None:
        self._replace_text(self.text[:start] + replacement + self.text[end:])

    def get_value(self, key_path: KeyPath) -> Any:
        """Return the value at `key_path`, or None if there is none."""
        value: Any = self.value
        for key in key_path:
            if isinstance(value, dict):
                value = value.get(key)
            else:
                has_index = isinstance(value, list) and key in range(len(value))
                value = value[key] if has_index else None
        return value

    def _find_container(self, key_path: KeyPath) -> _Container:
        container = _scan_container(self._strict_text, _find_token(self._strict_text, 0))
        for key in key_path:
            member = container.find_member(key)
            assert member is not None
            container = _scan_container(self._strict_text, member.value_start)
        return container

    def get_source(self, key_path: KeyPath) -> str:
        """Return the text of the existing object or array at `key_path`."""
        container = self._find_container(key_path)
        return self.text[container.start : container.end]

    def set_source(self, key_path: KeyPath, source: str) -> None:
        """Replace the text of the existing object or array at `key_path` with `source`."""
        container = self._find_container(key_path)
        self._splice(container.start, container.end, source)

    def append_value(self, key_path: KeyPath, value: object) -> None:
        """Append `value` to the array at `key_path`, which is created if it is missing."""
        array = self.get_value(key_path)
        if array is None:
            self.set_value(key_path, [value])
        elif isinstance(array, list):
            self.set_value([*key_path, len(array)], value)
        else:
            raise _make_type_error(key_path, "an array", array)

    def set_value(self, key_path: KeyPath, value: object) -> None:
        """Set `value` at `key_path`, in the layout of the members beside it.

        Missing parent objects are created. Raise `ValueError` if a parent has the wrong type.
        """
        newline = "\r\n" if "\r\n" in self.text else "\n"
        if _find_token(self._strict_text, 0) == len(self.text):
            is_after_comment = self.text.rpartition("\n")[2].strip(_WHITESPACE + "\ufeff")
            self._replace_text(f"{self.text}{newline if is_after_comment else ''}{{}}{newline}")
        parent = self._find_container(())
        line_break = parent.members and _LINE_BREAK_PATTERN.search(parent.members[0].margin)
        indent = line_break[1] if line_break else _DEFAULT_INDENT
        margin, colon = newline, ": "

        def serialize_value(new_value: object) -> str:
            line_start = _LINE_BREAK_PATTERN.search(margin)
            comma = ", " if colon.endswith(" ") and not line_start else ","
            return json.dumps(
                new_value,
                ensure_ascii=False,
                allow_nan=False,
                indent=indent if line_start else None,
                separators=(comma, colon),
            ).replace("\n", line_start[0] if line_start else "")

        for depth, key in enumerate(key_path, 1):
            member = parent.find_member(key)
            if sibling := member or (parent.members and parent.members[-1]):
                margin = sibling.margin
                colon = (": " if sibling.colon[-1] == " " else ":") if sibling.colon else colon
            if member is None:
                for child_key in reversed(key_path[depth:]):
                    value = {child_key: value}
                is_element = isinstance(key, int)
                if _is_blank_container(self.text, parent):
                    source = serialize_value([value] if is_element else {key: value})
                    return self._splice(parent.start, parent.end, source)
                prefix = "" if is_element else serialize_value(key) + colon
                # A first member on the bracket's line does not show what follows a comma.
                separator = margin or (colon[1:] if len(parent.members) == 1 else "")
                return self._insert_member(parent, separator, prefix + serialize_value(value))
            if depth == len(key_path):
                return self._splice(member.value_start, member.end, serialize_value(value))
            is_array_expected = isinstance(key_path[depth], int)
            if not isinstance(member.value, list if is_array_expected else dict):
                expected = "an array" if is_array_expected else "an object"
                raise _make_type_error(key_path[:depth], expected, member.value)
            parent = _scan_container(self._strict_text, member.value_start)
        raise ValueError("`key_path` must contain at least one key; got none")

    def _insert_member(self, parent: _Container, margin: str, source: str) -> None:
        """Insert `source` as the last member of `parent`, after any comment."""
        last_end = parent.members[-1].end if parent.members else parent.start + 1
        trailer = self.text[last_end : parent.end - 1].rstrip(_WHITESPACE)
        if line_break := _LINE_BREAK_PATTERN.search(margin):
            margin = line_break[0]
        elif _ends_in_line_comment(trailer):
            margin = "\r\n" if "\r\n" in self.text else "\n"
        if self._find_comma(last_end, parent.end) is not None:
            replacement = f"{trailer}{margin}{source},"
        else:
            replacement = f"{',' if parent.members else ''}{trailer}{margin}{source}"
        self._splice(last_end, last_end + len(trailer), replacement)

    def _find_comma(self, start: int, end: int) -> int | None:
        """Return the offset of the comma that follows the value that ends at `start`, or None."""
        match = re.compile(r"(?:\s|//[^\r\n]*+|/\*.*?\*/)*+,", re.S).match(self.text, start, end)
        return match and match.end() - 1

    def remove_value(self, key_path: KeyPath) -> None:
        """Remove the existing value at `key_path` and one comma. Comments beside it remain."""
        parent = self._find_container(key_path[:-1])
        member = parent.find_member(key_path[-1])
        assert member is not None
        text, index = self.text, parent.members.index(member)
        start, end = len(text[: member.start].rstrip(_WHITESPACE)), member.end
        comma = self._find_comma(end, parent.end)
        if comma is None and index:
            comma = self._find_comma(parent.members[index - 1].end, member.start)
        if comma is not None:
            text = f"{text[:comma]}\0{text[comma + 1 :]}"
        # The margin must remain if it ends a line comment, and no other line break follows.
        gap = text[parent.members[index - 1].end if index else parent.start : start]
        if _ends_in_line_comment(gap) and not re.match(r"\0?[ \t]*[\r\n]", text[end:]):
            start = member.start
        self._replace_text((text[:start] + text[end:]).replace("\0", ""))


def read_members(text: str, key_path: KeyPath = ()) -> list[tuple[str, Any]]:
    """Return the key and value pairs of each object at `key_path`, duplicates included."""
    objects = _find_objects(text, key_path)
    return [(str(member.key), member.value) for parent in objects for member in parent.members]


def set_value(text: str, key_path: KeyPath, value: object) -> str:
    """Return `text` with `value` at `key_path`, as `JsonText.set_value` sets it."""
    document = JsonText(text)
    document.set_value(key_path, value)
    return document.text


def delete_value(text: str, key_path: KeyPath) -> str:
    """Return `text` without any member at `key_path`. An emptied parent becomes `{}`."""
    for parent in reversed(_find_objects(text, key_path[:-1])):
        members = parent.members
        retained_indexes = [
            index for index, member in enumerate(members) if member.key != key_path[-1]
        ]
        if len(retained_indexes) == len(members):
            continue
        replacement = "{}"
        if retained_indexes:
            first = members[retained_indexes[0]]
            parts = [text[parent.start : members[0].start], text[first.start : first.end]]
            parts += (
                text[members[index - 1].end : members[index].end] for index in retained_indexes[1:]
            )
            replacement = "".join(parts) + text[members[-1].end : parent.end]
        text = text[: parent.start] + replacement + text[parent.end :]
    return text


def _make_type_error(key_path: KeyPath, expected: str, value: object) -> ValueError:
    name = ".".join(map(str, key_path))
    return ValueError(f"`{name}` must be {expected}; got {type(value).__name__}")


def _ends_in_line_comment(gap: str) -> bool:
    """Return whether `gap`, the text between two values, ends inside a `//` comment."""
    return bool(re.fullmatch(r"(?s)(?:[^/]|/\*.*?\*/|//[^\r\n]*+[\r\n])*+//[^\r\n]*", gap))


def _is_blank_container(text: str, container: _Container) -> bool:
    return not text[container.start + 1 : container.end - 1].strip(_WHITESPACE)


def _find_token(text: str, offset: int) -> int:
    match = _NEXT_TOKEN_PATTERN.search(text, offset)
    assert match is not None
    return match.start()


def _decode_object(text: str) -> dict[str, Any]:
    if _find_token(text, 0) == len(text):
        return {}
    value = _DECODER.decode(text.removeprefix("\ufeff"))
    if not isinstance(value, dict):
        raise ValueError(f"the top-level JSON value must be an object; got {type(value).__name__}")
    return value


def _find_objects(text: str, key_path: KeyPath) -> list[_Container]:
    """Validate `text`, and return each object at `key_path` in document order."""
    _decode_object(text)
    start = _find_token(text, 0)
    objects = [_scan_container(text, start)] if start < len(text) else []
    for key in key_path:
        objects = [
            _scan_container(text, member.value_start)
            for parent in objects
            for member in parent.members
            if member.key == key and isinstance(member.value, dict)
        ]
    return objects


def _scan_container(text: str, start: int) -> _Container:
    """Return the valid JSON object or array whose opening bracket is at `start`."""
    members: list[_Member] = []
    delimiter = start
    while text[delimiter] not in "}]":
        member_start = value_start = key_end = _find_token(text, delimiter + 1)
        if text[member_start] in "}]":
            return _Container(start, member_start + 1, [])
        key: str | int = len(members)
        if text[start] == "{":
            key, key_end = _DECODER.raw_decode(text, member_start)
            value_start = _find_token(text, _find_token(text, key_end) + 1)
        value, end = _DECODER.raw_decode(text, value_start)
        margin, colon = text[delimiter + 1 : member_start], text[key_end:value_start]
        members.append(_Member(key, value, margin, colon, member_start, value_start, end))
        delimiter = _find_token(text, end)
    return _Container(start, delimiter + 1, members)
