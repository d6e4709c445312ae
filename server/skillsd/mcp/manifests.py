"""A skill's files in the form of the Skills extension: `skill://` URIs and manifests."""

from urllib.parse import unquote

from mcp.extensions.skills import catalog as sdk_catalog
from mcp.extensions.skills.types import MAX_RESOURCES_PER_SKILL, MAX_TOTAL_SIZE

from skillsd.api.model_session import SKILL_FILE_NAME, Manifest, ManifestFormat, SkillFiles
from skillsd.api.types import Skill
from skillsd.system.cache import compute_code_checksum
from skillsd.system.files import read_fingerprint

URI_SCHEME = "skill://"
# No skill's name has a dot, so a plugin's directory is never mistaken for a skill's.
_PLUGIN_SUFFIX = ".plugin"


def create_manifest_format() -> ManifestFormat:
    code_version = (read_fingerprint(sdk_catalog.__file__), compute_code_checksum("mcp"))
    return ManifestFormat(_build_manifest, code_version, MAX_RESOURCES_PER_SKILL, MAX_TOTAL_SIZE)


def build_sdk_catalog(skill: Skill, files: SkillFiles) -> sdk_catalog.SkillCatalog:
    """Return a catalog of `files`. Raise `ValueError` if they violate the open specification."""
    contents = {format_uri_path(skill, path): content for path, content in files.items()}
    return sdk_catalog.SkillCatalog(contents)


def format_uri_path(skill: Skill, relative_path: str) -> str:
    """Return the unquoted path of the URI for the file `relative_path` of `skill`."""
    if skill.location.plugin:
        return f"{skill.name.replace(':', f'{_PLUGIN_SUFFIX}/', 1)}/{relative_path}"
    return f"{skill.name}/{relative_path}"


def get_uri_path(uri: str) -> str:
    return unquote(uri.removeprefix(URI_SCHEME))


def parse_skill_uri(uri: str) -> tuple[str, str]:
    """Return the skill name and the relative file path that `uri` names."""
    name, _, relative_path = get_uri_path(uri).partition("/")
    if name.endswith(_PLUGIN_SUFFIX):
        unqualified_name, _, relative_path = relative_path.partition("/")
        name = f"{name.removesuffix(_PLUGIN_SUFFIX)}:{unqualified_name}"
    return name, relative_path


def _build_manifest(skill: Skill, files: SkillFiles) -> Manifest:
    """Return the `uri`, `frontmatter` and `resources` of `skill` as a JSON-compatible dict."""
    entries = build_sdk_catalog(skill, files).skills
    expected_path = format_uri_path(skill, SKILL_FILE_NAME)
    [entry] = (entry for uri, entry in entries.items() if get_uri_path(uri) == expected_path)
    return entry.model_dump(exclude={"meta"})
