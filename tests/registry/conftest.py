"""Fixtures that the registry tests import from `install_fixtures`."""

from tests.support.install_fixtures import (  # noqa: F401
    database,
    database_location,
    postgres_server,
)
