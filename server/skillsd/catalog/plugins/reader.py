"""Reads the JSON files of plugins and marketplaces, and filters their untyped values."""

import os
from typing import Any

from skillsd.errors import Problem
from skillsd.system.files import FileDependencies
from skillsd.system.json_store import JsonObject, locate_problem, read_object
lazy from skillsd.format.values import to_list


class PluginLoadError(Exception):
    """A defect that prevents one plugin from loading."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(str(problem))
        self.problem = problem


class JsonReader:
    """Reads each JSON file once, tracks it in `dependencies`, and collects the problems."""

    def __init__(self, dependencies: FileDependencies) -> None:
        self.dependencies = dependencies
        self.problems: list[Problem] = []
        self._values_by_path: dict[str, JsonObject | Problem] = {}

    def read_object_or_problem(self, path: str) -> JsonObject | Problem:
        """Return the JSON object in `path`, which is empty if the file is missing."""
        if path not in self._values_by_path:
            exists = self.dependencies.track_path(path)
            self._values_by_path[path] = read_object(path) if exists else {}
        return self._values_by_path[path]

    def read_object(self, *parts: str) -> JsonObject | None:
        """Return the JSON object at the path `parts`. If it is unreadable, record a problem."""
        value = self.read_object_or_problem(os.path.join(*parts))
        if not isinstance(value, Problem):
            return value
        if value not in self.problems:
            self.problems.append(value)
        return None

    def has_path(self, *parts: str) -> bool:
        return self.dependencies.track_path(os.path.join(*parts), existence_only=True)

    def report_problem(self, path: str, search_text: str, message: str) -> None:
        """Record a problem at the line of `path` that contains the JSON string `search_text`."""
        self.problems.append(locate_problem(path, search_text, message))


def is_path_string(value: object) -> bool:
    return isinstance(value, str) and value != "" and value.isprintable()


def is_string_list(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def is_string_map(value: object) -> bool:
    return isinstance(value, dict) and is_string_list(list(value.values()))


def get_object(container: JsonObject | None, key: str) -> JsonObject:
    """Return the object under `key`, or an empty one if the value has another type."""
    value = container.get(key) if container else None
    return value if isinstance(value, dict) else {}


def filter_objects(value: Any) -> list[JsonObject]:
    return [item for item in to_list(value) if isinstance(item, dict)]


def filter_paths(value: Any) -> list[str]:
    return [item for item in to_list(value) if is_path_string(item)]
