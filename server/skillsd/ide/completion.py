"""Computes the completions at an offset in a skill, command or agent file."""

import os
import re
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Literal, NamedTuple

from skillsd.format.body import VARIABLE_NAMES
from skillsd.format.diagnostics import get_line_span
from skillsd.format.fields import Field, fold_key
from skillsd.format.findings import Span
from skillsd.format.hooks import HOOK_EVENTS
from skillsd.lint.file_context import FileContext
from skillsd.lint.known_names import (
    AGENT_DESCRIPTIONS,
    FIELDS_BY_FILE_KIND,
    MODEL_ALIASES,
    TOOL_DESCRIPTIONS,
)
from skillsd.lint.rules.references import resolve_target_path
from skillsd.lint.workspace_context import WorkspaceContext
from skillsd.system.paths import make_relative_posix_path
from skillsd.system.walk import DirectoryWalk

COMPLETION_LIMIT = 200
_KEY_PATTERN = re.compile(r"^([\w-]+)[ \t]*:", re.M)
_PATH_PATTERN = re.compile(
    r"(?:(\$\{CLAUDE_(?:SKILL_DIR|PLUGIN_ROOT)\}/)|\]\((?:\./)?|(?<![\w/.-])(?=(?:references|scripts|assets)/))"
    r"([\w./-]*)\Z"
)

CompletionRole = Literal["key", "value", "tool", "placeholder", "file"]


class CompletionCandidate(NamedTuple):
    label: str
    #: The text that replaces the span.
    new_text: str
    #: Markdown if `is_trusted`, else untrusted plain text from a skill or agent file.
    detail: str
    is_trusted: bool = True


class CompletionResult(NamedTuple):
    span: Span
    role: CompletionRole
    candidates: list[CompletionCandidate]


def compute_completions(
    file_context: FileContext, offset: int, workspace_context: WorkspaceContext
) -> CompletionResult | None:
    """Return the placeholder, file or frontmatter completions at `offset`, or None."""
    text, frontmatter_span = file_context.text, file_context.document.frontmatter
    text_before = text[max(get_line_span(text, offset)[0], offset - 300) : offset]
    is_in_frontmatter = frontmatter_span is not None and (
        frontmatter_span[0] <= offset < frontmatter_span[1]
        or frontmatter_span[0] <= offset == frontmatter_span[1] == len(text)
    )
    if file_context.kind != "agent" and (
        placeholder_match := re.search(r"(?<!\\)\$\{?\w*\Z", text_before)
    ):
        candidates = _list_placeholder_candidates(file_context, only_variables=is_in_frontmatter)
        # Editors insert the closing brace automatically, so replace it too.
        end = offset + 1 if "{" in placeholder_match[0] and text.startswith("}", offset) else offset
        return CompletionResult(
            (offset - len(placeholder_match[0]), end), "placeholder", candidates
        )
    if path_match := _PATH_PATTERN.search(text_before):
        directory = resolve_target_path(path_match[1] or "", file_context.skill)
        files = _list_file_candidates(directory, file_context.skill.path) if directory else []
        return CompletionResult((offset - len(path_match[2]), offset), "file", files)
    if frontmatter_span and is_in_frontmatter:
        return _complete_frontmatter(file_context, offset, text_before, workspace_context)
    return None


def _make_candidates(descriptions: Mapping[str, str] | Iterable[str]) -> list[CompletionCandidate]:
    details = descriptions if isinstance(descriptions, Mapping) else dict.fromkeys(descriptions, "")
    return [CompletionCandidate(name, name, detail) for name, detail in details.items()]


def _list_placeholder_candidates(
    file_context: FileContext, *, only_variables: bool
) -> list[CompletionCandidate]:
    descriptions = {}
    if not only_variables:
        descriptions["$ARGUMENTS"] = "All text after the skill name."
        names = file_context.document.metadata.arguments[:COMPLETION_LIMIT]
        descriptions |= {f"${name}": f"Argument {index + 1}." for index, name in enumerate(names)}
        descriptions |= {"$0": "The first argument.", "$1": "The second argument."}
    may_be_plugin = file_context.skill.scope in ("plugin", "extra")
    for name, description in VARIABLE_NAMES.items():
        if may_be_plugin or "PLUGIN" not in name:
            descriptions[f"${{{name}}}"] = description
    return _make_candidates(descriptions)


def _list_file_candidates(directory: str, excluded_path: str) -> list[CompletionCandidate]:
    """Return the files in `directory`, except `excluded_path`, as relative paths."""
    directory = os.path.normpath(directory)
    paths = (
        entry.path
        for entry in DirectoryWalk(directory, COMPLETION_LIMIT * 5).iter_files()
        if entry.path != excluded_path
    )
    return _make_candidates(
        make_relative_posix_path(path, directory) for path in islice(paths, COMPLETION_LIMIT)
    )


def _complete_frontmatter(
    file_context: FileContext, offset: int, text_before: str, workspace_context: WorkspaceContext
) -> CompletionResult | None:
    """Return the key or value completions at `offset`. `text_before` is the line up to it."""
    document, fields = file_context.document, FIELDS_BY_FILE_KIND[file_context.kind]
    if re.fullmatch(r"(?:\w[\w-]*)?", text_before):
        suffix_match = re.compile(r"[\w-]*(:?)").match(file_context.text, offset)
        assert suffix_match is not None
        span = (offset - len(text_before), suffix_match.start(1))
        existing_keys = {
            fold_key(entry.key) for entry in document.entries if entry.key_span[0] != span[0]
        }
        keys = [
            CompletionCandidate(
                field.name, field.name + ("" if suffix_match[1] else ": "), field.summary
            )
            for folded_key, field in fields.items()
            if folded_key not in existing_keys
        ]
        return CompletionResult(span, "key", keys)
    start = (document.frontmatter or (0, 0))[0]
    preceding_keys = _KEY_PATTERN.findall(file_context.text, start, offset)
    field = fields.get(fold_key(preceding_keys[-1])) if preceding_keys else None
    word_match = re.search(
        r"(?:^[\w-]+:|^|(?<=[\s,\[\"']))(?<!:)([\w:.-]*)\Z|(?<=:)()\Z", text_before
    )
    if field is None or word_match is None or text_before.count("(") > text_before.count(")"):
        return None
    prefix = "" if word_match[0].endswith(":") and word_match.start() == 0 else word_match[1] or ""
    candidates = _list_value_candidates(field, prefix, text_before, workspace_context)
    if text_before.endswith(":") and not prefix:
        candidates = [
            candidate._replace(new_text=f" {candidate.new_text}") for candidate in candidates
        ]
    role: CompletionRole = "tool" if field.value_type == "tools" else "value"
    return (
        CompletionResult((offset - len(prefix), offset), role, candidates) if candidates else None
    )


def _list_value_candidates(
    field: Field, prefix: str, text_before: str, workspace_context: WorkspaceContext
) -> list[CompletionCandidate]:
    """Return the possible values of `field`. Only skill names are filtered by `prefix`."""
    if field.value_type == "boolean":
        return _make_candidates(("true", "false"))
    if field.value_type == "tools":
        return _make_candidates(TOOL_DESCRIPTIONS)
    if field.name == "agent":
        return _make_candidates(AGENT_DESCRIPTIONS) + [
            CompletionCandidate(name, name, path, False)
            for name, path in workspace_context.agent_paths_by_name.items()
        ]
    if field.name == "model":
        return _make_candidates(MODEL_ALIASES)
    if field.name == "hooks":
        return _make_candidates(HOOK_EVENTS) if re.fullmatch(r" {1,2}\w*", text_before) else []
    if field.name == "skills":
        skills = (
            skill
            for name, skill in workspace_context.catalog.skills.items()
            if name.startswith(prefix)
        )
        return [
            CompletionCandidate(skill.name, skill.name, skill.metadata.description, False)
            for skill in islice(skills, COMPLETION_LIMIT)
        ]
    return _make_candidates(field.values)
