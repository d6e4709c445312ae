"""Finds the occurrences of skill names and paths in one file."""

import os
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from skillsd.catalog.skill import Skill
from skillsd.format.document import parse_document
from skillsd.format.findings import Span
from skillsd.ide.slash_names import Confidence, SlashNameClassifier
from skillsd.lint.file_context import FileContext
from skillsd.lint.reference_extraction import SLASH_NAME_PATTERN
from skillsd.lint.skill_roots import create_placeholder_skill
from skillsd.lint.workspace_context import WorkspaceContext
from skillsd.system.directories import get_home_directory
from skillsd.system.windows_paths import join_untrusted_path

_NAME_PATTERN = r"(\w[\w./:-]{0,255}+)"
_SKILL_RULE_PATTERN = re.compile(
    r"(?i)\bSkill ?\( ?(?:skill:|/)?(\w[\w./-]*+(?::\w[\w./-]*+)*+)(?=[ )]|:\*)"
)
_PROSE_REFERENCE_PATTERN = re.compile(
    rf"[Ss]kill:? [`\"]{_NAME_PATTERN}[`\"]|`{_NAME_PATTERN}`\*{{0,2}} skill\b"
)
_QUALIFIED_NAME_PATTERN = re.compile(
    r"(?<![\w/:.@$-])(\w[\w-]{0,63}+(?::\w[\w-]{0,127}+)++)(?![/(]|\.\w)"
)
_PATH_PREFIX_PATTERN = re.compile(
    r"""(?:(?:\$\{?|(?=~))(?P<variable>\w++|~)\}?"?)?(?P<path>[\w./-]*+)\Z"""
)
_STRING_PATTERN = r'"(?:[^"\\\n]|\\.)*+"'
_OVERRIDES_PATTERN = re.compile(rf'(?i)"skillOverrides"\s*:\s*\{{((?:{_STRING_PATTERN}|[^"}}])*+)')
_DISABLED_LIST_PATTERN = re.compile(r"(?im)^\s*(?:skills\.)?disabled\s*=\s*\[([^\]]*+)")


class Occurrence(NamedTuple):
    skill: Skill
    #: The offset of the qualified name.
    start: int
    #: The last segment of the name, which a rename replaces.
    span: Span
    is_declaration: bool = False
    confidence: Confidence = "certain"


def find_occurrences(path: str, text: str, *contexts: WorkspaceContext) -> list[Occurrence]:
    """Return the occurrences of skill names in `text`, the content of `path`, sorted by offset.

    `text` must be normalized like `Document.text`. Each name resolves in the first of `contexts`
    that defines it.
    """

    def find_skill(name: str) -> Skill | None:
        return next(filter(None, (context.catalog.find_skill(name) for context in contexts)), None)

    occurrences: dict[Span, Occurrence] = {}
    # With no slash before it, `db:seed` is more likely a script's name than a command's.
    qualified_spans = (
        {match.span() for match in _QUALIFIED_NAME_PATTERN.finditer(text)}
        if path.endswith(".md")
        else set()
    )
    confidence_by_span: dict[Span, Confidence] = {}
    file_context = None
    if not path.endswith((".json", ".toml")):
        file_context = _build_file_context(text, create_placeholder_skill(path, "agent"))
        confidence_by_span |= _find_slash_names(path, file_context, find_skill)
    confidence_by_span |= dict.fromkeys(_iter_name_spans(path, text, file_context), "certain")
    for start, end in confidence_by_span.keys() | qualified_spans:
        name = text[start:end]
        skill = find_skill(name)
        if skill and ((start, end) in confidence_by_span or skill.location.plugin):
            span = (start + name.rfind(":") + 1, end)
            confidence = confidence_by_span.get((start, end), "certain")
            occurrences[span] = Occurrence(skill, start, span, confidence=confidence)
    declared_skill = next(
        filter(None, (context.catalog.skills_by_path.get(path) for context in contexts)), None
    )
    if (
        declared_skill
        and not declared_skill.is_command
        and (name := parse_document(text).metadata.name)
    ):
        start, end = _build_file_context(text, declared_skill).find_span_in_value("name", name)
        if text[start:end] == name:
            span = (start + name.rfind(":") + 1, end)
            occurrences[span] = Occurrence(declared_skill, start, span, is_declaration=True)
    return [occurrences[span] for span in sorted(occurrences)]


def _build_file_context(text: str, skill: Skill) -> FileContext:
    return FileContext(parse_document(text), skill, "skill", has_bom=False, has_crlf=False)


def _iter_name_spans(path: str, text: str, file_context: FileContext | None) -> Iterator[Span]:
    """Yield the span of each skill name in a permission rule, a setting or Markdown `text`.

    `file_context` is the parsed `text`, or None for JSON and TOML.
    """
    # In a body, "Skill (name of it)" is prose.
    rules_end = (
        file_context.document.body_start if file_context and path.endswith(".md") else len(text)
    )
    for match in _SKILL_RULE_PATTERN.finditer(text):
        if match.start() < rules_end or match[0].startswith("Skill("):
            yield match.span(1)
    if path.endswith(".json"):
        for table in _OVERRIDES_PATTERN.finditer(text):
            for key in re.compile(rf"({_STRING_PATTERN})\s*:\s*{_STRING_PATTERN}").finditer(
                text, *table.span(1)
            ):
                yield key.start(1) + 1, key.end(1) - 1
    elif path.endswith(".toml"):
        for disabled_list in _DISABLED_LIST_PATTERN.finditer(text):
            items = re.compile(rf"#.*|[\"']{_NAME_PATTERN}[\"']").finditer(
                text, *disabled_list.span(1)
            )
            yield from (item.span(1) for item in items if item[1])
    elif file_context:
        yield from _iter_markdown_name_spans(text, file_context)


def _iter_markdown_name_spans(text: str, file_context: FileContext) -> Iterator[Span]:
    """Yield the span of each quoted skill name in `text`, and of each item of `skills`."""
    yield from (
        match.span(match.lastindex or 0) for match in _PROSE_REFERENCE_PATTERN.finditer(text)
    )
    yield from (span for _, span in file_context.iter_list_items("skills"))


def _find_slash_names(
    path: str, file_context: FileContext, find_skill: Callable[[str], Skill | None]
) -> dict[Span, Confidence]:
    """Return each `/name` that may invoke a skill. The span excludes the slash."""
    classifier = SlashNameClassifier(file_context, lambda name: find_skill(name) is not None)
    return {
        match.span(1): confidence
        for match in SLASH_NAME_PATTERN.finditer(file_context.text)
        if (skill := find_skill(match[1]))
        and (confidence := classifier.classify_span(match.span(), is_own_file=skill.path == path))
    }


def iter_path_references(moved_path: str, path: str, text: str) -> Iterator[Span]:
    """Yield the span of the base name of `moved_path` in each path in `text` that includes it.

    `text` is the content of the file `path`. The span excludes an `.md` extension.
    """
    parent, name = os.path.split(moved_path)
    stem = name.removesuffix(".md")
    for match in re.finditer(rf"/{re.escape(name)}(?![\w-]|\.\w)", text):
        text_before = text[max(match.start() - 300, 0) : match.start()]
        if _ends_with_directory(text_before, parent, os.path.dirname(path)):
            yield match.start() + 1, match.start() + 1 + len(stem)


def _ends_with_directory(text: str, directory: str, base_directory: str) -> bool:
    """Return whether `text`, from a file in `base_directory`, ends with a path to `directory`."""
    match = _PATH_PREFIX_PATTERN.search(text)
    assert match is not None
    variable, raw_path = match["variable"] or "", match["path"]
    if not raw_path.strip("/"):
        return False
    if variable in ("~", "HOME"):
        return os.path.normpath(get_home_directory() + raw_path) == directory
    relative_path = os.path.normpath(raw_path.lstrip("/"))
    # After a bare `/` or an unknown variable, `skills/name` may be an HTTP route.
    if raw_path.startswith("/") and not variable.startswith("CLAUDE_"):
        is_absolute = os.sep + relative_path == directory
        if not (is_absolute or relative_path.startswith((".claude", ".agents"))):
            return False
    resolved_path = os.path.normpath(join_untrusted_path(base_directory, relative_path))
    if resolved_path == directory:
        return True
    is_other_directory = not variable and os.path.isdir(resolved_path)
    if is_other_directory and os.path.realpath(resolved_path) != os.path.realpath(directory):
        return False
    return directory.endswith(os.sep + relative_path)
