"""Reversible edits to a client's config files. Each changes only what skillsd has added.

`apply` and `revert` take a file's text, or None if it is absent, and return the new text or None.
They raise `ValueError` for a file that they cannot parse.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from skillsd.clients.record import SetupRecord
from skillsd.system.generated import GENERATED_MARKER, is_generated_command
from skillsd.system.json_editor import JsonText, KeyPath
lazy from skillsd.clients.toml_edit import TomlEdit

type Edit = JsonEdit | TomlEdit | FileEdit


def _is_generated_value(value: object) -> bool:
    return is_generated_command(json.dumps(value))


@dataclass(frozen=True)
class JsonEdit:
    """Adds `values` to the array at `key_path`, or sets the one value as that member."""

    path: str
    key_path: tuple[str, ...]
    values: Sequence[object]
    is_array: bool = True
    allows_comments: bool = False
    is_owned: Callable[[Any], bool] = _is_generated_value
    #: The content that a new file starts with.
    initial_value: Mapping[str, object] | None = None

    def revert(self, text: str | None, record: SetupRecord) -> str | None:
        return replace(self, values=()).apply(text, record)

    def apply(self, text: str | None, record: SetupRecord) -> str | None:
        document = JsonText(text or "", allows_comments=self.allows_comments)
        missing_values, has_removal = list(self.values), False
        for key_path in reversed(self._list_owned_paths(document)):
            if (value := document.get_value(key_path)) in missing_values:
                missing_values.remove(value)
            elif missing_values and _is_generated_value(value) and not self._is_in_group(key_path):
                # Codex identifies an approved hook by its index, so no other hook may move.
                document.set_value(key_path, missing_values.pop())
            else:
                self._remove_value(document, key_path, record)
                has_removal = True
        existing_value = document.get_value(self.key_path)
        for value in missing_values:
            # The user's own entry, such as another server called `skillsd`, takes precedence.
            is_present = (
                isinstance(existing_value, list) and value in existing_value
                if self.is_array
                else existing_value is not None
            )
            if not is_present:
                self._add_value(document, value, text, record)
        if has_removal and document.value in ({}, self.initial_value):
            original_text = record.get_empty_source(self.path, None)
            if original_text is not None or not self._has_user_content(document, record):
                return original_text
        return document.text if document.text else text

    def _is_in_group(self, key_path: KeyPath) -> bool:
        return len(key_path) > len(self.key_path) + 1

    def _has_user_content(self, document: JsonText, record: SetupRecord) -> bool:
        """Return whether the emptied `document` existed before, or has comments."""
        return self.path in record.empty_sources or "/" in document.text

    def _list_owned_paths(self, document: JsonText) -> list[KeyPath]:
        value = document.get_value(self.key_path)
        if not self.is_array:
            return [self.key_path] if self.is_owned(value) else []
        paths: list[KeyPath] = []
        for index, element in enumerate(value if isinstance(value, list) else ()):
            handlers = element.get("hooks") if isinstance(element, dict) else None
            if isinstance(handlers, list) and not all(map(self.is_owned, handlers)):
                paths += (
                    (*self.key_path, index, "hooks", handler_index)
                    for handler_index, handler in enumerate(handlers)
                    if self.is_owned(handler)
                )
            elif self.is_owned(element):
                paths.append((*self.key_path, index))
        return paths

    def _add_value(
        self, document: JsonText, value: object, text: str | None, record: SetupRecord
    ) -> None:
        """Add `value` to `document`, and record the empty file or container that it fills."""
        if "{" not in document.text:
            if text is not None:
                record.add_empty_source(self.path, None, text)
            for key, initial_value in (self.initial_value or {}).items():
                document.set_value([key], initial_value)
        elif text is not None and document.value == self.initial_value:
            record.add_empty_source(self.path, None, text)
        else:
            for length in range(len(self.key_path) + 1):
                if document.get_value(prefix := self.key_path[:length]) in ({}, []):
                    record.add_empty_source(self.path, prefix, document.get_source(prefix))
        (document.append_value if self.is_array else document.set_value)(self.key_path, value)

    def _remove_value(self, document: JsonText, key_path: KeyPath, record: SetupRecord) -> None:
        """Remove the value at `key_path`, and each container that was created for it."""
        document.remove_value(key_path)
        parent_path = key_path[:-1]
        if document.get_source(parent_path)[1:-1].strip():
            return
        if source := record.get_empty_source(self.path, parent_path):
            document.set_source(parent_path, source)
        elif parent_path:
            self._remove_value(document, parent_path, record)


@dataclass(frozen=True)
class FileEdit:
    """Writes a whole generated file, or deletes it if `content` is None."""

    path: str
    content: str | None
    #: If set, a file with any other text belongs to the user, and is left without an error.
    owned_texts: Sequence[str | None] | None = None

    def revert(self, text: str | None, record: SetupRecord) -> str | None:
        return replace(self, content=None).apply(text, record)

    def apply(self, text: str | None, _record: SetupRecord) -> str | None:
        if self.owned_texts is not None:
            return self.content if text is None or text in self.owned_texts else text
        if text is None or GENERATED_MARKER in text:
            return self.content
        if self.content is None:
            return text
        raise ValueError("skillsd did not generate this file. Rename it")
