"""Searches the package's source for definitions that no run-time table lists."""

import re
from functools import cache
from pathlib import Path

import skillsd


@cache
def _read_source() -> str:
    paths = Path(skillsd.__file__).parent.rglob("*.py")
    return "\n".join(path.read_text(encoding="utf-8") for path in paths)


def find_in_source(pattern: str) -> set[str]:
    """Return the text of the only group of `pattern` in each match in the package."""
    return set(re.findall(pattern, _read_source()))
