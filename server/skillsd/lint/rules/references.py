"""Rules that check that the skills, agents and files that a file refers to exist."""

import os
import re
import sys
from collections.abc import Iterator
from typing import NamedTuple, cast

from skillsd.catalog.skill import Skill
from skillsd.format.diagnostics import Fix, Violation, define_rule
from skillsd.format.fields import AUTO_AGENT, BUILTIN_AGENTS
from skillsd.format.findings import Span
from skillsd.lint.file_context import abbreviate_text, build_replacement_fix, format_correction_hint
from skillsd.lint.known_names import NON_SKILL_SLASH_NAMES
from skillsd.lint.prefilters import ReferenceKind
from skillsd.lint.workspace_context import WorkspaceContext
from skillsd.spelling import compute_edit_distance, find_similar_name, suggest_correction
from skillsd.system.windows_paths import join_untrusted_path
lazy from skillsd.format.hooks import HookScript, LaunchMode
lazy from skillsd.render.hooks.scripts import find_script_defect, resolve_script_path

_MIN_TYPO_NAME_LENGTH = 6
_DIRECTORY_ENTRY_LIMIT = 500


class Reference(NamedTuple):
    """A name or path in a file. A rule's prefilter lists the kinds that it checks."""

    kind: str
    value: str
    span: Span
    skill: Skill
    workspace_context: WorkspaceContext

    def build_suffix_fix(self, suffix: str, suggestion: str | None) -> Fix | None:
        """Return a fix that replaces `suffix` of the value with `suggestion`.

        Return None if there is no suggestion, or if the file encodes the value differently.
        """
        start, end = self.span
        is_verbatim = end - start == len(self.value)
        return (
            build_replacement_fix((end - len(suffix), end), suggestion)
            if suggestion and is_verbatim
            else None
        )


def resolve_target_path(raw_path: str, skill: Skill) -> str | None:
    """Return the target of `raw_path` in `skill`, or None if it depends on the installation."""
    if not raw_path.startswith("$"):
        return skill.path[: skill.path.rfind(os.sep) + 1] + raw_path
    variable, _, relative_path = raw_path.partition("/")
    if "SKILL_DIR" in variable:
        return join_untrusted_path(skill.directory, relative_path)
    return skill.location.plugin and join_untrusted_path(skill.location.plugin.root, relative_path)


def _is_existing_path(path: str) -> bool:
    return "\0" not in path and os.access(path, os.F_OK)


def _is_existing_project_path(reference: Reference) -> bool:
    """Return whether `reference` exists relative to a project, package or client directory."""
    location, project = reference.skill.location, reference.workspace_context.project
    base_directories = {
        project.root,
        project.start,
        location.package,
        os.path.dirname(location.path),
    }
    return any(
        _is_existing_path(join_untrusted_path(base, reference.value))
        for base in base_directories
        if base
    )


def _build_missing_file_violation(reference: Reference, path: str, message: str) -> Violation:
    """Return a violation with `message`, suggesting a similar name in the directory of `path`."""
    directory, name = os.path.split(path)
    try:
        suggestion = suggest_correction(name, os.listdir(directory)[:_DIRECTORY_ENTRY_LIMIT])
    except OSError, ValueError:
        suggestion = None
    return Violation(
        reference.span,
        message + format_correction_hint(suggestion),
        fix=reference.build_suffix_fix(name, suggestion),
    )


@define_rule("dead-link", "warning", {ReferenceKind.LINK})
def find_broken_link(reference: Reference) -> Iterator[Violation]:
    """Report a relative link whose target does not exist.

    The model is directed to a missing file. Links resolve from the file's directory; a link that
    resolves from the project root is also accepted.

        See [the menu](references/menu.md).
    """
    path = resolve_target_path(reference.value, reference.skill)
    if path and not _is_existing_path(path) and not _is_existing_project_path(reference):
        yield _build_missing_file_violation(
            reference,
            path,
            f"The link target `{abbreviate_text(reference.value, 120)}` does not exist. "
            f"Create it or correct the link.",
        )


@define_rule(
    "missing-file",
    "warning",
    {
        ReferenceKind.FILE,
        ReferenceKind.NAMED_FILE,
        ReferenceKind.MAYBE_FILE,
        ReferenceKind.PROJECT_FILE,
    },
)
def find_missing_file(reference: Reference) -> Iterator[Violation]:
    """Report a path to a bundled file that does not exist.

    The rule checks paths under `${CLAUDE_SKILL_DIR}`, and paths under `references/`, `scripts/` and
    `assets/` if the skill has that directory or the text instructs the model to read or run the
    file. In examples and code it reports only typos. It ignores files that the skill creates.

        Read references/menu.md first.
    """
    path = resolve_target_path(reference.value, reference.skill)
    if not path or (
        reference.kind != ReferenceKind.FILE and not _is_existing_path(os.path.dirname(path))
    ):
        return
    if not _is_existing_path(path) and not _is_existing_project_path(reference):
        violation = _build_missing_file_violation(
            reference,
            path,
            f"`{abbreviate_text(reference.value, 120)}` does not exist in the skill. "
            f"Add the file or correct the path.",
        )
        if violation.fix or reference.kind in (ReferenceKind.FILE, ReferenceKind.NAMED_FILE):
            yield violation


@define_rule("missing-attachment", "warning", {ReferenceKind.ATTACHMENT})
def find_missing_attachment(reference: Reference) -> Iterator[Violation]:
    """Report an `@path` whose file does not exist.

    The model receives the path as text, without the file. A relative path resolves from the
    project. A skill that is not part of the project can be used in others, so its severity is info.

        Follow @docs/style.md.
    """
    skill, value = reference.skill, reference.value
    bundled_path = resolve_target_path(value, skill)
    if bundled_path is None:
        return
    is_relative = not value.startswith("$")
    path = (
        join_untrusted_path(reference.workspace_context.project.start, value)
        if is_relative
        else bundled_path
    )
    if _is_existing_path(path) or (is_relative and _is_existing_project_path(reference)):
        return
    message = f"`@{abbreviate_text(value, 120)}` attaches nothing, because "
    if not _is_existing_path(bundled_path):
        message += "the file does not exist. Add the file or correct the path."
        is_certain = not is_relative or skill.scope in ("project", "nested")
        violation = _build_missing_file_violation(reference, path, message)
        yield violation._replace(severity=None if is_certain else "info")
    else:
        suggestion = "${CLAUDE_SKILL_DIR}/" + value.removeprefix("./")
        message += f"it resolves from the project directory. Write `@{suggestion}`."
        fix = build_replacement_fix(reference.span, suggestion)
        yield Violation(reference.span, message, fix=fix)


@define_rule("script-not-executable", "warning", {ReferenceKind.PROGRAM})
def find_non_executable_script(reference: Reference) -> Iterator[Violation]:
    """Report a bundled script that is run as a program but has no executable bit.

    The command fails with "Permission denied". Windows has no such bit, so it is not checked there.

        Run ./scripts/brew.sh
    """
    path = resolve_target_path(reference.value, reference.skill)
    if sys.platform == "win32" or not path or os.access(path, os.X_OK) or not os.path.isfile(path):
        return
    # "Run scripts/a.py" leaves the interpreter to the model, unless the file names one.
    is_explicit = reference.value.startswith(("./", "$"))
    if path.endswith((".sh", ".py", ".js") if is_explicit else ".sh") or _has_shebang(path):
        message = (
            f"`{abbreviate_text(reference.value, 120)}` has no executable bit. "
            "Add it with `chmod +x`, or name the interpreter before the path."
        )
        yield Violation(reference.span, message)


def _has_shebang(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            return file.read(2) == b"#!"
    except OSError:
        return False


@define_rule(
    "unusable-hook-script",
    "error",
    {
        ReferenceKind.DIRECT_HOOK_SCRIPT,
        ReferenceKind.SHELL_HOOK_SCRIPT,
        ReferenceKind.INTERPRETER_HOOK_SCRIPT,
    },
)
def find_unusable_hook_script(reference: Reference) -> Iterator[Violation]:
    """Report a hook script that is missing, is not executable, or has CRLF line endings.

    The hook cannot run. If it is a guard, skillsd asks for approval of each call that it matches,
    and Claude Code allows the call.

        command: ${CLAUDE_SKILL_DIR}/scripts/guard.sh
    """
    skill, plugin = reference.skill, reference.skill.location.plugin
    variables = {"CLAUDE_SKILL_DIR": skill.directory}
    if plugin:
        variables["CLAUDE_PLUGIN_ROOT"] = plugin.root
    # Only a project-scoped skill is certain to run in that project.
    project_directory = (
        reference.workspace_context.project.start if skill.scope == "project" else None
    )
    if project_directory:
        variables["CLAUDE_PROJECT_DIR"] = project_directory
    script = HookScript(reference.value, cast(LaunchMode, reference.kind.partition("-")[0]))
    path = resolve_script_path(script, variables, project_directory)
    if not path or reference.value.startswith(("/", "~")):  # machine-specific path
        return
    is_bundled = re.fullmatch(r"\$\{CLAUDE_(?:SKILL_DIR|PLUGIN_ROOT)\}/.*\.\w+", reference.value)
    if is_bundled and not _is_existing_path(path):  # `missing-file` reports it
        return
    if defect := find_script_defect(script, path):
        message = f"A command in `hooks` cannot run: {abbreviate_text(defect, 200)}."
        yield Violation(reference.span, message)


@define_rule("wrong-base-folder", "error", {ReferenceKind.PROJECT_FILE})
def find_wrong_base_directory(reference: Reference) -> Iterator[Violation]:
    """Report a command or an `@path` that refers to a bundled file by a relative path.

    Both resolve from the project, not from the skill directory, so the file is not found.

        !`python scripts/report.py`
    """
    bundled_path = join_untrusted_path(reference.skill.directory, reference.value)
    if _is_existing_path(bundled_path) and not _is_existing_path(
        join_untrusted_path(reference.workspace_context.project.start, reference.value)
    ):
        suggestion = "${CLAUDE_SKILL_DIR}/" + reference.value.removeprefix("./")
        message = (
            f"`{reference.value}` resolves relative to the project directory, not the skill "
            f"directory. Write `{suggestion}`."
        )
        yield Violation(
            reference.span, message, fix=build_replacement_fix(reference.span, suggestion)
        )


@define_rule(
    "unknown-skill",
    "warning",
    {
        ReferenceKind.SKILL,
        ReferenceKind.PROBABLE_SKILL,
        ReferenceKind.MAYBE_SKILL,
        ReferenceKind.PRELOAD,
    },
)
def find_unknown_skill(reference: Reference) -> Iterator[Violation]:
    """Report a `/name`, or an entry in an agent's `skills`, that matches no skill.

    Routes, directories and fenced code are ignored, and a name that the text does not clearly
    invoke is reported only as a typo. In a directory that is not installed, a name that resembles
    none of its skills may be defined elsewhere, so the severity is info.

        Then run /deplyo.
    """
    name, workspace_context = reference.value, reference.workspace_context
    is_ambiguous = reference.kind == ReferenceKind.MAYBE_SKILL
    if (
        is_ambiguous and (name in NON_SKILL_SLASH_NAMES or "-" not in name)
    ) or workspace_context.find_skill(name):
        return
    suggestion = (
        workspace_context.suggest_skill_name(name)
        if len(name) >= _MIN_TYPO_NAME_LENGTH or reference.kind == ReferenceKind.PRELOAD
        else None
    )
    if is_ambiguous and not (suggestion and compute_edit_distance(name, suggestion) == 1):
        return
    # A route is often the singular or plural of a skill's name.
    is_typo = suggestion and suggestion.removesuffix("s") != name.removesuffix("s")
    if (is_ambiguous or reference.kind == ReferenceKind.PROBABLE_SKILL) and not is_typo:
        return
    if not workspace_context.is_installed and _is_existing_path(
        os.path.join(reference.skill.directory, os.pardir, name)
    ):
        return
    hint = format_correction_hint(suggestion) or " Install it or correct the name."
    base_name = name.rpartition(":")[2]
    if (
        not suggestion
        and workspace_context.is_installed
        and workspace_context.find_skill(base_name)
    ):
        hint = f" Write `/{base_name}`, or install the plugin with `skillsd plugin install`."
    message = f"Unknown skill `{abbreviate_text(name)}`.{hint}"
    is_certain = workspace_context.is_installed or suggestion
    yield Violation(
        reference.span,
        message,
        None if is_certain else "info",
        reference.build_suffix_fix(name, suggestion),
    )


@define_rule("unknown-agent", "error", {ReferenceKind.AGENT})
def find_unknown_agent(reference: Reference) -> Iterator[Violation]:
    """Report an `agent` that is neither a built-in agent nor an agent file.

    The fork cannot run as that agent. In a directory that is not installed, this is a warning.

        context: fork
        agent: Explorer
    """
    name, plugin = reference.value, reference.skill.location.plugin
    if name in (*BUILTIN_AGENTS, AUTO_AGENT):
        return
    agent_names = [*BUILTIN_AGENTS, *reference.workspace_context.agent_paths_by_name]
    qualified_name = f"{plugin.name}:{name}" if plugin else name
    if name in agent_names or qualified_name in agent_names:
        return
    if not reference.workspace_context.is_installed and name.rpartition(":")[2] in agent_names:
        return
    suggestion = find_similar_name(name, agent_names)
    hint = format_correction_hint(suggestion) or f" Use one of: {', '.join(agent_names[:8])}."
    message = f"Unknown agent `{abbreviate_text(name)}`.{hint}"
    is_certain = reference.workspace_context.is_installed or suggestion
    yield Violation(
        reference.span,
        message,
        None if is_certain else "warning",
        reference.build_suffix_fix(name, suggestion),
    )


def list_glob_base_directories(skill: Skill, workspace_context: WorkspaceContext) -> list[str]:
    """Return the directories from which the `paths` of a project or nested `skill` match."""
    if skill.scope not in ("project", "nested"):
        return []
    return [base for base in (skill.location.package, workspace_context.project.root) if base]


@define_rule("dead-glob", "warning", {ReferenceKind.GLOB})
def find_unmatched_glob(reference: Reference) -> Iterator[Violation]:
    """Report a pattern in a project skill's `paths` that matches no file in the project.

    The pattern never activates the skill. Personal and plugin skills also apply to other projects,
    so they are not checked.

        paths: scr/**/*.py
    """
    base_directories, project_files = (
        list_glob_base_directories(reference.skill, reference.workspace_context),
        reference.workspace_context.project_files,
    )
    if not base_directories or reference.value.startswith("!"):
        return
    if not any(project_files.has_matching_file(reference.value, base) for base in base_directories):
        yield Violation(
            reference.span,
            f"`{abbreviate_text(reference.value)}` in `paths` matches no file in the project. "
            f"Correct or remove the pattern.",
        )
