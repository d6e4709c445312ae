"""Prints the requirements of the tests under Wine. pip would apply the markers of Linux."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement

WINDOWS_MARKERS = {"sys_platform": "win32", "platform_system": "Windows", "os_name": "nt"}
# The model clients are slow to install, and no test under Wine uses them.
EXCLUDED_NAMES = {"pydantic-ai-slim"}
TEST_NAMES = {"hypothesis", "psutil", "pytest", "pytest-asyncio"}

project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
for requirement in map(Requirement, project["dependencies"]):
    is_for_windows = not requirement.marker or requirement.marker.evaluate(WINDOWS_MARKERS)
    if is_for_windows and requirement.name not in EXCLUDED_NAMES:
        requirement.marker = None
        print(requirement)
# The last two are dependencies that click and mcp have only on Windows.
print(*sorted(TEST_NAMES), "colorama", "pywin32", sep="\n")
