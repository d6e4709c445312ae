"""Creates a skill from a template."""

import json
import os
import shutil
from typing import Any, NamedTuple

lazy import jinja2

from skillsd.api.boundary import check_choice, convert_os_errors, resolve_path
from skillsd.catalog.workspace import StrPath, Workspace
from skillsd.errors import ErrorCode, SkillsdError
from skillsd.format.names import CLAUDE_DIRECTORY_NAME, parse_skill_name
from skillsd.system import directories
lazy from skillsd.bundle.names import is_spec_name
lazy from skillsd.lint.rules.syntax import DESCRIPTION_LIMIT

_TEMPLATES_DIRECTORY = os.path.join(os.path.dirname(__file__), "templates")
_TEMPLATE_KINDS = ("reference", "task", "fork", "script")
_TEMPLATE_SUFFIX = ".jinja"


class CreatedSkill(NamedTuple):
    """The result of `Host.create_skill`. Paths are absolute."""

    name: str
    #: The path of its SKILL.md.
    path: str
    #: Every file written, SKILL.md first.
    files: list[str]

    def to_json(self) -> dict[str, Any]:
        """Return the object that `skillsd new --json` prints."""
        return self._asdict()


@convert_os_errors()
def create_skill(
    workspace: Workspace,
    name: str,
    *,
    kind: str,
    description: str,
    scope: str,
    parent_directory: StrPath | None,
) -> CreatedSkill:
    """Write the template `kind` as the skill `name`, without changing any existing file."""
    check_choice("kind", kind, _TEMPLATE_KINDS)
    check_choice("scope", scope, ("project", "personal"))
    name, description = parse_skill_name(name), " ".join(description.split())
    _check_name_and_description(name, description)
    if not parent_directory:
        _check_name_not_shadowed(workspace, name)
        parent_directory = _get_skills_directory(scope)
    elif scope == "personal":
        message = "Pass either `parent_directory` or `scope='personal'`; got both."
        raise SkillsdError(ErrorCode.INVALID_ARGUMENT, message)
    directory = os.path.join(resolve_path(workspace, parent_directory), name)
    variables = {"name": name, "topic": name.replace("-", " "), "description": description}
    paths = _write_templates(kind, directory, variables)
    return CreatedSkill(name, paths[0], paths)


def check_new_skill(workspace: Workspace, name: str, scope: str) -> None:
    """Raise the error that `create_skill` would raise for `name` in `scope`, writing nothing."""
    name = parse_skill_name(name)
    _check_name_and_description(name, "")
    _check_name_not_shadowed(workspace, name)
    directory = os.path.join(resolve_path(workspace, _get_skills_directory(scope)), name)
    if os.path.lexists(directory):
        raise _make_exists_error(directory)


def _get_skills_directory(scope: str) -> str:
    if scope == "personal":
        return os.path.join(directories.get_claude_config_directory(), "skills")
    return os.path.join(CLAUDE_DIRECTORY_NAME, "skills")


def _make_exists_error(directory: str) -> SkillsdError:
    message = f"The path {directory} already exists. Choose another skill name."
    return SkillsdError(ErrorCode.ALREADY_EXISTS, message)


def _check_name_and_description(name: str, description: str) -> None:
    """Raise `invalid-argument` if `name` or `description` violates the specification."""
    if not is_spec_name(name):
        raise SkillsdError(
            ErrorCode.INVALID_ARGUMENT,
            f"The skill name `{name[:200]}` is not portable. Use up to 64 lower-case letters, "
            "digits and single hyphens, as in `fix-issue`.",
        )
    if len(description) > DESCRIPTION_LIMIT:
        raise SkillsdError(
            ErrorCode.INVALID_ARGUMENT,
            f"`description` must be at most {DESCRIPTION_LIMIT:,} characters; "
            f"got {len(description):,}. Shorten it.",
        )
    for index, character in enumerate(description):
        if not character.isprintable():
            raise SkillsdError(
                ErrorCode.INVALID_ARGUMENT,
                f"`description` contains the non-printable character U+{ord(character):04X} "
                f"at index {index}. Remove it.",
            )


def _check_name_not_shadowed(workspace: Workspace, name: str) -> None:
    """Raise `already-exists` if an enterprise or personal skill has the name `name`."""
    skill = workspace.get_snapshot().catalog.skills.get(name)
    if skill and skill.scope in ("enterprise", "personal"):
        message = (
            f"The {skill.scope} skill at {skill.path} is already named `{name}` and would shadow "
            "the new skill. Choose another name."
        )
        raise SkillsdError(ErrorCode.ALREADY_EXISTS, message)


def _write_templates(kind: str, directory: str, variables: dict[str, str]) -> list[str]:
    """Render the templates of `kind` into the new `directory`, and return the paths written."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(
            [os.path.join(_TEMPLATES_DIRECTORY, name) for name in (kind, "common")]
        ),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
    )
    environment.filters["quoted"] = _quote_yaml_string
    os.makedirs(os.path.dirname(directory), exist_ok=True)
    try:
        os.mkdir(directory)
    except FileExistsError:
        raise _make_exists_error(directory) from None
    paths = []
    try:
        templates = environment.list_templates(extensions=[_TEMPLATE_SUFFIX[1:]])
        for template in sorted(templates, key=lambda name: name.startswith("evals/")):
            path = os.path.join(directory, *template.removesuffix(_TEMPLATE_SUFFIX).split("/"))
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "x", encoding="utf-8", newline="\n") as file:
                file.write(environment.get_template(template).render(variables, kind=kind))
            paths.append(path)
    except BaseException:
        shutil.rmtree(directory)
        raise
    return paths


def _quote_yaml_string(text: str) -> str:
    """Return `text` as a double-quoted YAML string."""
    # Three dashes end the frontmatter for other hosts, even between quotes.
    return json.dumps(text, ensure_ascii=False).replace("---", "-\\x2d-")
