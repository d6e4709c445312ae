"""skillsd's configuration files: the user's `config.toml` and the project's `skillsd.toml`."""

import os
from collections.abc import Collection
from typing import Any, NamedTuple, get_type_hints
lazy import tomllib

lazy import msgspec

from skillsd.errors import ErrorCode, Problem, SkillsdError
from skillsd.settings.trust import Project
from skillsd.system import directories
from skillsd.system.files import FileDependencies, format_decode_error, read_bytes
lazy from skillsd.spelling import format_suggestion

FORMAT_VERSION = 1
_SIZE_LIMIT = 1 << 20


class ConfigFile(NamedTuple):
    path: str
    tables: dict[str, Any]
    problem: Problem | None = None


class Config(NamedTuple):
    user: ConfigFile
    project: ConfigFile
    trusted: bool

    def get_section[Options: tuple[Any, ...]](
        self, name: str, options_type: type[Options], *, project_may_set: Collection[str] = ()
    ) -> Options:
        """Return the table `name` as `options_type`, a NamedTuple whose fields all have defaults.

        A project sets only the fields in `project_may_set`, and only once it is trusted. Raises
        `invalid-settings` for an unreadable file, an unknown key or a wrong type.
        """
        values = read_table(self.user, name, options_type)
        if self.trusted and project_may_set:
            project_values = read_table(self.project, name, options_type)
            values |= {key: project_values[key] for key in project_may_set if key in project_values}
        return options_type(**values)


def read_table[Options: tuple[Any, ...]](
    file: ConfigFile, name: str, options_type: type[Options]
) -> dict[str, Any]:
    """Return the values of `parse_table`, or raise `invalid-settings` with `path` and `line`."""
    values = parse_table(file, name, options_type)
    if isinstance(values, Problem):
        details = {"path": values.path, "line": values.line}
        raise SkillsdError(ErrorCode.INVALID_SETTINGS, str(values), details)
    return values


def parse_table[Options: tuple[Any, ...]](
    file: ConfigFile, name: str, options_type: type[Options]
) -> dict[str, Any] | Problem:
    """Return the validated values of the table `name` for the fields of `options_type`."""
    if file.problem:
        return file.problem
    table = file.tables.get(name, {})
    if not isinstance(table, dict):
        return Problem(file.path, f"`{name}` must be a [{name}] table; got {type(table).__name__}.")
    if not table:
        return {}
    field_types, values = get_type_hints(options_type), {}
    for key, value in table.items():
        field = key.lower().replace("-", "_")
        if field not in field_types:
            message = f"[{name}] has no setting `{key}`.{format_suggestion(field, field_types)}"
            return Problem(file.path, message)
        try:
            values[field] = msgspec.convert(value, field_types[field])
        except msgspec.ValidationError as error:
            return Problem(file.path, f"`{key}` in [{name}] is invalid: {error}.")
    return values


def get_user_config_path() -> str:
    return os.path.join(directories.get_config_directory(), "config.toml")


def load_config(project: Project, dependencies: FileDependencies) -> Config:
    """Read the user's `config.toml` and the `skillsd.toml` nearest to `project.start`."""
    candidates = [
        os.path.join(directory, "skillsd.toml")
        for directory in directories.iter_ancestors(project.start, project.root)
    ]
    nearest_path = next(
        (path for path in candidates if dependencies.track_path(path)), candidates[-1]
    )
    user_file = read_config(get_user_config_path(), dependencies)
    return Config(user_file, read_config(nearest_path, dependencies), project.trusted)


def read_config(path: str, dependencies: FileDependencies) -> ConfigFile:
    """Parse the TOML file `path`. A missing file is empty, and an invalid one has a `problem`."""
    if not dependencies.track_path(path):
        return ConfigFile(path, {})
    try:
        tables = tomllib.loads(read_bytes(path, _SIZE_LIMIT).decode().removeprefix("\ufeff"))
    except OSError as error:
        return ConfigFile(
            path, {}, Problem(path, f"{error.strerror}. The path must be a readable file.")
        )
    except UnicodeDecodeError as error:
        message = f"The file is {format_decode_error(error)}. Re-encode it as UTF-8."
        return ConfigFile(path, {}, Problem(path, message))
    except (ValueError, RecursionError) as error:
        line = error.lineno if isinstance(error, tomllib.TOMLDecodeError) else 0
        return ConfigFile(path, {}, Problem(path, f"The file is not valid TOML: {error}.", line))
    if tables.get("version", FORMAT_VERSION) != FORMAT_VERSION:
        message = (
            f"`version` must be {FORMAT_VERSION}; got {tables['version']!r:.40}. "
            "Upgrade skillsd to read a newer format."
        )
        return ConfigFile(path, {}, Problem(path, message))
    return ConfigFile(path, {key.lower(): table for key, table in tables.items()})
