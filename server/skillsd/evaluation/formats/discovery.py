"""Finds the cases of a skill, a plugin, a repository of them, or one case file."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from skillsd.catalog.plain_directories import is_json_file_name
from skillsd.catalog.plugins.layout import MANIFEST_PATH, PORTABLE_MANIFEST_PATH
from skillsd.catalog.plugins.manifest import has_manifest
from skillsd.catalog.plugins.reader import JsonReader, get_object
from skillsd.errors import ErrorCode, Problem, SkillsdError
from skillsd.evaluation.cases import Case, Subject, Suite
from skillsd.evaluation.formats.case_directories import CASE_FILE_NAMES, read_case_directory
from skillsd.evaluation.formats.fields import FILE_LIMIT, read_text, record_case_error
from skillsd.evaluation.formats.json_cases import (
    find_skill_name,
    read_evals_file,
    read_trigger_file,
)
from skillsd.format.names import SKILL_FILE_NAME
from skillsd.settings.trust import find_project_repository
from skillsd.system.directories import contains_home, iter_ancestors
from skillsd.system.files import FileDependencies, read_bytes
from skillsd.system.paths import is_inside
from skillsd.system.walk import DirectoryWalk, Entry
from skillsd.trigger.cases import TEST_DIRECTORIES

CASES_DIRECTORY_NAME = "evals"
_EVALS_FILE_NAME = "evals.json"
_FOREIGN_FILE_NAMES = ("eval.yaml", "promptfooconfig.yaml", "grader.py", "config.yml")
_ENTRY_LIMIT = 500_000


def load_suite(target: str, cases_path: str = "") -> Suite:
    """Return the cases at or below the real path `target`, each with a unique name.

    `cases_path` replaces `evals` as the directory of cases in each skill or plugin.
    """
    loader = _SuiteLoader(target, cases_path)
    subjects = []
    for subject in loader.iter_subjects():
        loader.read_cases(subject)
        subjects.append(subject)
    loader.read_detached_cases(subjects)
    suite = loader.suite
    suite.cases = _qualify_case_names(suite.cases)
    suite.errors = list(dict.fromkeys(suite.errors))  # cases can share a malformed mock
    suite.warnings = _merge_repeated_warnings(suite.warnings)
    return suite


def is_skill_directory(directory: str) -> bool:
    names = (SKILL_FILE_NAME, "skill.md")
    return any(os.path.isfile(os.path.join(directory, name)) for name in names)


class _SuiteLoader:
    def __init__(self, target: str, cases_path: str) -> None:
        self._cases_path = cases_path
        self.suite, self._reader = Suite(), JsonReader(FileDependencies())
        is_definition_file = os.path.basename(target) in (*CASE_FILE_NAMES, SKILL_FILE_NAME)
        self._target = os.path.dirname(target) if is_definition_file else target
        self._directory = target if os.path.isdir(target) else os.path.dirname(target)
        #: The evals.json files and case directories outside the cases directory of any subject.
        self._detached_paths: list[str] = []
        self._repository = find_project_repository(self._directory)

    def _is_plugin_root(self, directory: str) -> bool:
        has_candidate = any(
            os.path.exists(os.path.join(directory, path))
            for path in (MANIFEST_PATH, PORTABLE_MANIFEST_PATH)
        )
        return has_candidate and has_manifest(self._reader, directory)

    def _iter_ancestors(self, directory: str) -> Iterator[str]:
        ancestors = iter_ancestors(directory, self._repository)
        return (ancestor for ancestor in ancestors if not contains_home(ancestor))

    def _read_manifest(self, root: str) -> dict[str, object]:
        paths = (MANIFEST_PATH, PORTABLE_MANIFEST_PATH)
        return next(filter(None, (self._reader.read_object(root, path) for path in paths)), {})

    def _get_cases_directory(self, directory: str) -> str:
        """Return the `evals` directory of a skill or plugin, or the one that its manifest names."""
        settings = get_object(self._read_manifest(directory), "experimental")
        name = self._cases_path or settings.get("evals")
        if isinstance(name, str) and name.isprintable():
            path = os.path.normpath(os.path.join(directory, name))
            if path != directory and is_inside(path, directory):
                return path
        if name is not None:
            message = f"`experimental.evals` must be a subdirectory; got {name!r:.60}."
            self.suite.warnings.append(Problem(os.path.join(directory, MANIFEST_PATH), message))
        return os.path.join(directory, CASES_DIRECTORY_NAME)

    def _create_subject(self, directory: str) -> Subject:
        """Return the subject for the skill or plugin in `directory`."""
        root = next(filter(self._is_plugin_root, self._iter_ancestors(directory)), "")
        # A skill in another client's directory of a plugin's repository is not part of the plugin.
        if root and f"{os.sep}." in directory[len(root) :]:
            root = ""
        source_root = self._repository or min(root or directory, self._directory, key=len)
        name = os.path.basename(directory)
        if not root:
            return Subject(name, (), directory, source_root)
        plugin_name = str(self._read_manifest(root).get("name") or os.path.basename(root))
        if root == directory:
            return Subject(plugin_name, (root,), "", source_root)
        return Subject(f"{plugin_name}:{name}", (root,), directory, source_root)

    def _is_subject_directory(self, directory: str) -> bool:
        return is_skill_directory(directory) or self._is_plugin_root(directory)

    def _find_subject_directory(self, directory: str) -> str | None:
        return next(filter(self._is_subject_directory, self._iter_ancestors(directory)), None)

    def iter_subjects(self) -> Iterator[Subject]:
        """Yield the skill or plugin that contains the target, and those below the target."""
        enclosing_directory = self._find_subject_directory(self._directory)
        if enclosing_directory and enclosing_directory != self._target:
            yield self._create_subject(enclosing_directory)
            if is_inside(self._target, self._get_cases_directory(enclosing_directory)):
                return
        if self._target != self._directory and not os.path.isdir(self._target):
            return
        fixture_directories: set[str] = set()  # a skill among the cases is a fixture
        for directory, entries in self._walk_directory(self._target):
            if self._is_subject_directory(directory):
                fixture_directories.add(self._get_cases_directory(directory))
                yield self._create_subject(directory)
            names = {entry.name for entry in entries}
            if _EVALS_FILE_NAME in names:
                self._detached_paths.append(os.path.join(directory, _EVALS_FILE_NAME))
            elif (
                "case.yaml" in names or {"prompt.md", "graders"} <= names
            ) and self._find_cases_ancestor(directory):
                self._detached_paths.append(directory)
                entries.clear()
            entries[:] = [entry for entry in entries if entry.path not in fixture_directories]

    def _find_cases_ancestor(self, directory: str) -> str | None:
        """Return the nearest directory above `directory` that has the cases directory's name."""
        name = os.path.basename(os.path.normpath(self._cases_path or CASES_DIRECTORY_NAME))
        ancestors = self._iter_ancestors(os.path.dirname(directory))
        return next((path for path in ancestors if os.path.basename(path) == name), None)

    def read_detached_cases(self, subjects: list[Subject]) -> None:
        """Read the cases that `read_cases` did not, each for its subject among `subjects`."""
        for path in self._detached_paths:
            if path in self.suite.definition_paths:
                continue
            with record_case_error(self.suite):
                if os.path.isdir(path):
                    self._read_detached_directory(path, subjects)
                else:
                    self._read_detached_file(path, subjects)

    def _read_detached_directory(self, directory: str, subjects: list[Subject]) -> None:
        root = self._find_cases_ancestor(directory) or directory
        self.suite.definition_paths.add(root)
        # Without a subject here, the case must name its own `plugins`.
        subject = self._select_subject(directory, subjects, "") or Subject(
            "", (), "", self._repository or self._directory
        )
        read_case_directory(directory, root, root, subject, self.suite)

    def _read_detached_file(self, path: str, subjects: list[Subject]) -> None:
        directory = os.path.dirname(path)
        text = read_text(path, directory)
        if subject := self._select_subject(directory, subjects, find_skill_name(text, path)):
            self.suite.definition_paths.add(path)
            # The other files of such a directory are fixtures.
            names = (CASES_DIRECTORY_NAME, os.path.basename(subject.skill_directory))
            if os.path.basename(directory) in names and not is_inside(
                subject.tested_directories[0], directory
            ):
                self.suite.definition_paths.add(directory)
            read_evals_file(text, path, subject, self.suite)
        else:
            message = (
                "The cases are not run, because their skill is unknown. "
                "Set `skill_name` in the file, or move it to the skill's `evals` directory."
            )
            self.suite.warnings.append(Problem(path, message))

    def _select_subject(self, directory: str, subjects: list[Subject], name: str) -> Subject | None:
        """Return the one of `subjects` that the cases in `directory` test, or None.

        In order of preference: the skill that contains them, the skill called `name` or named like
        a directory of their path, the plugin that contains them, and the only plugin or skill.
        """
        enclosing_directory = self._find_subject_directory(directory)
        if enclosing_directory and is_skill_directory(enclosing_directory):
            return self._create_subject(enclosing_directory)
        skills = [subject for subject in subjects if subject.skill_directory]
        plugins = [subject for subject in subjects if not subject.skill_directory]
        for skill_name in (
            name,
            *reversed(os.path.relpath(directory, self._directory).split(os.sep)),
        ):
            matches = [
                item for item in skills if os.path.basename(item.skill_directory) == skill_name
            ]
            if matches:  # of several copies, those in hidden directories are usually mirrors
                return min(matches, key=lambda item: item.skill_directory.count(f"{os.sep}."))
        if enclosing_directory:
            return self._create_subject(enclosing_directory)
        return next((group[0] for group in (plugins, skills) if len(group) == 1), None)

    def _walk_directory(self, root: str) -> Iterator[tuple[str, list[Entry]]]:
        walk = DirectoryWalk(root, _ENTRY_LIMIT, depth_first=True)
        yield from walk.iter_listings()
        if walk.truncated:
            message = f"{root} exceeds the limit of {_ENTRY_LIMIT:,} entries. Pass a subdirectory."
            raise SkillsdError(ErrorCode.LIMIT_EXCEEDED, message)

    def read_cases(self, subject: Subject) -> None:
        """Add the cases of `subject` that are at or below the target to the suite."""
        root = subject.tested_directories[0]
        cases_directory = self._get_cases_directory(root)
        self.suite.definition_paths |= {cases_directory, os.path.join(root, CASES_DIRECTORY_NAME)}
        directories = (os.path.join(root, name) if name else root for name in TEST_DIRECTORIES)
        for directory in dict.fromkeys([cases_directory, *directories]):
            with suppress(FileNotFoundError, NotADirectoryError):
                for name in sorted(filter(is_json_file_name, os.listdir(directory))):
                    self._read_json_file(os.path.join(directory, name), subject)
        if not os.path.isdir(cases_directory):
            return
        if not is_inside(os.path.realpath(cases_directory), root):
            message = f"The directory links outside {root}. Replace the link with a copy."
            self.suite.errors.append(Problem(cases_directory, message))
            return
        for directory, entries in self._walk_directory(cases_directory):
            names = {entry.name for entry in entries}
            if directory == cases_directory:
                self._report_unsupported_entries(entries)
                entries[:] = [entry for entry in entries if entry.name not in ("mocks", "results")]
            elif not names.isdisjoint(CASE_FILE_NAMES):
                entries.clear()
                if is_inside(directory, self._target):
                    with record_case_error(self.suite):
                        read_case_directory(directory, cases_directory, root, subject, self.suite)
            elif SKILL_FILE_NAME in names:  # a fixture
                entries.clear()
            elif _EVALS_FILE_NAME in names and is_inside(directory, self._target):
                self._detached_paths.append(os.path.join(directory, _EVALS_FILE_NAME))

    def _report_unsupported_entries(self, entries: list[Entry]) -> None:
        self.suite.warnings += (
            Problem(entry.path, f"`{entry.name}` is not supported and has no effect.")
            for entry in entries
            if entry.name in _FOREIGN_FILE_NAMES and is_inside(entry.path, self._target)
        )

    def _read_json_file(self, path: str, subject: Subject) -> None:
        name = os.path.basename(path).lower()
        is_evals_file = name == _EVALS_FILE_NAME
        if not (is_evals_file or name == "triggers.json" or _has_trigger_labels(path)):
            return
        is_new = path not in self.suite.definition_paths
        self.suite.definition_paths.add(path)
        if is_new and is_inside(path, self._target):
            read_file = read_evals_file if is_evals_file else read_trigger_file
            with record_case_error(self.suite):
                read_file(read_text(path, subject.tested_directories[0]), path, subject, self.suite)


def _has_trigger_labels(path: str) -> bool:
    try:
        data = read_bytes(path, FILE_LIMIT).replace(b"\0", b"")
    except OSError:
        return False
    return b'"should_trigger"' in data or b'"should_not_trigger"' in data


def _qualify_case_names(cases: list[Case]) -> list[Case]:
    """Prefix each name with its subject if there are several, and number repeated names."""
    has_several_subjects = len({case.subject.name for case in cases}) > 1
    name_counts, named_cases = Counter[str](), []
    for case in cases:
        name = f"{case.subject.name}/{case.name}" if has_several_subjects else case.name
        name_counts[name] += 1
        suffix = f" ({name_counts[name]})" if name_counts[name] > 1 else ""
        named_cases.append(case._replace(name=name + suffix))
    return named_cases


def _merge_repeated_warnings(warnings: list[Problem]) -> list[Problem]:
    """Return the first warning for each file and message, with the number of occurrences."""
    groups: dict[tuple[str, str], list[Problem]] = {}
    for warning in warnings:
        groups.setdefault((warning.path, warning.message), []).append(warning)
    return [
        first._replace(message=f"{first.message} ({len(others)} more in this file)")
        if others
        else first
        for first, *others in groups.values()
    ]
