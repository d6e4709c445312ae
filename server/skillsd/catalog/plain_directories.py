"""A cache of the skill directories that contain no plugin manifest and no trigger lists.

Discovery and triggering each look for optional files in every skill's directory. One `stat` of a
directory that is cached as plain answers both.
"""

import os

from skillsd.catalog.plugins.layout import MANIFEST_PATH
from skillsd.catalog.skill import Skill
from skillsd.system.cache import CacheFile
from skillsd.system.files import read_fingerprint

#: The subdirectories of a skill in which JSON files may be trigger lists.
TEST_SUBDIRECTORIES = ("evals", "tests")
_OPTIONAL_DIRECTORY_NAMES = frozenset({*TEST_SUBDIRECTORIES, os.path.dirname(MANIFEST_PATH)})


class PlainDirectories:
    """The fingerprints of the plain directories in one location."""

    def __init__(self, location_path: str) -> None:
        self._file = CacheFile("plain-directories", location_path, ("catalog",))
        self._fingerprints: set[int | None] = self._file.load_value() or set()

    def find_fingerprint(self, directory: str) -> int | None:
        """Return the fingerprint of `directory` if it is cached as plain, and otherwise None."""
        fingerprint = read_fingerprint(directory) if self._fingerprints else None
        return fingerprint if fingerprint in self._fingerprints else None

    def list_other_skills(self, skills: list[Skill]) -> list[Skill]:
        """Return those of the location's `skills` whose directory is not plain. Cache the rest."""
        fingerprints, other_skills = set(), []
        for skill in skills:
            fingerprint = skill.plain_directory_fingerprint
            if fingerprint is None:
                directory = skill.path.rpartition(os.sep)[0]
                fingerprint = read_fingerprint(directory)
                if fingerprint not in self._fingerprints and not _is_plain(directory):
                    other_skills.append(skill)
                    continue
            fingerprints.add(fingerprint)
        if not fingerprints <= self._fingerprints:
            self._file.save_value(fingerprints)
        return other_skills


def is_json_file_name(name: str) -> bool:
    """Return whether `name` ends in `.json` and is not an AppleDouble file.

    macOS writes a binary `._name` beside each file that it copies to another file system.
    """
    return name.lower().endswith(".json") and not name.startswith("._")


def _is_plain(directory: str) -> bool:
    try:
        names = os.listdir(directory)
    except OSError:
        return False
    return not any(
        name.lower() in _OPTIONAL_DIRECTORY_NAMES or is_json_file_name(name) for name in names
    )
