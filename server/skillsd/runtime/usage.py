"""The usage record: each skill use's time, actor, reason, token count and client, but no prompt.

Each project has one SQLite file. A SQL trigger maintains the totals, so the cost of reading them
does not depend on the number of uses.
"""

import os
import time
from contextlib import closing, suppress
from typing import Literal, NamedTuple
lazy import sqlite3

from skillsd.runtime.usage_store import FORMAT_VERSION, insert_use, read_schema_version
from skillsd.system.effects import defer_effect
lazy from skillsd.catalog.skill import Actor
lazy from skillsd.render.result import Rendered
lazy from skillsd.system import directories
lazy from skillsd.system.text import estimate_tokens

#: The user typed it, the model loaded it, it matched the task, or an agent file lists it.
UsageReason = Literal["typed", "loaded", "fired", "preloaded"]


class UsageRecord(NamedTuple):
    #: UTC, in ISO 8601.
    at: str
    actor: Actor
    reason: UsageReason
    #: The estimated token count of the text sent to the model.
    tokens: int
    #: The agent client, such as `codex`. Empty for skillsd's own front ends.
    client: str = ""

    def to_json(self) -> dict[str, object]:
        return {name: value for name, value in self._asdict().items() if value != ""}


class UsageTotals(NamedTuple):
    uses: int
    by_user: int
    by_model: int
    last_used: str
    tokens: int


def get_database_path(project_root: str) -> str:
    return os.path.join(directories.get_project_data_directory(project_root), "usage.sqlite")


def record_use(
    project_root: str, rendered: Rendered, actor: Actor, reason: UsageReason, client: str = ""
) -> None:
    """Append a use of `rendered` to the project's usage record.

    A corrupt, newer or unwritable database is left unchanged and raises no error.
    """
    row = (
        rendered.name,
        int(time.time()),
        actor,
        reason,
        estimate_tokens(rendered.message),
        client,
    )
    arguments = (directories.get_data_directory(), get_database_path(project_root), row)
    if not defer_effect("insert_use", *arguments):
        insert_use(*arguments)


def read_totals(project_root: str) -> dict[str, UsageTotals]:
    """Return the totals by skill name, or `{}` if the record is missing or unreadable."""
    last_used = _build_timestamp_sql("last")
    query = f"SELECT skill, uses, by_user, uses - by_user, {last_used}, tokens FROM totals"
    return {row[0]: UsageTotals(*row[1:]) for row in _query_rows(project_root, query)}


def list_recent_uses(project_root: str, skill: str, limit: int = 5) -> list[UsageRecord]:
    """Return up to `limit` uses of `skill`, newest first."""
    query = f"SELECT {_build_timestamp_sql('at')}, * FROM uses WHERE skill = ?"
    rows = _query_rows(project_root, f"{query} ORDER BY id DESC LIMIT ?", skill, limit)
    # After `id`, `skill` and `at` come the other fields. Version 1 has no `client`.
    return [UsageRecord(row[0], *row[4:]) for row in rows]


def _build_timestamp_sql(column: str) -> str:
    """Return a SQL expression that formats the Unix time in `column` as ISO 8601."""
    return f"strftime('%Y-%m-%dT%H:%M:%SZ', {column}, 'unixepoch')"


def _query_rows(project_root: str, query: str, *parameters: object) -> list[sqlite3.Row]:
    """Return the rows of `query`, or no rows if the database is missing, unreadable or newer."""
    # This check avoids computing the project's directory name for a user with no records.
    if not os.path.isdir(os.path.join(directories.get_data_directory(), "projects")):
        return []
    if not os.path.isfile(path := get_database_path(project_root)):
        return []
    with suppress(UnicodeError, sqlite3.Error), closing(sqlite3.connect(path)) as database:
        if 0 < read_schema_version(database) <= FORMAT_VERSION:
            return database.execute(query, parameters).fetchall()
    return []
