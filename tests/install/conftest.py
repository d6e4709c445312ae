"""Fixtures that the install tests import from `install_fixtures`."""

from tests.support.install_fixtures import (  # noqa: F401
    cli,
    database,
    database_location,
    postgres_server,
    skill_directory,
    source_directory,
    source_factory,
)
