"""The usage record's schema and writes. A hook imports this module, so it avoids `typing`."""

import os
from contextlib import closing
lazy import sqlite3

from skillsd.system.log import log_debug

FORMAT_VERSION = 2
RETAINED_USE_COUNT = 10_000

_FIRST_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS uses (
    id INTEGER PRIMARY KEY, skill TEXT, at INTEGER, actor TEXT, reason TEXT, tokens INTEGER);
CREATE TABLE IF NOT EXISTS totals (
    skill TEXT PRIMARY KEY, uses INTEGER, by_user INTEGER, last INTEGER, tokens INTEGER);
CREATE TRIGGER IF NOT EXISTS count_use AFTER INSERT ON uses BEGIN
    INSERT INTO totals VALUES (new.skill, 1, new.actor = 'user', new.at, new.tokens)
    ON CONFLICT (skill) DO UPDATE SET uses = uses + 1, by_user = by_user + excluded.by_user,
        last = excluded.last, tokens = tokens + excluded.tokens;
    DELETE FROM uses WHERE id <= new.id - {RETAINED_USE_COUNT};
END;
"""
#: The statements that upgrade the schema, indexed by the version that they start from.
_MIGRATIONS = (_FIRST_SCHEMA, "ALTER TABLE uses ADD COLUMN client TEXT NOT NULL DEFAULT '';")


def insert_use(data_directory: str, path: str, row: tuple[object, ...]) -> None:
    """Append `row` to the usage record `path`, which is in `data_directory`."""
    try:
        os.makedirs(data_directory, mode=0o700, exist_ok=True)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with closing(sqlite3.connect(path, autocommit=True)) as database:
            # A render must not wait for fsync. The journal still protects against a killed process.
            database.execute("PRAGMA synchronous = OFF")
            if read_schema_version(database) < FORMAT_VERSION:
                _migrate_schema(database)
            if read_schema_version(database) == FORMAT_VERSION:
                database.execute("INSERT INTO uses VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)
    except (OSError, UnicodeError, sqlite3.Error) as error:
        log_debug("usage.write_failed", path=path, error=type(error).__name__)


def _migrate_schema(database: sqlite3.Connection) -> None:
    """Upgrade `database` to `FORMAT_VERSION` in one transaction."""
    database.execute("BEGIN IMMEDIATE")
    # The version is read under the lock, because another process may have migrated first.
    for version in range(read_schema_version(database), FORMAT_VERSION):
        database.executescript(f"{_MIGRATIONS[version]} PRAGMA user_version = {version + 1};")
    database.execute("COMMIT")


def read_schema_version(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])
