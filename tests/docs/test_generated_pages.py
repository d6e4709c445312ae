"""Tests that the generated reference pages are current and complete."""

import inspect

import pytest

from scripts.docs.configuration import TABLES
from scripts.docs.errors import read_error_descriptions
from scripts.docs.public_api import DOCUMENTED_MEMBERS
from scripts.docs.source import find_in_source
from scripts.generate_docs import REFERENCE_DIRECTORY, RENDERERS_BY_FILE_NAME
from skillsd import ErrorCode, Host


@pytest.mark.parametrize("file_name", RENDERERS_BY_FILE_NAME)
def test_committed_page_is_current(file_name):
    committed_text = (REFERENCE_DIRECTORY / file_name).read_text(encoding="utf-8")
    is_current = committed_text == RENDERERS_BY_FILE_NAME[file_name]()
    assert is_current, f"{file_name} is stale: run `python -m scripts.generate_docs`"


def test_every_error_code_has_description():
    assert set(read_error_descriptions()) == set(ErrorCode)


def test_every_parsed_config_table_is_documented():
    call_pattern = r"(?:get_section|read_table|parse_table)\((?:[^()]|\([^()]*\)|\(.*?\)\))*?"
    class_names = find_in_source(call_pattern + r"\b([A-Z]\w+(?:Config|Options)|Entrypoint)\b")
    assert class_names == {table["class"].partition(":")[2] for table in TABLES.values()}


def test_every_host_method_is_documented():
    method_names = {name for name, _ in inspect.getmembers(Host, inspect.isfunction)}
    public_names = {name for name in method_names if not name.startswith("_")}
    assert public_names - {"get_snapshot"} == set(DOCUMENTED_MEMBERS["Host"].split())
