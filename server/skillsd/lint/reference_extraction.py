"""Extracts a file's references to skills, agents and files, for lint, links, hover and rename."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from urllib.parse import unquote

from skillsd.format.findings import Span
from skillsd.format.markdown import contains_offset
from skillsd.lint.file_context import FileContext
from skillsd.lint.file_summary import RawReference
from skillsd.lint.prefilters import ReferenceKind
from skillsd.lint.slash_names import classify_slash_name, collect_route_segments
lazy from skillsd.format.hooks import parse_document_hooks

#: `/name`, `/plugin:name` or `/apps/web:name`, but not part of a path, a URL or a tag.
SLASH_NAME_PATTERN = re.compile(
    r"""/(?<![^\s(\["'`*“‘「（]/)(?<!\]\(/)"""
    r"((?:(?:[\w.-]{1,64}+/){1,8}(?=[\w.-]++:\w))?\w[\w-]{0,127}+(?:[:.]\w[\w-]{0,127}+){0,8}+)"
    r"(?![/=(<{\\]|:[<{*\[]|\?\w|\*(?!\*))"
)
_LINK_PATTERN = re.compile(
    r"\](?:\((?:<([^<>\n]{1,500})>|([^\s()<>]{1,500}+))(?: \"[^\"\n]*\")?\)"
    r"|: +(\.{0,2}[\w/.-]+\.\w+)$)",
    re.M,
)
_BUNDLED_DIRECTORY_NAMES = ("references", "reference", "scripts", "assets", "templates", "examples")
# Starting at the slash lets the search skip through prose at the speed of a byte scan.
_FILE_PATH_PATTERN = re.compile(
    "/(?:"
    + "|".join(f"(?<={directory}/)" for directory in _BUNDLED_DIRECTORY_NAMES)
    + r"|(?<=_DIR[}>]/)|(?<=_ROOT}/))"
    r"(?:[\w.-]{1,128}+/){0,12}+[\w.-]{0,128}\w\.[A-Za-z]\w{0,15}+(?![-\w/*<{$\[]|\.\w)"
)
_PATH_PREFIX_PATTERN = re.compile(
    rf"""(?:(\$\{{CLAUDE_(?:SKILL_DIR|PLUGIN_ROOT)\}}|\$<CLAUDE_SKILL_DIR>)
    |(?<![^\s("'`*@=])(?:\./)?(?:{"|".join(_BUNDLED_DIRECTORY_NAMES)}))\Z""",
    re.X,
)
_CREATION_VERB_PATTERN = (
    r"(?i)(?:\b(?:creat|generat|writ|sav|output|produc|add|stor|append)(?:e?[sd]?|ing|ten)\b"
    r"(?:(?:[ :]+\w+){0,6} (?:to|into|in|at|as|under)|(?: \w+){0,3})|[>→])[ :*`\"']*\Z"
)
_EXAMPLE_MARKER_PATTERN = (
    r"(?i)\b(?:optional|e\.g\.|such as|like\b|examples?\b|if\b.*\b(?:exist|present|has))|\]\(\Z"
    r"|<!--(?!.*-->)|@\S+ or \Z|(?:\bnot|\bnever|n't) (?:use|run|read) `?(?:\w+ ){0,2}\Z"
)
_CONDITION_PATTERN = r"(?i)^\W*(?:if|exists|is present)\b|\bwould\b|\(if\b|^ or @"
_PLACEHOLDER_NAME_PATTERN = (
    r"(?i)/(?:(?:my|your|some)[-_]\w+|(?:\w+[-_])?name|example|foo|x+)\.\w+\Z"
)
_READ_VERB_PATTERN = (
    r"(?i)\b(?:see|read|load|open|consult|follow|use|run|execute|refer to|from)"
    r"[ :*`]+(?:(?:python3?|bash|sh|node|uv run) )?\Z"
)
_ATTACHMENT_PATH_PATTERN = (
    r"(?:\$\{CLAUDE_(?:SKILL_DIR|PLUGIN_ROOT)\}/|(?:\.{1,2}/)+)(?:[\w.-]+/)*[\w.-]+\.[a-z]\w*"
    r"|(?:[\w.-]+/)*[\w.-]+\.(?:mdx?|txt|json|ya?ml|toml|csv|sql|py|sh)"
    r"|(?:[\w.-]+/){2,}[\w.-]+\.[a-z]\w*|(?:src|lib|docs?|app)/[\w.-]+\.[a-z]\w*"
)
#: The text before a program: the start of a command, or an instruction to run it.
_COMMAND_START_PATTERN = r"(?:^\s*(?:\$ )?|[;&|] +|\(|!`)\"?\Z"
_RUN_INSTRUCTION_PATTERN = r"(?i)\b(?:run|execute):?[ *]+[`\"]*\Z"
#: A program whose `run` subcommand takes the script, in a code span or by its name.
_RUNNER_PATTERN = r"(?:(?<![^\s(])`\w[^`]*|\b(?:uv|deno|bun|pipx|poetry|pdm|pixi)) run \"?\Z"
_REFERENCE_LIMIT = 1000


def extract_references(context: FileContext) -> list[RawReference]:
    """Return the references in the frontmatter and body of the file in `context`."""
    document = context.document
    references: list[RawReference] = []
    if context.kind == "agent":
        references += [
            (ReferenceKind.PRELOAD, name, *span) for name, span in context.iter_list_items("skills")
        ]
    else:
        if document.metadata.fork and (agent := document.get_text("agent")):
            references.append(
                (ReferenceKind.AGENT, agent, *context.find_span_in_value("agent", agent))
            )
        if document.metadata.paths and context.kind == "skill":
            references += [
                (ReferenceKind.GLOB, pattern, *span)
                for pattern, span in context.iter_list_items("paths")
            ]
    if document.get_entry("hooks"):
        references += _find_hook_scripts(context)
    references += islice(_iter_skill_references(context), _REFERENCE_LIMIT)
    links = list(islice(_iter_link_references(context), _REFERENCE_LIMIT))
    references += links
    references += _find_file_references(context, [(start, end) for *_, start, end in links])
    if "@" in context.text and context.kind != "agent":
        references += islice(_iter_attachments(context), _REFERENCE_LIMIT)
    return references


def _find_hook_scripts(context: FileContext) -> Iterator[RawReference]:
    for hook in parse_document_hooks(context.document)[:_REFERENCE_LIMIT]:
        if script := hook.find_script():
            kind = ReferenceKind(f"{script.launch_mode}-hook-script")
            yield kind, script.path, *context.find_span_in_value("hooks", script.path)


def _iter_skill_references(context: FileContext) -> Iterator[RawReference]:
    """Yield each `/name` outside fences, with a kind that says how certainly it is a skill."""
    route_segments: set[str] | None = None
    for match in SLASH_NAME_PATTERN.finditer(context.text, context.document.body_start):
        name = match[1]
        if context.is_in_fence(match.start()):
            continue
        kind = classify_slash_name(name, *context.get_line_context(match.span()))
        if kind == ReferenceKind.SKILL:
            if route_segments is None:
                route_segments = collect_route_segments(context.text)
            if name in route_segments:
                kind = ReferenceKind.PROBABLE_SKILL
        yield kind, name, *match.span(1)


def _iter_attachments(context: FileContext) -> Iterator[RawReference]:
    """Yield each `@path` that is a file path, rather than a handle, a package or an example."""
    for mention in context.document.body.mentions:
        start, end = mention.span
        path = context.text[start + 1 : end].rstrip(".,;:!?)]'*")
        before, after = context.get_line_context(mention.span)
        if re.fullmatch(_ATTACHMENT_PATH_PATTERN, path) and not _is_example(path, before, after):
            yield ReferenceKind.ATTACHMENT, path, start + 1, start + 1 + len(path)


def _is_example(path: str, before: str, after: str) -> bool:
    """Return whether `path` is a placeholder, or the text around it makes it optional."""
    return bool(
        re.search(_EXAMPLE_MARKER_PATTERN, before)
        or re.search(_CONDITION_PATTERN, after)
        or re.search(_PLACEHOLDER_NAME_PATTERN, f"/{path}")
    )


def _is_in_command(context: FileContext, offset: int) -> bool:
    document = context.document
    return document.has_command_marker and contains_offset(document.body.command_spans, offset)


def _is_run_as_program(context: FileContext, span: Span) -> bool:
    """Return whether the path at `span` is the first word of a command."""
    before, _ = context.get_line_context(span)
    if _is_in_command(context, span[0]):
        return bool(re.search(_COMMAND_START_PATTERN, before))
    if context.is_in_fence(span[0]):
        is_explicit = context.text.startswith(("./", "$"), span[0])
        return is_explicit and bool(re.search(_COMMAND_START_PATTERN, before))
    if re.search(_RUN_INSTRUCTION_PATTERN, before[-24:]):
        return not re.search(_RUNNER_PATTERN, before)
    return before.endswith("`") and context.text.startswith("./scripts/", span[0])


def _iter_link_references(context: FileContext) -> Iterator[RawReference]:
    """Yield each Markdown link outside code whose target is a relative path."""
    for match in _LINK_PATTERN.finditer(context.text, context.document.body_start):
        group = match.lastindex or 0
        target = match[group].partition("#")[0].partition("?")[0]
        path = re.sub(r"^\$\{CLAUDE_(?:SKILL_DIR|PLUGIN_ROOT)\}/", "", target)
        is_external = re.search(r"^[/~]|^www\.|[:$*{}<\[|\\]|\.\.\.|^path/to/", path)
        if is_external or not re.search(r"\.\w+$|/", target) or context.is_in_code(match.start()):
            continue
        # Neither `calls[0](a.b)` nor a footnote is a link.
        if not re.search(
            r"(?:[a-z]\[\w{1,3}|\[\^\w+)\Z", context.get_line_context(match.span())[0][-20:]
        ):
            yield (
                ReferenceKind.LINK,
                unquote(target),
                match.start(group),
                match.start(group) + len(target),
            )


def _find_file_references(context: FileContext, link_spans: list[Span]) -> list[RawReference]:
    """Return the bundled file paths in the hooks and the body, except those in `link_spans`."""
    text, body_start, references = context.text, context.document.body_start, []
    hook_matches = (
        _FILE_PATH_PATTERN.finditer(text, *context.get_value_span("hooks"))
        if "hooks" in text[:body_start]
        else ()
    )
    for match in islice(
        chain(hook_matches, _FILE_PATH_PATTERN.finditer(text, body_start)), _REFERENCE_LIMIT
    ):
        prefix = _PATH_PREFIX_PATTERN.search(text, max(match.start() - 24, 0), match.start())
        # A hook's relative path resolves from the project in which the hook runs.
        if (
            prefix
            and (match.start() >= body_start or prefix[1])
            and not contains_offset(link_spans, match.start())
        ):
            span = (prefix.start(), match.end())
            references.append(
                (_classify_file_reference(context, span, prefix[0]), text[span[0] : span[1]], *span)
            )
    programs: list[RawReference] = [
        (ReferenceKind.PROGRAM, path, start, end)
        for _, path, start, end in references
        if start >= body_start and _is_run_as_program(context, (start, end))
    ]
    created_paths = {path for kind, path, *_ in references if kind == ReferenceKind.NEW_FILE}
    return [
        (ReferenceKind.NEW_FILE, *reference[1:]) if reference[1] in created_paths else reference
        for reference in references
    ] + programs


def _classify_file_reference(context: FileContext, span: Span, prefix: str) -> ReferenceKind:
    """Classify the path at `span`, whose first segment is `prefix`, by its surrounding text."""
    text, start = context.text, span[0]
    before, after = context.get_line_context(span)
    has_variable = prefix.startswith("$")
    is_in_command = _is_in_command(context, start)
    if not has_variable and (is_in_command or before.endswith("@")) and "cd " not in before:
        return ReferenceKind.PROJECT_FILE
    if not is_in_command and re.search(_CREATION_VERB_PATTERN, before[-80:]):
        return ReferenceKind.NEW_FILE
    if _is_example(text[start : span[1]], before, after):
        return ReferenceKind.MAYBE_FILE
    is_in_fence = context.is_in_fence(start)
    if has_variable:
        # Skills that teach how to write plugins have many examples that use the plugin root.
        return (
            ReferenceKind.MAYBE_FILE if is_in_fence and "PLUGIN" in prefix else ReferenceKind.FILE
        )
    has_other_owner = text[max(start - 12, 0) : start].rstrip("` \n").endswith(("'s", "’s", " its"))
    has_other_owner |= bool(re.match(r"`? (?:in|of|from) (?:the )?`?\w+-", after))
    is_bundled = context.kind == "skill" and prefix.endswith(("references", "scripts", "assets"))
    if is_in_fence or has_other_owner or not is_bundled:
        return ReferenceKind.MAYBE_FILE
    if re.search(_READ_VERB_PATTERN, before[-24:]):
        return ReferenceKind.FILE
    # A list or table of resources starts each entry with the path.
    is_listed = re.fullmatch(r"[\W\d_]*+(?:The \W*)?", before)
    return ReferenceKind.NAMED_FILE if is_listed else ReferenceKind.MAYBE_FILE
