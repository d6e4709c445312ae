"""Reports the configuration that is in effect, missing components, and load failures."""

import os
from typing import Any, NamedTuple

from skillsd.api.embeddings import describe_embeddings
from skillsd.catalog.snapshot import Snapshot
from skillsd.errors import Problem, SkillsdError
from skillsd.llm import config
from skillsd.sandbox.confinement import require_sandbox
from skillsd.settings.layers import Settings
from skillsd.system import directories
from skillsd.system.programs import find_bash, find_program
from skillsd.version import __version__
lazy from skillsd.render.hooks.report import list_broken_guards, list_inactive_hooks
lazy from skillsd.settings.report import describe_restrictions


class ComponentStatus(NamedTuple):
    """The readiness of a component, with its name or the cause of the failure."""

    ready: bool
    #: The name of the component in use or, if it is not ready, the cause and the remedy.
    detail: str


class SkillLocation(NamedTuple):
    """A directory that is searched for skills."""

    path: str
    scope: str
    exists: bool
    skill_count: int


class DoctorReport(NamedTuple):
    """The result of `Host.doctor`."""

    version: str
    project_root: str
    trusted: bool
    locations: list[SkillLocation]
    #: The settings files that were read.
    settings_paths: list[str]
    #: The user's and the project's `config.toml`, whether or not they exist.
    config_paths: list[str]
    #: By plugin id, `enabled` or the reason that the plugin is not loaded.
    plugin_states: dict[str, str]
    data_directory: str
    cache_directory: str
    #: The path of each required program, or None if it is not installed.
    program_paths: dict[str, str | None]
    model: ComponentStatus
    sandbox: ComponentStatus
    restrictions: list[str]
    #: The skills, settings, plugins and hooks that did not load.
    problems: list[Problem]
    embeddings: ComponentStatus

    def to_json(self) -> dict[str, Any]:
        """Return the object that `skillsd doctor --json` prints."""
        return {
            "version": self.version,
            "project": self.project_root,
            "trusted": self.trusted,
            "locations": [
                {"path": path, "scope": scope, "exists": exists, "skills": skill_count}
                for path, scope, exists, skill_count in self.locations
            ],
            "settings": [*self.settings_paths, *filter(os.path.exists, self.config_paths)],
            "plugins": self.plugin_states,
            "data": self.data_directory,
            "cache": self.cache_directory,
            "programs": self.program_paths,
            "model": self.model._asdict(),
            "sandbox": self.sandbox._asdict(),
            "embeddings": self.embeddings._asdict(),
            "restrictions": self.restrictions,
            "problems": [problem._asdict() for problem in self.problems],
        }


def build_doctor_report(snapshot: Snapshot) -> DoctorReport:
    """Return the report for `snapshot`, without sending any network request."""
    catalog, settings = snapshot.catalog, snapshot.settings
    locations = [
        SkillLocation(
            scan.location.path,
            scan.location.scope,
            os.path.exists(scan.location.path),
            len(scan.skills),
        )
        for scan in catalog.scans
    ]
    plugin_states = {plugin.id: "enabled" for plugin in catalog.search_paths.plugins.loaded_plugins}
    plugin_states |= {
        plugin.id: plugin.reason for plugin in catalog.search_paths.plugins.inactive_plugins
    }
    restrictions = [*describe_restrictions(settings), *list_inactive_hooks(catalog)]
    return DoctorReport(
        version=__version__,
        project_root=snapshot.project.root,
        trusted=snapshot.project.trusted,
        locations=locations,
        settings_paths=list(settings.files),
        config_paths=[settings.config.user.path, settings.config.project.path],
        plugin_states=plugin_states,
        data_directory=directories.get_data_directory(),
        cache_directory=directories.get_cache_directory(),
        program_paths={"bash": find_bash(), "git": find_program("git")},
        model=get_model_status(settings),
        sandbox=get_sandbox_status(),
        embeddings=ComponentStatus(*describe_embeddings(snapshot)),
        restrictions=list(dict.fromkeys(restrictions)),
        problems=[*catalog.list_problems(), *list_broken_guards(catalog)],
    )


def get_model_status(settings: Settings) -> ComponentStatus:
    """Return the status of the model that `settings` select, without sending it a request."""
    try:
        name = config.choose_permitted_model(settings)
        host = config.resolve_connection(name, config.read_model_config(settings.config)).host
    except SkillsdError as error:
        return ComponentStatus(False, error.message)
    return ComponentStatus(True, f"{name} at {host}" if host else name)


def get_sandbox_status() -> ComponentStatus:
    """Return the status of the script sandbox: its name, or the reason that it is unavailable."""
    try:
        return ComponentStatus(True, require_sandbox())
    except SkillsdError as error:
        return ComponentStatus(False, error.message)
