"""Version ranges, in npm's syntax, over a registry's versions or a git repository's tags."""

import os
import posixpath
import re
from collections.abc import Iterable

lazy from nodesemver import max_satisfying, valid_range

from skillsd.bundle.names import SkillReference, is_published_name
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.install.sources.fetcher import Fetcher
from skillsd.install.sources.resolution import resolve_source_specifier
from skillsd.install.sources.specifier import GitSource, Source, format_source_origin, parse_source
from skillsd.registry.resolver import RegistryResolver
lazy from skillsd.install.sources.git import list_remote_refs

_RANGE_LENGTH_LIMIT = 256
# `1.x` is a range only after a published name, because it is a common name for a branch.
_RANGE_PATTERN = re.compile(r"@([\^~<>=*][^@#/]*|v?\d+(?:\.\d+)?(?:\.\*)+)(?=#|$)")
_REGISTRY_RANGE_PATTERN = re.compile(r"(?:registry:)?[\w-]+(@(v?\d+(?:\.\d+)?(?:\.[xX])+))")
_VERSION_PATTERN = (
    r"(?a)[vV]?(\d{1,15})(?:\.(\d{1,15})(?:\.(\d{1,15}))?([-+][0-9A-Za-z.+-]{1,100})?)?"
)


def _split_version_range(specifier: str) -> tuple[str, str | None]:
    """Return `specifier` without its `@RANGE`, and that range or None."""
    specifier = specifier.strip()
    if match := _REGISTRY_RANGE_PATTERN.fullmatch(specifier):
        return specifier[: match.start(1)], match[2]
    if match := _RANGE_PATTERN.search(specifier):
        return specifier[: match.start()] + specifier[match.end() :], match[1]
    return specifier, None


def resolve_ranged_specifier(
    specifier: str, working_directory: str, fetcher: Fetcher
) -> tuple[Source, str | None]:
    """Return the source that `specifier` names now, and its version range if it has one."""
    text, version_range = _split_version_range(specifier)
    if version_range is None or os.path.exists(os.path.join(working_directory, specifier)):
        return resolve_source_specifier(specifier, working_directory, fetcher), None
    if is_published_name(text.removeprefix("registry:")):
        source: Source = parse_source(text)
        # A published version is free text, and so may look like a range.
        releases = fetcher.registries.open_registry().list_versions(text.removeprefix("registry:"))
        if any(release.version == version_range for release in releases):
            return parse_source(specifier), None
    else:
        source = resolve_source_specifier(text, working_directory, fetcher)
    return VersionResolver(fetcher.registries).resolve_range(source, version_range), version_range


def is_version(text: str) -> bool:
    return re.fullmatch(_VERSION_PATTERN, text) is not None


def get_version(source: Source) -> str | None:
    """Return the ref or version that `source` names, if any."""
    if isinstance(source, GitSource):
        return source.ref
    return source.version if isinstance(source, SkillReference) else None


class VersionResolver:
    """Resolves ranges, with one request for the tags of each repository."""

    def __init__(self, registries: RegistryResolver) -> None:
        self._registries = registries
        self._tags_by_url: dict[str, list[str] | SkillsdError] = {}

    def resolve_range(
        self, source: Source, version_range: str, registry: str | None = None
    ) -> Source:
        """Return `source` at its highest version in `version_range`, or raise `invalid-version`."""
        # PEP 440 separates comparisons with commas, and npm with spaces.
        npm_range = version_range.replace(",", " ")
        if len(npm_range) > _RANGE_LENGTH_LIMIT or valid_range(npm_range, False) is None:
            raise SkillsdError(
                ErrorCode.INVALID_VERSION,
                f"Invalid version range {version_range[:100]!r}: expected a range such as ^1.2, "
                "~1.2.3, 1.* or '>=1.2 <3'.",
            )
        if not isinstance(source, GitSource | SkillReference):
            raise SkillsdError(
                ErrorCode.INVALID_VERSION,
                f"{source} has no versions. Omit @{version_range}, or name a git repository or a "
                "published skill.",
            )
        labels = self.list_versions(source, registry)
        if (version := max_satisfying(list(labels), npm_range, False)) is None:
            raise SkillsdError(
                ErrorCode.INVALID_VERSION,
                f"No version of {format_source_origin(source)} is in the range {version_range}; "
                f"its versions are: {', '.join(list(labels.values())[:20]) or 'none'}. Specify "
                "another range, or an exact version or ref.",
            )
        if isinstance(source, GitSource):
            return source._replace(ref=labels[version])
        return source._replace(version=labels[version])

    def find_newer_version(self, source: Source, registry: str | None = None) -> str | None:
        """Return the highest release of `source` if it names a lower version or version tag."""
        if not isinstance(source, GitSource | SkillReference):
            return None
        label = get_version(source) or ""
        prefix = _get_tag_prefix(source, [label]) if isinstance(source, GitSource) else ""
        if (version := _normalize_version(label.removeprefix(prefix))) is None:
            return None
        labels = self.list_versions(source, registry)
        if isinstance(source, GitSource) and label not in self._list_tags(source.url):
            return None
        newer_version = max_satisfying(list(labels), f">{version}", False)
        return labels[newer_version] if newer_version else None

    def list_versions(
        self, source: GitSource | SkillReference, registry: str | None
    ) -> dict[str, str]:
        """Return each version tag or undeprecated version of `source`, by its semantic version."""
        if isinstance(source, GitSource):
            labels = self._list_tags(source.url)
            prefix = _get_tag_prefix(source, labels)
        else:
            releases = self._registries.open_registry(registry).list_versions(source.name)
            labels, prefix = [release.version for release in releases if not release.deprecated], ""
        # Longest last, so that `v1.0.0` is chosen over a moving tag `v1`.
        return {
            version: label
            for label in sorted(labels, key=len)
            if label.startswith(prefix) and (version := _normalize_version(label[len(prefix) :]))
        }

    def _list_tags(self, url: str) -> list[str]:
        if url not in self._tags_by_url:
            try:
                self._tags_by_url[url] = [
                    name.removeprefix("refs/tags/")
                    for name in list_remote_refs(url)
                    if name.startswith("refs/tags/")
                ]
            except SkillsdError as error:
                self._tags_by_url[url] = error
        if isinstance(tags := self._tags_by_url[url], SkillsdError):
            raise tags
        return tags


def _get_tag_prefix(source: GitSource, tags: Iterable[str]) -> str:
    """Return `NAME--` or `NAME-` if `tags` version the directory `NAME` of `source` separately."""
    name = posixpath.basename(source.subpath)
    prefixes = (
        prefix
        for tag in tags
        for prefix in (f"{name}--", f"{name}-")
        if tag.startswith(prefix) and is_version(tag[len(prefix) :])
    )
    return next(prefixes, "")


def _normalize_version(label: str) -> str | None:
    """Return `label` as a semantic version with three components, or None if it is no version."""
    if (match := re.fullmatch(_VERSION_PATTERN, label)) is None:
        return None
    return ".".join(str(int(number or 0)) for number in match.groups()[:3]) + (match[4] or "")
