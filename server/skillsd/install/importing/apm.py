"""Reads `apm.lock.yaml`, the lock file of Microsoft's Agent Package Manager."""

import os
import re
from collections.abc import Iterator, Mapping
from hashlib import sha256

import msgspec

from skillsd.bundle.files import BundleFile
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.format.findings import LimitExceededError
from skillsd.format.yaml_nodes import YamlSyntaxError, compose_node_tree
from skillsd.install.importing.peer_skill import (
    PeerSkill,
    build_git_source,
    make_invalid_peer_lock_error,
)
from skillsd.install.sources.specifier import DirectorySource, Source
from skillsd.system.files import read_bytes

LOCK_NAME = "apm.lock.yaml"
_SIZE_LIMIT = 16 << 20
_MAX_VERSION = 4
_DEPLOYED_PATH_PATTERN = re.compile(r"(\.(?:[\w.-]+/){1,2}skills)/([^/]+)/?(.*)")


class _Dependency(msgspec.Struct):
    repo_url: str
    host: str = ""
    port: str = ""
    is_insecure: str = ""
    source: str = ""
    local_path: str = ""
    virtual_path: str = ""
    resolved_ref: str = ""
    resolved_tag: str = ""
    resolved_commit: str = ""
    constraint: str = ""
    deployed_files: list[str] | str = ""
    deployed_file_hashes: dict[str, str] | str = ""


class _LockFile(msgspec.Struct):
    dependencies: list[_Dependency]
    lockfile_version: int = 1


def get_personal_lock_path() -> str:
    home = os.path.expanduser(os.environ.get("APM_HOME") or os.path.join("~", ".apm"))
    return os.path.abspath(os.path.join(home, LOCK_NAME))


def read_skills(path: str) -> list[PeerSkill]:
    """Return the skills that the lock file at `path` has deployed, or raise `invalid-lock`."""
    try:
        root = compose_node_tree(read_bytes(path, _SIZE_LIMIT).decode("utf-8-sig"))
        lock_file = msgspec.convert(root and root.to_value(), _LockFile, strict=False)
    except YamlSyntaxError as error:
        raise make_invalid_peer_lock_error(path, f"invalid YAML ({error.reason})") from None
    except (UnicodeDecodeError, LimitExceededError, msgspec.ValidationError) as error:
        raise make_invalid_peer_lock_error(path, error) from None
    if (version := lock_file.lockfile_version) > _MAX_VERSION:
        message = f"{path} has version {version}; skillsd reads at most {_MAX_VERSION}."
        raise SkillsdError(ErrorCode.NEWER_FORMAT, f"{message} Upgrade skillsd.")
    return [
        skill
        for dependency in lock_file.dependencies
        for skill in _iter_deployed_skills(dependency, os.path.dirname(path))
    ]


def has_file_hash(file: BundleFile, expected_hash: str) -> bool:
    """Return whether `file` has `expected_hash`, as it is or with LF line endings."""
    variants = (file.data, file.data.replace(b"\r\n", b"\n"))
    return expected_hash in (f"sha256:{sha256(data).hexdigest()}" for data in variants)


def _iter_deployed_skills(dependency: _Dependency, lock_directory: str) -> Iterator[PeerSkill]:
    hashes: Mapping[str, str] = {}
    if isinstance(dependency.deployed_file_hashes, dict):
        hashes = dependency.deployed_file_hashes
    # Each skill's hashes are those of the first directory that it was deployed to.
    skills: dict[str, tuple[str, dict[str, str]]] = {}
    for deployed_path in (*dependency.deployed_files, *hashes):
        if match := _DEPLOYED_PATH_PATTERN.fullmatch(deployed_path):
            directory, file_hashes = skills.setdefault(match[2], (match[1], {}))
            if directory == match[1] and deployed_path in hashes:
                file_hashes[match[3]] = hashes[deployed_path]
    for name, (directory, file_hashes) in skills.items():
        yield PeerSkill(
            name,
            _build_source(dependency, lock_directory),
            name,
            dependency.constraint or None,
            dependency.resolved_commit or None,
            file_hashes=file_hashes,
            directories=(directory, f"~/{directory}"),
        )


def _build_source(dependency: _Dependency, lock_directory: str) -> Source | SkillsdError:
    if dependency.source == "local":
        path = os.path.join(lock_directory, os.path.expanduser(dependency.local_path))
        return DirectorySource(os.path.normpath(path))
    if dependency.source == "registry":
        return SkillsdError(
            ErrorCode.INVALID_SOURCE,
            f"{dependency.repo_url} was installed from an apm registry, which skillsd cannot read. "
            "Keep it under apm, or remove it there and install it from its git repository.",
        )
    url = dependency.repo_url
    if ":" not in url:
        first_name, _, path = url.partition("/")
        has_host = first_name == dependency.host or (not dependency.host and "." in first_name)
        host, path = (first_name, path) if has_host else (dependency.host or "github.com", url)
        if host == "dev.azure.com" or host.endswith(".visualstudio.com"):
            path = path if "/_git/" in path else "/_git/".join(path.rsplit("/", 1))
        else:
            path = f"{path.removesuffix('.git')}.git"
        scheme = "http" if dependency.is_insecure == "true" else "https"
        url = f"{scheme}://{host}{dependency.port and f':{dependency.port}'}/{path}"
    ref = dependency.resolved_tag or dependency.resolved_ref
    return build_git_source(url, ref, dependency.virtual_path)
