"""Parses a prompt's content blocks into text, attachments and touched files."""

import re
from collections.abc import Sequence
from html import escape
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import url2pathname

from acp import schema

from skillsd.api.agent_session import EditorAttachment, join_arguments
from skillsd.system.text import escape_closing_tag


class ParsedPrompt(NamedTuple):
    #: The user's text, with each file mention replaced by the file's path.
    text: str
    attachments: list[EditorAttachment]
    files: list[str]
    #: The number of images and other non-text blocks, which are omitted.
    unsupported_block_count: int


def parse_prompt(blocks: Sequence[object]) -> ParsedPrompt:
    text, attachments, files, unsupported_block_count = "", [], [], 0
    is_after_mention = False
    for block in blocks:
        if isinstance(block, schema.TextContentBlock):
            separator = " " if is_after_mention and block.text[:1].isalnum() else ""
            if not is_after_mention and text[-1:].strip() and block.text[:1].strip():
                separator = "\n"
            text, is_after_mention = text + separator + block.text, False
            continue
        resource = getattr(block, "resource", block)
        if not isinstance(resource, schema.ResourceContentBlock | schema.TextResourceContents):
            unsupported_block_count += 1
            continue
        path = _parse_file_uri(resource.uri)
        if path:
            files.append(path)
        name, selection = path or resource.uri, resource.uri.partition("#")[2] if path else ""
        tag = f'file path="{escape(name)}"' + (
            f' selection="{escape(selection)}"' if selection else ""
        )
        if isinstance(resource, schema.TextResourceContents):
            content = escape_closing_tag(resource.text, "file")
            attachments.append(EditorAttachment(path, f"<{tag}>\n{content}\n</file>"))
            if not text.strip():  # some editors send the open file before a `/command`
                continue
        elif selection:
            attachments.append(EditorAttachment("", f"<{tag}/>"))
        if text[-1:].strip():
            text += " "
        # Quoted, so that it is one argument of a skill.
        text, is_after_mention = text + join_arguments([name]), True
    return ParsedPrompt(text, attachments, files, unsupported_block_count)


def _parse_file_uri(uri: str) -> str:
    """Return the path of a local `file:` URI, or an empty string for any other `uri`."""
    is_local = re.match(r"file:(///|//localhost/|/(?!/))", uri)
    return url2pathname(urlsplit(uri).path) if is_local else ""
