"""Selection of the registry, and of the token that may be sent to it."""

import os
import re
from collections.abc import Callable
from typing import NamedTuple

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.registry.models import Registry
from skillsd.settings.config import Config, read_table
from skillsd.system import directories
lazy from skillsd.registry.client import RegistryClient
lazy from skillsd.registry.database import Database
lazy from skillsd.registry.store import RegistryStore
lazy from skillsd.system.http import is_loopback_url

_SERVER_URL_PATTERN = re.compile(r"https?://[^/@?#\s]+(?:/[^?#\s]*)?", re.IGNORECASE)
# Anything else without a scheme is more likely a host name than a file to create.
_DATABASE_FILE_PATTERN = re.compile(r"[./\\~].*|[a-z]:[/\\].*|.*\.(?:sqlite3?|db)", re.IGNORECASE)


class RegistryConfig(NamedTuple):
    """The `[registry]` table. A project may set only `url`, and only to an HTTP server."""

    url: str = ""
    token: str = ""
    allow_http: bool = False


def is_server_url(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


def _normalize_location(location: str) -> str:
    location = location.strip()
    return location.rstrip("/") if is_server_url(location) else location


def _describe_location(location: str) -> str:
    """Return the type of `location` for an error message. The value may contain a password."""
    match = re.match(r"[\w+]{1,40}://", location)
    return f"a {match[0]} URL" if match else "a value without a scheme"


def _validate_location(location: str) -> str:
    if is_server_url(location) and not _SERVER_URL_PATTERN.fullmatch(location):
        message = (
            "The registry URL must have the form http(s)://HOST[:PORT][/PATH]. Remove any "
            "credentials, query or fragment, and set the token in SKILLSD_REGISTRY_TOKEN."
        )
        raise SkillsdError(ErrorCode.INVALID_SETTINGS, message)
    if location and "://" not in location and not _DATABASE_FILE_PATTERN.fullmatch(location):
        display_location = location.rpartition("@")[2]
        raise SkillsdError(
            ErrorCode.INVALID_SETTINGS,
            f"The registry location {display_location} has no scheme. For a server, start it with "
            f"https:// or http://. For a SQLite file, use ./{display_location}",
        )
    return location


def get_embedded_database_path() -> str:
    return os.path.join(directories.get_data_directory(), "registry.sqlite")


class RegistryResolver:
    """A cache of registries, each of which is opened on first use."""

    def __init__(
        self, config: Config, warn: Callable[[str], None], location_override: str = ""
    ) -> None:
        """Create a resolver. `location_override` is the user's location for this one command."""
        self._config, self._warn, self._location_override = (
            config,
            warn,
            _normalize_location(location_override),
        )
        self._environment_location = _normalize_location(os.environ.get("SKILLSD_REGISTRY", ""))
        self._open_registries: dict[str, Registry] = {}
        #: Whether servers opened from now on resolve from the cache when they cannot be reached.
        self.use_offline_cache = True

    def close(self) -> None:
        for registry in self._open_registries.values():
            registry.close()

    def resolve_location(self, recorded: str | None = None) -> str:
        """Return the URL or database location of the registry to use.

        `recorded` is the server URL that a lock file or an earlier run records.
        """
        if recorded and not is_server_url(recorded):
            raise SkillsdError(
                ErrorCode.INVALID_LOCK,
                "The `registry` key of the lock file or run record must be an http(s) URL; got "
                f"{_describe_location(recorded)}. Correct or remove the key.",
            )
        explicit_location = (
            self._location_override
            or _normalize_location(recorded or "")
            or self._environment_location
        )
        return (
            _validate_location(explicit_location)
            or self._get_project_location()
            or self._get_user_location()
            or get_embedded_database_path()
        )

    def get_server_url(self, recorded: str | None = None) -> str | None:
        """Return the server URL to record, or None for a database, whose location is private."""
        location = self.resolve_location(recorded)
        return location if is_server_url(location) else None

    def open_registry(self, recorded: str | None = None) -> Registry:
        location = self.resolve_location(recorded)
        if location not in self._open_registries:
            create_registry = self._create_client if is_server_url(location) else self._create_store
            self._open_registries[location] = create_registry(location)
        return self._open_registries[location]

    def open_database(self) -> Database:
        """Open the database for serving and token management, ignoring project configuration."""
        if is_server_url(self._location_override):
            message = (
                "Serving a registry or managing its tokens requires a database; `--database` is an "
                "http(s) URL. Pass a postgresql:// URL or the path of a SQLite file."
            )
            raise SkillsdError(ErrorCode.INVALID_SETTINGS, message)
        candidates = (
            self._location_override,
            self._environment_location,
            self._get_user_location(),
            get_embedded_database_path(),
        )
        location = next(
            candidate for candidate in candidates if candidate and not is_server_url(candidate)
        )
        return Database(_validate_location(location))

    def _get_user_config(self) -> RegistryConfig:
        return self._config.get_section("registry", RegistryConfig)

    def _get_user_location(self) -> str:
        """Return the registry location in the user's configuration, or an empty string."""
        location = _validate_location(_normalize_location(self._get_user_config().url))
        if not location or "://" in location:
            return location
        return os.path.join(os.path.dirname(self._config.user.path), os.path.expanduser(location))

    def _get_project_location(self) -> str:
        """Return the validated registry URL in the project's configuration, or an empty string."""
        file = self._config.project
        url = _normalize_location(read_table(file, "registry", RegistryConfig).get("url", ""))
        if url and not is_server_url(url):
            message = (
                f"{file.path}: `registry.url` in a project must be an http(s) URL; "
                f"got {_describe_location(url)}."
            )
            raise SkillsdError(ErrorCode.INVALID_SETTINGS, message)
        # Silently using another registry could install a different skill of the same name.
        if (
            _validate_location(url)
            and not self._config.trusted
            and url != self._get_user_location()
        ):
            raise SkillsdError(
                ErrorCode.PERMISSION_DENIED,
                f"{file.path} sets the registry to {url}, but the project is not trusted. "
                "Run `skillsd trust`, or specify a registry with --registry.",
            )
        return url

    def _create_store(self, location: str) -> Registry:
        return RegistryStore(Database(location), "local")

    def _create_client(self, url: str) -> Registry:
        token = self._get_token(url)
        if not re.fullmatch(r"[!-~]*", token):
            message = (
                f"The token for the registry {url} contains whitespace or a non-ASCII character."
            )
            raise SkillsdError(
                ErrorCode.INVALID_SETTINGS,
                f"{message} Correct SKILLSD_REGISTRY_TOKEN or `registry.token`.",
            )
        is_secure = url.lower().startswith("https:") or is_loopback_url(url)
        if token and not (is_secure or self._get_user_config().allow_http):
            raise SkillsdError(
                ErrorCode.INVALID_SETTINGS,
                f"The registry {url} would receive the token unencrypted. Use https, or set "
                f"`allow_http = true` under [registry] in {self._config.user.path}.",
            )
        return RegistryClient(url, token, self._warn, use_offline_cache=self.use_offline_cache)

    def _get_token(self, url: str) -> str:
        """Return the token for `url`, or an empty string.

        Each token belongs to one URL that the user provided, never to one that a project sets.
        """
        user_location = self._get_user_location()
        if url == (self._environment_location or user_location or self._location_override) and (
            token := os.environ.get("SKILLSD_REGISTRY_TOKEN", "").strip()
        ):
            return token
        return self._get_user_config().token.strip() if url == user_location else ""
