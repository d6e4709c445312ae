"""The MCP Skills extension, which serves a skill's files without rendering them."""

import base64

import mcp_types as types
from mcp.extensions.skills import types as skills_types

from skillsd.api.model_session import Manifest, ModelSession
from skillsd.api.types import Skill, Snapshot
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.mcp.manifests import (
    URI_SCHEME,
    build_sdk_catalog,
    create_manifest_format,
    format_uri_path,
    get_uri_path,
    parse_skill_uri,
)
from skillsd.mcp.protocol import paginate_skills

MAX_LISTED_RESOURCES = 200


class SkillsExtension:
    def __init__(self, session: ModelSession) -> None:
        self._static_skills = session.open_static_skills(create_manifest_format())

    def list_skills(self, snapshot: Snapshot, cursor: str | None) -> skills_types.ListSkillsResult:
        skills, next_cursor = paginate_skills(snapshot.list_invocable_skills("model"), cursor)
        sdk_skills = list(
            map(_construct_sdk_skill, self._static_skills.list_manifests(snapshot, skills))
        )
        if next_cursor is None:
            self._static_skills.save_cache(snapshot)
        return skills_types.ListSkillsResult.model_construct(
            skills=sdk_skills, next_cursor=next_cursor
        )

    def get_skill(self, snapshot: Snapshot, uri: str) -> skills_types.GetSkillResult:
        for manifest in self._static_skills.list_manifests(
            snapshot, [_resolve_skill_uri(snapshot, uri)[0]]
        ):
            if manifest["uri"] == uri:
                return skills_types.GetSkillResult(skill=_construct_sdk_skill(manifest))
        raise _make_not_found_error(uri)

    def list_resources(self, snapshot: Snapshot) -> types.ListResourcesResult:
        """Return the resources of the first `MAX_LISTED_RESOURCES` model-invocable skills.

        The list is capped because clients fetch all of it at every start.
        """
        skills = snapshot.list_invocable_skills("model")[:MAX_LISTED_RESOURCES]
        resources = [
            types.Resource(
                uri=manifest["uri"],
                name=manifest["frontmatter"]["name"],
                description=manifest["frontmatter"]["description"],
                mime_type="text/markdown",
            )
            for manifest in self._static_skills.list_manifests(snapshot, skills)
        ]
        self._static_skills.save_cache(snapshot)
        return types.ListResourcesResult(resources=resources)

    def list_templates(self) -> types.ListResourceTemplatesResult:
        template = types.ResourceTemplate(
            name="skill-file",
            uri_template=URI_SCHEME + "{name}/{+path}",
            description=f"A skill's file. Only the first {MAX_LISTED_RESOURCES} skills are listed "
            "as resources, and only those that need no rendering: search_skills finds any.",
        )
        return types.ListResourceTemplatesResult(resource_templates=[template])

    def read_resource(self, snapshot: Snapshot, uri: str) -> types.ReadResourceResult:
        skill, relative_path = _resolve_skill_uri(snapshot, uri)
        files = self._static_skills.read_file(snapshot, skill, relative_path)
        if files is None:
            raise _make_not_found_error(uri)
        path = format_uri_path(skill, relative_path)
        try:
            catalog = build_sdk_catalog(skill, files)
            [mime_type] = (
                resource.mime_type
                for resource_uri, resource in catalog.resources.items()
                if get_uri_path(resource_uri) == path
            )
        except ValueError:
            raise _make_not_found_error(uri) from None
        content = catalog.files[path]
        if isinstance(content, str):
            text = types.TextResourceContents(uri=uri, mime_type=mime_type, text=content)
            return types.ReadResourceResult(contents=[text])
        base64_content = base64.b64encode(content).decode()
        blob = types.BlobResourceContents(uri=uri, mime_type=mime_type, blob=base64_content)
        return types.ReadResourceResult(contents=[blob])


def _construct_sdk_skill(manifest: Manifest) -> skills_types.Skill:
    """Convert `manifest` to the SDK's type without validation.

    The SDK validated it when it was built, and validates it again when it is sent.
    """
    resources = [skills_types.SkillResource(**resource) for resource in manifest["resources"]]
    return skills_types.Skill.model_construct(
        uri=manifest["uri"], frontmatter=manifest["frontmatter"], resources=resources
    )


def _make_not_found_error(uri: str) -> SkillsdError:
    """Return the error for `uri`, identical for every cause so that it reveals no hidden skill."""
    message = f"No resource is available at {uri[:200]}. Use search_skills and load_skill instead."
    return SkillsdError(ErrorCode.UNKNOWN_SKILL, message)


def _resolve_skill_uri(snapshot: Snapshot, uri: str) -> tuple[Skill, str]:
    """Return the model-invocable skill that `uri` names, and the path relative to its directory."""
    name, relative_path = parse_skill_uri(uri)
    skill = snapshot.catalog.skills.get(name)
    if not (uri.startswith(URI_SCHEME) and skill) or snapshot.get_denial(skill, "model"):
        raise _make_not_found_error(uri)
    return skill, relative_path
