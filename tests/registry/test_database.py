"""Tests of migrations, integrity, concurrency and errors in `Database` and `RegistryStore`."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import pytest
import sqlalchemy as sql
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from skillsd.bundle.files import BundleFile
from skillsd.bundle.names import SkillReference
from skillsd.errors import SkillsdError
from skillsd.registry import schema
from skillsd.registry.database import Database
from skillsd.registry.models import encode_bundle
from skillsd.registry.store import RegistryStore
from tests.support.builders import expect_error, make_release_files

TERMINATE_CONNECTIONS_SQL = (
    "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
    "WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"
)


def test_database_migrations_build_current_schema(database):
    with database.engine.connect() as connection:
        context = MigrationContext.configure(connection)
        assert context.get_current_revision() == schema.REVISION
        assert compare_metadata(context, schema.metadata) == []


def test_database_newer_schema_is_refused_unchanged(database, database_location):
    with database.open_transaction() as connection:
        connection.execute(sql.text("UPDATE alembic_version SET version_num = '9999'"))
    with expect_error("newer-format", "9999"):
        Database(database_location)
    assert database.read_rows(sql.text("SELECT version_num FROM alembic_version")) == [("9999",)]


def test_store_content_modified_in_database_fails_digest_check(database):
    store = RegistryStore(database, "team")
    digest = store.push_bundle(make_release_files()).release.digest
    with database.open_transaction() as connection:
        connection.execute(
            schema.contents_table.update().values(
                packed=encode_bundle({"SKILL.md": BundleFile(b"x")})
            )
        )
    with expect_error("digest-mismatch"):
        store.read_bundle(digest)


@pytest.mark.slow
def test_store_concurrent_pin_and_delete_exactly_one_succeeds(database):
    store = RegistryStore(database, "team")

    def try_operation(operation):
        try:
            return bool(operation())
        except SkillsdError as error:
            assert error.code in ("pinned", "unknown-skill")
            return False

    with ThreadPoolExecutor(2) as pool:
        for index in range(30):
            reference = store.push_bundle(make_release_files(str(index))).release.reference
            operations = [
                partial(store.pin_releases, "run", [reference], 60),
                partial(store.delete_releases, reference),
            ]
            if index % 2 == 0:
                operations.reverse()
            assert sorted(pool.map(try_operation, operations)) == [False, True]


@pytest.mark.postgres
def test_store_postgresql_connections_terminated_reconnects(postgres_server):
    with closing(RegistryStore(Database(postgres_server.create_schema_url()), "team")) as store:
        store.push_bundle(make_release_files())
        postgres_server.execute_statement(TERMINATE_CONNECTIONS_SQL)
        assert store.resolve_release(SkillReference("notes")).version == "1.0"
        postgres_server.execute_statement(TERMINATE_CONNECTIONS_SQL)
        assert store.push_bundle(make_release_files("2")).created


@pytest.mark.postgres
def test_database_postgresql_database_missing_raises_without_password(postgres_server):
    url = postgres_server.create_schema_url().replace("skillsd@", "skillsd:hunter2@")
    driver_error = "does not exist"
    with expect_error("registry-unavailable", "postgres-absent", driver_error) as error_info:
        Database(url.replace("?", "-absent?"))
    assert "hunter2" not in error_info.value.message


def test_database_file_is_not_sqlite_raises(tmp_path):
    path = tmp_path / "text"
    path.write_text("Plain text that is longer than a SQLite header. " * 9)
    driver_error = "not a database"
    with expect_error("registry-unavailable", str(path), driver_error):
        Database(str(path))
