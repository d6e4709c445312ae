"""Detects corrections in a finished turn, and builds its redacted transcript for review."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from skillsd.llm.structured_output import truncate_middle
lazy from skillsd.credentials import has_credential_name
lazy from skillsd.credentials.redaction import REDACTION_MARKER, SecretFilter

_MAX_MESSAGE_LENGTH = 4000
_MAX_CALL_TEXT_LENGTH = 600
_MAX_CALL_COUNT = 40
_MAX_REDACTION_INPUT_LENGTH = 12_000
_PATH_TOKEN_PATTERN = re.compile(r"[\w.~/-]+")
_CORRECTION_PATTERN = re.compile(
    r"\b(?:do ?n['’]?t(?! (?:know|understand|see|remember|have|get|mind|care)\b)|do not"
    r"|never(?! mind)|always|instead|rather than|remember|from now on|going forward|next time"
    r"|in (?:the )?future|stop \w+ing|i (?:told|asked) you|i (?:said|prefer)|we (?:use|prefer)"
    r"|you (?:should(?:n['’]?t| not| have)|forgot|missed)|that(?:['’]?s| is| was) (?:wrong|not)"
    r"|nunca|siempre|sempre|jamais|toujours|niemals|immer|statt|никогда|всегда|запомни)\b"
    r"|^\W{0,4}(?:no|nope|wrong)[,.!]|不要|记住|以后|总是|今後|必ず|しないで",
    re.I,
)


class ToolUse(NamedTuple):
    name: str
    #: The output of `format_arguments`.
    arguments: str
    result: str


class FinishedTurn(NamedTuple):
    #: The user's literal input, not the text of a skill that it invokes.
    message: str
    answer: str
    tool_calls: Sequence[ToolUse] = ()
    #: The names of the skills that the conversation has loaded.
    skills: Sequence[str] = ()
    #: The answer of the previous turn, to which a correction usually refers.
    previous_answer: str = ""


def is_correction(message: str) -> bool:
    """Return whether `message` contains a phrase that signals a correction or preference."""
    return bool(_CORRECTION_PATTERN.search(truncate_middle(message, _MAX_MESSAGE_LENGTH)))


def build_transcript(turn: FinishedTurn, secret_filter: SecretFilter) -> dict[str, object]:
    """Return `turn` as a JSON object of bounded size, with secrets redacted."""
    calls = [*turn.tool_calls[:10], *turn.tool_calls[10:][10 - _MAX_CALL_COUNT :]]
    texts = [turn.previous_answer, turn.message, turn.answer]
    for call in calls:
        texts += [call.arguments, call.result]
    # Redact before the final truncation, which could leave a partial key that no pattern matches.
    redacted_texts = [secret_filter.redact_secrets(shorten_transcript_text(text)) for text in texts]
    # A secret that was detected in a later text may also occur in an earlier one.
    previous_answer, message, answer, *call_texts = map(
        secret_filter.redact_known_secrets, redacted_texts
    )
    call_records = []
    for call, arguments, result in zip(calls, call_texts[::2], call_texts[1::2], strict=True):
        if credential_file := _find_credential_file(call):
            arguments, result = (
                f"{secret_filter.redact_secrets(credential_file)} {REDACTION_MARKER}",
                REDACTION_MARKER,
            )
        fields = {
            "arguments": truncate_middle(arguments, _MAX_CALL_TEXT_LENGTH),
            "result": truncate_middle(result, _MAX_CALL_TEXT_LENGTH),
        }
        call_records.append({"tool": call.name[:100], **fields})
    return {
        "previous_answer": truncate_middle(previous_answer, _MAX_MESSAGE_LENGTH // 2),
        "user_message": truncate_middle(message, _MAX_MESSAGE_LENGTH),
        "tool_calls": call_records,
        "tool_calls_left_out": len(turn.tool_calls) - len(calls),
        "answer": truncate_middle(answer, _MAX_MESSAGE_LENGTH),
    }


def format_arguments(value: object) -> str:
    """Return the tool arguments `value` as plain text.

    JSON is unsuitable, because the `n` of an escaped newline would join the next token.
    """
    if isinstance(value, dict):
        return "\n".join(f"{name}: {format_arguments(member)}" for name, member in value.items())
    return " ".join(map(format_arguments, value)) if isinstance(value, list) else str(value)


def shorten_transcript_text(text: str) -> str:
    """Return `text`, or its first and last complete lines if it is too long to redact."""
    if len(text) <= _MAX_REDACTION_INPUT_LENGTH:
        return text
    half_length = _MAX_REDACTION_INPUT_LENGTH // 2 - 10
    separator = "\n" if "\n" in text[:half_length] and "\n" in text[-half_length:-1] else " "
    head = text[:half_length].rpartition(separator)[0]
    tail = text[-half_length:].partition(separator)[2]
    return f"{head}\n[…]\n{tail}"


def _find_credential_file(call: ToolUse) -> str | None:
    """Return a credential file, such as `.env`, that the arguments of `call` name, or None.

    Patterns cannot detect every secret in such a file.
    """
    tokens = _PATH_TOKEN_PATTERN.findall(
        truncate_middle(call.arguments, _MAX_CALL_TEXT_LENGTH).replace("\\", "/")
    )
    # A bare identifier such as `access_token` is more often a search term than a file.
    paths = (token for token in tokens if "." in token or "/" in token or token.startswith("id_"))
    return next(filter(has_credential_name, paths), None)
