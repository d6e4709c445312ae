"""The should-trigger prompts stored beside skills, and the detection of changes to their files."""

import os
from contextlib import suppress

from skillsd.catalog.catalog import Catalog
from skillsd.catalog.plain_directories import PlainDirectories
from skillsd.catalog.skill import Skill
from skillsd.errors import SkillsdError
from skillsd.system.files import FileDependencies, read_fingerprint
from skillsd.trigger.cases import TEST_DIRECTORIES, iter_json_files, load_skill_test_cases
lazy from skillsd.system.watch import DirectoryWatch, create_directory_watch

_MAX_EXAMPLE_COUNT = 20
_MAX_EXAMPLE_LENGTH = 200


def read_examples(skill: Skill) -> tuple[str, ...]:
    """Return the prompts that should trigger `skill`, or none if a file of them is invalid."""
    with suppress(SkillsdError):  # `skillsd test` reports the error
        cases = load_skill_test_cases(skill)
        # A prompt is in both lists if it should trigger only while certain files are touched.
        negative_prompts = {case.query for case in cases if not case.should_trigger}
        prompts = [case.query for case in cases if case.query not in negative_prompts]
        return tuple(prompt[:_MAX_EXAMPLE_LENGTH] for prompt in prompts[:_MAX_EXAMPLE_COUNT])
    return ()


class ExampleTracker:
    """The versions of the files in a catalog's skills that may contain examples."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._scan_count: int | None = None
        self._versions: dict[str, int] = {}
        self._directories: list[str] = []
        self._links = FileDependencies()
        self._watch: DirectoryWatch | None = None

    def get_versions(self) -> dict[str, int]:
        """Return, by skill name, a number that changes whenever one of its JSON files does."""
        # The workspace watches each skill's own directory, but not its subdirectories.
        if self._directories and self._watch is None:
            self._watch = create_directory_watch()
        has_changed = self._watch is not None and self._watch.may_have_changed()
        if has_changed or self._scan_count != self._catalog.scan_count or self._links.has_changed():
            self._scan_count = self._catalog.scan_count
            self._scan_skills()
            if self._watch:
                self._watch.watch_directories(self._directories)
        return self._versions

    def _scan_skills(self) -> None:
        self._versions, self._directories, self._links = {}, [], FileDependencies()
        for skill in self._list_candidate_skills():
            directories = (os.path.join(skill.directory, name) for name in TEST_DIRECTORIES if name)
            self._directories += filter(os.path.isdir, directories)
            if paths := list(iter_json_files(skill)):
                self._versions[skill.name] = hash(
                    tuple(read_fingerprint(path) or 0 for path in paths)
                )
            for path in filter(os.path.islink, paths):
                self._links.track_path(path)

    def _list_candidate_skills(self) -> list[Skill]:
        """Return the catalog's skills whose directory may contain examples."""
        paths = {
            skill.path
            for scan in self._catalog.scans
            if scan.location.content_kind != "commands"
            and any(skill.plain_directory_fingerprint is None for skill in scan.skills)
            for skill in PlainDirectories(scan.location.path).list_other_skills(scan.skills)
        }
        skills = self._catalog.skills.values() if paths else ()
        return [skill for skill in skills if skill.path in paths]
