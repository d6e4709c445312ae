"""Connections and transactions for SQLite and PostgreSQL, with schema migration on open."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sql
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeout
lazy from alembic import command
lazy from alembic.config import Config
lazy from alembic.util import CommandError
lazy from sqlalchemy.dialects.postgresql import insert

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.registry.schema import REVISION
from skillsd.system.locks import acquire_lock
from skillsd.system.log import log_debug

_MIGRATIONS_DIRECTORY = os.path.join(os.path.dirname(__file__), "migrations")
_SCHEMA_LOCK_KEY = int.from_bytes(b"skillsd")
_BUSY_TIMEOUT_SECONDS = 30
_POOL_SIZE = 8

Row = sql.Row[*tuple[Any, ...]]


class Database:
    def __init__(self, location: str) -> None:
        """Open and migrate `location`: a PostgreSQL URL, a SQLite URL or a SQLite file path."""
        url = _parse_database_url(location)
        self._display_url = url.set(query={}).render_as_string(hide_password=True)
        self._is_sqlite = url.get_backend_name() == "sqlite"
        self.engine = _create_engine(url)
        if not self._is_sqlite:
            sql.event.listen(self.engine, "connect", self._check_encoding, insert=True)
        try:
            if self._read_schema_revision() != REVISION:
                self._migrate_schema()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.engine.dispose()

    def read_rows(
        self, query: sql.Executable, values: Mapping[str, object] | None = None
    ) -> Sequence[Row]:
        """Execute `query` with `values` outside any transaction, and return all rows."""
        with self._execute_statement(query, values) as (_, result):
            return result.all()

    @contextmanager
    def open_transaction(self) -> Iterator[sql.Connection]:
        """Yield a connection in a write transaction, which on SQLite excludes other writers."""
        begin_statement = (
            "BEGIN IMMEDIATE" if self._is_sqlite else "BEGIN ISOLATION LEVEL READ COMMITTED"
        )
        with self._execute_statement(sql.text(begin_statement)) as (connection, _):
            yield connection
            connection.commit()

    @contextmanager
    def _execute_statement(
        self, statement: sql.Executable, values: Mapping[str, object] | None = None
    ) -> Iterator[tuple[sql.Connection, sql.Result[*tuple[Any, ...]]]]:
        """Execute `statement` on a pooled connection, and yield the connection and the result.

        The statement is retried once if the server had dropped the connection.
        """
        with self._translate_errors(), self.engine.connect() as connection:
            try:
                result = connection.execute(statement, values)
            except DBAPIError as error:
                if not error.connection_invalidated:
                    raise
                connection.rollback()
                result = connection.execute(statement, values)
            yield connection, result

    def get_current_time(self, connection: sql.Connection) -> float:
        """Return the Unix time of the database's clock, which all replicas share."""
        if self._is_sqlite:
            return time.time()
        clock_query = sql.text("SELECT extract(epoch FROM clock_timestamp())")
        return float(connection.execute(clock_query).scalar_one())

    def insert_row_if_absent(
        self, connection: sql.Connection, table: sql.Table, **values: object
    ) -> bool:
        """Insert `values` into `table` unless the key exists, and return whether it was inserted.

        Waits for a concurrent insert of the same key to finish.
        """
        if self._is_sqlite:
            statement = table.insert().prefix_with("OR IGNORE")
        else:
            statement = insert(table).on_conflict_do_nothing()
        result = connection.execute(statement.returning(*table.primary_key), values)
        return result.first() is not None

    def _check_encoding(self, connection: Any, _record: object) -> None:
        """Raise `invalid-settings` for a SQL_ASCII `connection`, which returns text as bytes."""
        if connection.info.parameter_status("client_encoding") == "SQL_ASCII":
            raise SkillsdError(
                ErrorCode.INVALID_SETTINGS,
                f"The registry database {self._display_url} has the encoding SQL_ASCII; expected "
                "UTF8. Create it with `createdb --encoding UTF8 --template template0`.",
            )

    def _read_schema_revision(self) -> str | None:
        with self._translate_errors(), self.engine.connect() as connection:
            if not sql.inspect(connection).has_table("alembic_version"):
                return None
            return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()

    def _migrate_schema(self) -> None:
        log_debug("registry.migrating", revision=REVISION)
        if self._is_sqlite:
            # Changing the journal mode does not wait for other processes by itself.
            with acquire_lock(f"{self.engine.url.database}.lock"):
                self.read_rows(sql.text("PRAGMA journal_mode = WAL"))
        with self.open_transaction() as connection:
            if not self._is_sqlite:
                connection.execute(sql.select(sql.func.pg_advisory_xact_lock(_SCHEMA_LOCK_KEY)))
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", _MIGRATIONS_DIRECTORY.replace("%", "%%"))
            try:
                command.upgrade(config, "head")
            except CommandError as error:
                message = (
                    f"The registry database {self._display_url} has an unsupported schema "
                    f"({error}); this skillsd supports revisions up to {REVISION}."
                )
                raise SkillsdError(ErrorCode.NEWER_FORMAT, f"{message} Upgrade skillsd.") from None

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        """Convert driver errors and pool timeouts to `registry-unavailable`."""
        try:
            yield
        except (DBAPIError, PoolTimeout) as error:
            reason = str(getattr(error, "orig", error)).partition("\n")[0]
            message = f"The registry database {self._display_url} failed: {reason}"
            raise SkillsdError(ErrorCode.REGISTRY_UNAVAILABLE, message) from None


def _parse_database_url(location: str) -> sql.URL:
    try:
        url = sql.make_url(location) if "://" in location else None
    except ArgumentError, ValueError:
        raise SkillsdError(
            ErrorCode.INVALID_SETTINGS,
            "The registry database URL cannot be parsed; expected "
            "postgresql://USER:PASSWORD@HOST:PORT/DATABASE with a numeric port.",
        ) from None
    if url and "@" in (url.host or ""):
        raise SkillsdError(
            ErrorCode.INVALID_SETTINGS,
            "The password in the registry database URL contains `@`. Encode it as %40.",
        )
    if url and url.get_backend_name() in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg")
    if url and not (url.get_backend_name() == "sqlite" and url.database):
        message = (
            "The registry location must be an http(s):// or postgresql:// URL, or the path of a "
            f"SQLite file; got a {url.drivername[:40]}:// URL"
            f"{' without a path' if url.get_backend_name() == 'sqlite' else ''}."
        )
        raise SkillsdError(ErrorCode.INVALID_SETTINGS, message)
    path = os.path.abspath(os.path.expanduser(url.database or "" if url else location))
    return sql.URL.create("sqlite", database=path)


def _create_engine(url: sql.URL) -> sql.Engine:
    if url.get_backend_name() == "sqlite":
        os.makedirs(os.path.dirname(url.database or ""), exist_ok=True)
        connect_arguments = {"timeout": _BUSY_TIMEOUT_SECONDS}
    else:
        connect_arguments = {} if "connect_timeout" in url.query else {"connect_timeout": 10}
    try:
        return sql.create_engine(
            url,
            connect_args=connect_arguments,
            isolation_level="AUTOCOMMIT",
            pool_size=_POOL_SIZE,
            max_overflow=0,
            pool_timeout=_BUSY_TIMEOUT_SECONDS,
        )
    except ImportError:
        message = (
            "The PostgreSQL driver is not installed. Reinstall skillsd with the `postgres` extra, "
            "as in `pipx install --force '.[postgres]'` in a clone."
        )
        raise SkillsdError(ErrorCode.REGISTRY_UNAVAILABLE, message) from None
