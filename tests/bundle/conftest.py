"""Fixtures that the bundle tests import from `install_fixtures`."""

from tests.support.install_fixtures import cli, source_directory  # noqa: F401
