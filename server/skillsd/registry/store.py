"""The database-backed registry. It has no in-memory state, so processes can share a database."""

from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any

import sqlalchemy as sql

from skillsd.bundle.files import Bundle, compute_digest
from skillsd.bundle.names import SkillReference
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.registry.database import Database, Row
from skillsd.registry.models import (
    PAGE_SIZE,
    PushResult,
    Release,
    decode_verified_bundle,
    encode_bundle,
)
from skillsd.registry.schema import contents_table, pins_table, versions_table
from skillsd.registry.validation import check_access_tokens, validate_publication
from skillsd.registry.versions import find_latest_index

_RELEASE_COLUMNS = [versions_table.c[field] for field in Release.__struct_fields__]
_UNDELETED_QUERY = sql.select(*_RELEASE_COLUMNS, versions_table.c.id).where(
    ~versions_table.c.deleted
)
_BY_NAME_QUERY = _UNDELETED_QUERY.where(versions_table.c.name == sql.bindparam("name")).order_by(
    versions_table.c.id.desc()
)
_NOT_DEPRECATED_QUERY = _BY_NAME_QUERY.where(~versions_table.c.deprecated)
_BY_VERSION_QUERY = _BY_NAME_QUERY.where(versions_table.c.version == sql.bindparam("version"))
_CONTENT_QUERY = sql.select(contents_table.c.packed).where(
    contents_table.c.digest == sql.bindparam("digest")
)


class RegistryStore:
    def __init__(self, database: Database, actor: str) -> None:
        """Create a store that records `actor` as the publisher of versions and holder of pins."""
        self._database, self._actor = database, actor

    def close(self) -> None:
        self._database.close()

    def push_bundle(self, files: Bundle, *, allow_tokens: bool = False) -> PushResult:
        reference, description = validate_publication(files)
        if not allow_tokens:
            check_access_tokens(files)
        digest, encoded_bundle = compute_digest(files), encode_bundle(files)
        database = self._database
        with database.open_transaction() as connection:
            is_created = database.insert_row_if_absent(
                connection,
                versions_table,
                **reference._asdict(),
                digest=digest,
                description=description,
                deprecated=False,
                deleted=False,
                published_at=int(database.get_current_time(connection)),
                publisher=self._actor,
            )
            version_query = sql.select(
                *_RELEASE_COLUMNS, versions_table.c.id, versions_table.c.deleted
            )
            row = connection.execute(
                version_query.filter_by(**reference._asdict()).with_for_update()
            ).one()
            if row.digest != digest:
                raise SkillsdError(
                    ErrorCode.VERSION_EXISTS,
                    f"{reference} {'was' if row.deleted else 'is already'} published with "
                    f"different content ({row.digest}, by {row.publisher}). Versions are "
                    "immutable: specify a new `version` in SKILL.md.",
                )
            if row.deleted:
                connection.execute(
                    versions_table.update().filter_by(id=row.id).values(deleted=False)
                )
            if is_created or row.deleted:
                connection.execute(
                    contents_table.insert(), {"digest": digest, "packed": encoded_bundle}
                )
        return PushResult(_build_release(row), is_created or row.deleted)

    def resolve_release(self, reference: SkillReference) -> Release:
        rows = self._database.read_rows(_get_resolution_query(reference), reference._asdict())
        if not rows:
            raise self._make_unknown_skill_error(reference)
        return _build_release(_select_latest_row(rows))

    def read_encoded_bundle(self, digest: str) -> bytes:
        if rows := self._database.read_rows(_CONTENT_QUERY, {"digest": digest}):
            return bytes(rows[0].packed)
        raise SkillsdError(
            ErrorCode.UNKNOWN_SKILL, f"The registry has no content with the digest {digest}."
        )

    def read_bundle(self, digest: str) -> Bundle:
        return decode_verified_bundle(self.read_encoded_bundle(digest), digest)

    def list_skills(self, after: str = "") -> list[Release]:
        is_listed = sql.and_(~versions_table.c.deleted, versions_table.c.name > after)
        names_query = (
            sql.select(versions_table.c.name)
            .where(is_listed)
            .distinct()
            .order_by(versions_table.c.name)
        )
        candidates_query = (
            sql.select(
                versions_table.c.id,
                versions_table.c.name,
                versions_table.c.version,
                versions_table.c.deprecated,
            )
            .where(
                is_listed, versions_table.c.name.in_(names_query.limit(PAGE_SIZE).correlate(None))
            )
            .order_by(versions_table.c.name, versions_table.c.id.desc())
        )
        version_ids = []
        for _, group in groupby(self._database.read_rows(candidates_query), key=attrgetter("name")):
            rows = list(group)
            active_rows = [row for row in rows if not row.deprecated]
            version_ids.append(_select_latest_row(active_rows or rows[:1]).id)
        query = (
            sql.select(*_RELEASE_COLUMNS)
            .where(versions_table.c.id.in_(version_ids))
            .order_by(versions_table.c.name)
        )
        return [_build_release(row) for row in self._database.read_rows(query)]

    def list_versions(self, name: str) -> list[Release]:
        if rows := self._database.read_rows(_BY_NAME_QUERY, {"name": name}):
            return [_build_release(row) for row in rows]
        raise self._make_unknown_skill_error(SkillReference(name))

    def set_deprecated(self, reference: SkillReference, deprecated: bool) -> Release:
        statement = versions_table.update().filter_by(**reference._asdict(), deleted=False)
        with self._database.open_transaction() as connection:
            result = connection.execute(
                statement.values(deprecated=deprecated).returning(*_RELEASE_COLUMNS)
            )
            row = result.first()
        if row is None:
            raise self._make_unknown_skill_error(reference)
        return _build_release(row)

    def delete_releases(self, reference: SkillReference) -> list[Release]:
        query = _BY_NAME_QUERY if reference.version is None else _BY_VERSION_QUERY
        with self._database.open_transaction() as connection:
            # Lock the rows first, so that a concurrent pin either has committed or finds none.
            rows = connection.execute(query.with_for_update(), reference._asdict()).all()
            self._check_no_active_pins(connection, rows)
            for row in rows:
                connection.execute(
                    versions_table.update().filter_by(id=row.id).values(deleted=True)
                )
                connection.execute(contents_table.delete().filter_by(digest=row.digest))
        if not rows:
            raise self._make_unknown_skill_error(reference)
        return [_build_release(row) for row in rows]

    def pin_releases(
        self, run_id: str, references: Sequence[SkillReference], ttl_seconds: float
    ) -> list[Release]:
        with self._database.open_transaction() as connection:
            rows = [_lock_resolved_row(connection, reference) for reference in references]
            resolved_rows = [row for row in rows if row is not None]
            if len(resolved_rows) == len(rows):
                now = self._database.get_current_time(connection)
                self._delete_expired_pins(connection, now)
                connection.execute(pins_table.delete().filter_by(run=run_id, holder=self._actor))
                pin = {"run": run_id, "holder": self._actor, "expires_at": now + ttl_seconds}
                for version_id in sorted({row.id for row in resolved_rows}):
                    self._database.insert_row_if_absent(
                        connection, pins_table, version_id=version_id, **pin
                    )
                return [_build_release(row) for row in resolved_rows]
        raise self._make_unknown_skill_error(references[rows.index(None)])

    def unpin_releases(self, run_id: str) -> None:
        with self._database.open_transaction() as connection:
            connection.execute(pins_table.delete().filter_by(run=run_id, holder=self._actor))

    def _delete_expired_pins(self, connection: sql.Connection, now: float) -> None:
        key = (pins_table.c.run, pins_table.c.version_id)
        expired_query = (
            sql.select(*key).where(pins_table.c.expires_at < now).with_for_update(skip_locked=True)
        )
        connection.execute(
            pins_table.delete().where(sql.tuple_(*key).in_(expired_query.correlate(None)))
        )

    def _check_no_active_pins(self, connection: sql.Connection, rows: Sequence[Row]) -> None:
        """Raise `pinned` if any version in `rows` has an unexpired pin."""
        now = self._database.get_current_time(connection)
        for row in rows:
            active_pins_query = sql.select(pins_table).where(
                pins_table.c.version_id == row.id, pins_table.c.expires_at > now
            )
            if active_pins := connection.execute(active_pins_query).all():
                holders = ", ".join(sorted({pin.holder for pin in active_pins}))
                remaining_seconds = max(pin.expires_at for pin in active_pins) - now
                raise SkillsdError(
                    ErrorCode.PINNED,
                    f"{row.name}@{row.version} is pinned by {len(active_pins)} unfinished run(s) "
                    f"of {holders}. Wait for the runs to finish, or cancel them; the pins of a "
                    f"crashed run expire within {remaining_seconds:.0f} s.",
                )

    def _make_unknown_skill_error(self, reference: SkillReference) -> SkillsdError:
        """Return an `unknown-skill` error for `reference` that lists the newest versions."""
        recent_rows = self._database.read_rows(_BY_NAME_QUERY.limit(5), {"name": reference.name})
        recent_versions = ", ".join(row.version for row in recent_rows)
        if not recent_rows:
            message = f"The registry has no skill named {reference.name}."
        elif reference.version is None:
            message = (
                f"Every version of {reference} is deprecated. Specify one with `@`: "
                f"{recent_versions}."
            )
        else:
            message = (
                f"The registry has no release {reference}. The newest versions of "
                f"{reference.name} are {recent_versions}."
            )
        return SkillsdError(ErrorCode.UNKNOWN_SKILL, message)


def _get_resolution_query(reference: SkillReference) -> sql.Select[*tuple[Any, ...]]:
    return _NOT_DEPRECATED_QUERY if reference.version is None else _BY_VERSION_QUERY


def _lock_resolved_row(connection: sql.Connection, reference: SkillReference) -> Row | None:
    """Return the row to which `reference` resolves, if any, under a shared row lock."""
    query = _get_resolution_query(reference).with_for_update(read=True)
    rows = connection.execute(query, reference._asdict()).all()
    return _select_latest_row(rows) if rows else None


def _select_latest_row(rows: Sequence[Row]) -> Row:
    """Return the row with the highest version. `rows` are one skill's, last published first."""
    return rows[find_latest_index([row.version for row in rows])]


def _build_release(row: Row) -> Release:
    return Release(*row[: len(_RELEASE_COLUMNS)])
