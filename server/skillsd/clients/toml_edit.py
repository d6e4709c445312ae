"""A reversible edit that appends tables to a TOML file."""

import json
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from skillsd.clients.record import SetupRecord
from skillsd.system.generated import (
    GENERATED_MARKER,
    find_generated_tables,
    remove_generated_tables,
)


@dataclass(frozen=True)
class TomlEdit:
    """Appends one table with `header` for each of `tables`. See `edits` for the methods."""

    path: str
    header: str
    tables: Sequence[Mapping[str, object]]
    #: The keys that a generated table may have. Any other is the user's, and is never deleted.
    owned_keys: Sequence[str]

    def revert(self, text: str | None, record: SetupRecord) -> str | None:
        return replace(self, tables=()).apply(text, record)

    def apply(self, text: str | None, record: SetupRecord) -> str | None:
        original_text = text or ""
        _parse_toml(original_text)
        newline = "\r\n" if "\r\n" in original_text else "\n"
        sources = [self._format_table(table).replace("\n", newline) for table in self.tables]
        existing_sources = find_generated_tables(original_text, self.header)
        if len(existing_sources) == len(sources) and all(
            source in original_text for source in sources
        ):
            return text
        for source in existing_sources:
            self._check_keys(source)
        user_text = remove_generated_tables(original_text, self.header)
        new_text = user_text + "".join(sources)
        if sources and not self.header.startswith("[[") and self._has_table(user_text):
            new_text = user_text  # the user's own table takes precedence
        try:
            _parse_toml(new_text)
        except ValueError:
            raise ValueError(f"an inline table or array prevents adding {self.header}") from None
        if text == "":
            record.add_empty_source(self.path, None, text)
        return new_text or record.get_empty_source(self.path, None)

    def _check_keys(self, source: str) -> None:
        """Raise `ValueError` if the generated table `source` has a key of the user's."""
        for key in _parse_toml(source.partition("\n")[2]):
            if key not in self.owned_keys:
                raise ValueError(
                    f"skillsd's {self.header} table has the key `{key}`, which skillsd did not "
                    "write. Move it above that table, or delete it"
                )

    def _has_table(self, text: str) -> bool:
        parent, name = self.header.strip("[]").split(".")
        return name in _parse_toml(text).get(parent, ())

    def _format_table(self, table: Mapping[str, object]) -> str:
        # These JSON strings, arrays and booleans are valid TOML.
        lines = (
            f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in table.items()
        )
        return f"\n{self.header} # {GENERATED_MARKER}\n{''.join(lines)}"


def _parse_toml(text: str) -> dict[str, Any]:
    return tomllib.loads(text.removeprefix("\ufeff"))
