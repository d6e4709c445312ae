"""Tests that the current code writes the same files and keys as the stored format fixtures."""

import json
import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.stored_formats.fixture_files import FIXTURES_DIRECTORY
from tests.support.environment import REPOSITORY_ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the fixtures use Linux paths")

#: The random part of a staging directory's name, or a run's id.
_RANDOM_NAME_PATTERN = re.compile(r"(?<=dot-skillsd-)[0-9a-f]{12}|(?<=runs/)[0-9a-f]{16}")


def extract_json_structure(value):
    """Return `value` with each scalar replaced by the name of its type."""
    if isinstance(value, dict):
        return {key: extract_json_structure(member) for key, member in value.items()}
    if isinstance(value, list):
        return [extract_json_structure(element) for element in value]
    return type(value).__name__


def remove_optional_keys(structure):
    """Return `structure` without the optional keys that its format has gained since the fixture."""
    if isinstance(structure, list):
        return [remove_optional_keys(element) for element in structure]
    if not isinstance(structure, dict):
        return structure
    optional_keys = ("user_paths", "entry") if "manifest" in structure else ("subscriptions",)
    return {
        key: remove_optional_keys(member)
        for key, member in structure.items()
        if key not in optional_keys
    }


def extract_database_structure(script):
    """Return the columns of each table in the SQL dump `script`, and the keys of its bundles."""
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(script)
        structure = {
            name: database.execute("SELECT * FROM pragma_table_info(?)", [name]).fetchall()
            for (name,) in database.execute("SELECT name FROM sqlite_schema").fetchall()
        }
        structure["user_version"] = database.execute("PRAGMA user_version").fetchone()
        if "contents" in structure:
            rows = database.execute("SELECT digest, packed FROM contents")
            structure["bundles"] = {digest: json.loads(packed) for digest, packed in rows}
        return structure


def extract_fixture_structure(directory):
    """Map each file in `directory` to its keys or columns, or to None if it has neither."""
    structures = {}
    for path in filter(lambda path: path.is_file(), directory.rglob("*")):
        name = _RANDOM_NAME_PATTERN.sub("RANDOM", path.relative_to(directory).as_posix())
        structures[name] = None
        if path.suffix in (".json", ".lock"):
            structures[name] = extract_json_structure(json.loads(path.read_bytes()))
        elif path.suffix == ".sql":
            structures[name] = extract_database_structure(path.read_text())
    return structures


@pytest.mark.parametrize(
    "scenario", [pytest.param("5d27995", marks=pytest.mark.slow), "switches-1"]
)
def test_stored_files_after_recorded_actions_have_fixture_keys(scenario, tmp_path):
    command = [sys.executable, "-m", "tests.stored_formats.record", scenario, tmp_path]
    subprocess.run(command, cwd=REPOSITORY_ROOT, check=True)
    expected = extract_fixture_structure(FIXTURES_DIRECTORY / scenario)
    actual = remove_optional_keys(extract_fixture_structure(tmp_path))
    # The recorded installer needs no scan override any longer. test_reading.py covers that file.
    expected = {name: value for name, value in expected.items() if "/accepted/" not in name}
    assert expected, f"fixture {scenario} is empty"
    # Later code may add files, such as the records in `switches/`.
    assert expected.keys() <= actual.keys()
    for name, structure in expected.items():
        if name.endswith("usage.sqlite.sql"):  # version 2 appends one column
            assert actual[name]["uses"].pop()[1] == "client"
            structure["user_version"] = (2,)
        assert actual[name] == structure, name
