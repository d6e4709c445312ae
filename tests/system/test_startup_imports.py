"""Tests that a cached `skillsd list` skips expensive imports, and that path keys use SHA-256."""

import hashlib

import pytest

from skillsd.system import directories
from tests.support.environment import wait_until

_PARSER_MODULE = "skillsd.format.document"


def list_imported_modules(environment):
    result = environment.run_cli("list", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "deploy" in result.stdout
    return {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}


@pytest.mark.slow
def test_list_with_cached_metadata_skips_heavy_imports(environment):
    environment.write_skill("deploy")
    environment.write_settings(permissions={"deny": ["Bash(rm *)"]}, theme="dark")
    assert _PARSER_MODULE in list_imported_modules(environment)
    wait_until(lambda: _PARSER_MODULE not in list_imported_modules(environment))
    assert not list_imported_modules(environment) & {"yaml", "hashlib", "filelock", "msgspec"}


def test_path_key_uses_sha256():
    digest = hashlib.sha256(b"/projects/example").hexdigest()
    assert directories.make_path_key("/projects/example") == f"example-{digest[:24]}"
