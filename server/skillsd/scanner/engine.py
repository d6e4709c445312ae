"""Runs the security rules on a skill file or any other text."""

from collections.abc import Iterator
from functools import cache

from skillsd.format.diagnostics import Diagnostic, Violation
from skillsd.format.document import Document
from skillsd.format.findings import Span
from skillsd.scanner import confusables
from skillsd.scanner.input import InputKind, ScanInput, TextRule
from skillsd.scanner.patterns import MATCH_LIMIT, MatchLimitError, PrefilterSet
from skillsd.scanner.rules.destructive import (
    find_destructive_commands,
    find_remote_access,
    find_self_grants,
)
from skillsd.scanner.rules.exfiltration import find_secret_exfiltration
from skillsd.scanner.rules.hidden_unicode import find_hidden_unicode
from skillsd.scanner.rules.obfuscation import find_encoded_payloads
from skillsd.scanner.rules.permissions import find_blanket_grants
from skillsd.scanner.rules.prompt_injection import find_deceptive_instructions
from skillsd.scanner.rules.remote_code import find_remote_code_execution, format_download_refusal
lazy from skillsd.format.hooks import parse_hooks

_TEXT_RULES = (
    find_remote_code_execution,
    find_secret_exfiltration,
    find_encoded_payloads,
    find_destructive_commands,
    find_remote_access,
    find_self_grants,
    find_hidden_unicode,
    find_deceptive_instructions,
)
RULES = (*_TEXT_RULES, find_blanket_grants)


@cache
def _get_prefilter_set() -> PrefilterSet:
    prefilters = (prefilter for rule in _TEXT_RULES for prefilter in rule.prefilter)
    return PrefilterSet([*prefilters, confusables.PREFILTER])


def _iter_rule_violations(rule: TextRule, source: ScanInput) -> Iterator[Violation]:
    """Yield the violations of `rule` in `source`, up to `MATCH_LIMIT`.

    Past the limit, the first error or a pattern's own limit ends the scan with an error.
    """
    try:
        for count, violation in enumerate(rule.find_violations(source)):
            if count < MATCH_LIMIT:
                yield violation
            elif (violation.severity or rule.severity) == "error":
                raise MatchLimitError(violation.span, MATCH_LIMIT)
    except MatchLimitError as error:
        message = (
            f"The file exceeds the limit of {MATCH_LIMIT} matches for the rule `{rule.name}`, "
            "so it was not fully scanned. Review the file manually."
        )
        yield Violation(error.span, message)


def scan_input(source: ScanInput) -> list[Diagnostic]:
    """Return the text rules' diagnostics for `source`, raw and with confusables normalized.

    Spans are character offsets in `source.data` decoded as UTF-8 with replacement.
    """
    diagnostics = _run_rules(source)
    if confusables.PREFILTER in source.matching_prefilters and not source.is_binary:
        text = source.data.decode(errors="replace")
        normalized = ScanInput(
            confusables.normalize_confusables(text).encode(), source.kind, source.role
        )
        if normalized_diagnostics := _run_rules(normalized):
            map_span = confusables.build_offset_map(text)
            diagnostics += (
                _restore_span(diagnostic, map_span(diagnostic.span), text)
                for diagnostic in normalized_diagnostics
            )
    return _deduplicate_overlaps(diagnostics) if diagnostics else []


def _restore_span(diagnostic: Diagnostic, span: Span, text: str) -> Diagnostic:
    """Return `diagnostic` at `span` of `text`, as an error if confusables disguise an installer."""
    is_installer = (
        diagnostic.rule == find_remote_code_execution.name and diagnostic.severity == "warning"
    )
    if is_installer and not "".join(text[span[0] : span[1]].split()).isascii():
        message = format_download_refusal("it contains characters that imitate ASCII")
        return diagnostic._replace(span=span, severity="error", message=message)
    return diagnostic._replace(span=span)


def _run_rules(source: ScanInput) -> list[Diagnostic]:
    """Run the text rules on `source`, and convert byte spans to character spans."""
    data, rules = source.data, source.select_rules(_TEXT_RULES, _get_prefilter_set())
    diagnostics = [
        rule.create_diagnostic(violation)
        for rule in rules
        for violation in _iter_rule_violations(rule, source)
    ]
    if not diagnostics:
        return []
    character_offsets, previous_offset, character_count = {}, 0, 0
    for offset in sorted({offset for diagnostic in diagnostics for offset in diagnostic.span}):
        character_count += len(data[previous_offset:offset].decode(errors="replace"))
        character_offsets[offset], previous_offset = character_count, offset
    return [
        diagnostic._replace(
            span=(character_offsets[diagnostic.span[0]], character_offsets[diagnostic.span[1]])
        )
        for diagnostic in diagnostics
    ]


def scan_document(document: Document) -> list[Diagnostic]:
    """Return the security diagnostics for the text, commands, hooks and grants of `document`."""
    diagnostics = _scan_text(document.text, "prose")
    for text, kind, span, is_verbatim in _iter_embedded_texts(document):
        for diagnostic in _scan_text(text, kind):
            start, end = diagnostic.span
            exact_span = (span[0] + start, span[0] + end)
            diagnostics.append(diagnostic._replace(span=exact_span if is_verbatim else span))
    diagnostics += map(
        find_blanket_grants.create_diagnostic, find_blanket_grants.find_violations(document)
    )
    return _deduplicate_overlaps(diagnostics) if len(diagnostics) > 1 else diagnostics


def _scan_text(text: str, kind: InputKind) -> list[Diagnostic]:
    return scan_input(ScanInput(text.encode(errors="replace"), kind))


def _iter_embedded_texts(document: Document) -> Iterator[tuple[str, InputKind, Span, bool]]:
    """Yield `(text, kind, span, is_verbatim)` for each part of `document` to scan separately.

    Commands and hooks are scanned as code, and values with their YAML escapes decoded.
    """
    text = document.text
    if hooks := document.get_entry("hooks"):
        texts = (text for hook in parse_hooks(hooks.value) for text in hook.texts)
        yield "\n".join(texts), "automatic", hooks.value_span, False
    if text.find("\\", 0, document.body_start) >= 0:
        for entry in document.entries:
            if text.find("\\", *entry.value_span) >= 0:
                yield "\n".join(_iter_strings(entry.value)), "prose", entry.value_span, False
    if document.has_command_marker:
        for command in document.body.commands:
            source = command.source
            offset = text.find(source, *command.span)
            yield (
                source,
                "automatic",
                (offset, offset) if offset >= 0 else command.span,
                offset >= 0,
            )


def list_automatic_commands(document: Document) -> list[str]:
    """Return the text of the hooks and commands that run when `document` loads."""
    return [text for text, kind, *_ in _iter_embedded_texts(document) if kind == "automatic"]


def _iter_strings(value: object) -> Iterator[str]:
    """Yield every string in the nested lists and maps of `value`."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _iter_strings(item)
    elif isinstance(value, str):
        yield value


def _deduplicate_overlaps(diagnostics: list[Diagnostic]) -> list[Diagnostic]:
    """Keep the most severe of each rule's overlapping `diagnostics`, and the first on a tie."""
    severity_rank = ("info", "warning", "error").index
    results: list[Diagnostic] = []
    for diagnostic in sorted(
        diagnostics, key=lambda diagnostic: (diagnostic.rule, diagnostic.span)
    ):
        if (
            not results
            or results[-1].rule != diagnostic.rule
            or results[-1].span[1] <= diagnostic.span[0]
        ):
            results.append(diagnostic)
        elif severity_rank(diagnostic.severity) > severity_rank(results[-1].severity):
            results[-1] = diagnostic
    return sorted(results, key=lambda diagnostic: diagnostic.span)
