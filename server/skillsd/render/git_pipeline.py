"""Filters git's output inside a pipeline, where `grep` or `tail` would remove the patch headers."""

import json
import os
import re
import sys
from collections.abc import Iterator

from tree_sitter import Node

from skillsd.catalog.locations import SearchPaths
from skillsd.permissions.gate import Gate
from skillsd.permissions.git_commands import GitCommand, split_git_command
from skillsd.permissions.git_output import (
    get_output_format,
    list_git_commands,
)
from skillsd.permissions.shell import programs
from skillsd.permissions.shell.grammar import parse_syntax_tree
from skillsd.permissions.shell.parser import Script
from skillsd.settings.permission_rules import PermissionRule
lazy from skillsd.catalog.hidden_files import HiddenSkillFiles

_FILTER_STAGE = (
    b'| "$SKILLSD_PYTHON" -P -m skillsd.render.git_filter_process "$SKILLSD_GIT_FILTER" '
)
#: These commands keep the patch headers, so filtering the final output suffices.
_HEADER_PRESERVING_PATTERN = re.compile(r"(?:head|wc)(?: .*)?|cat")
#: These programs store or apply the patch, so they must receive it unfiltered.
_PATCH_CONSUMERS = {"git", "patch", "tee", "ssh", "gzip", "xz", "zstd", "dd", "pbcopy", "xclip"}


def protect_git_output(
    script: Script, gate: Gate, search_paths: SearchPaths
) -> tuple[str, dict[str, str]]:
    """Return the source to run for `script`, and the environment variables that it needs."""
    commands = list_git_commands(script, gate.project.start)
    if not any(command.may_print_patch for command in commands):
        return script.source, {}
    source = script.source.encode(errors="surrogateescape")
    root = parse_syntax_tree(source)
    if root is None or root.has_error:
        return script.source, {}
    for offset, text in sorted(_iter_insertions(root, source), reverse=True):
        source = source[:offset] + text + source[offset:]
    hidden_files = gate.hidden_files
    state = {
        "workspace": [gate.project.start, search_paths.dirs, search_paths.plugin_dirs],
        "rules": [_list_read_rules(gate.allow_rules), _list_read_rules(gate.removals)],
        "loaded": list(hidden_files.loaded_paths)
        if hidden_files and isinstance(hidden_files, HiddenSkillFiles)
        else None,
        "format": get_output_format(commands, gate.project.start),
    }
    variables = {"SKILLSD_GIT_FILTER": json.dumps(state), "SKILLSD_PYTHON": sys.executable}
    return source.decode(errors="surrogateescape"), variables


def _list_read_rules(rules: list[PermissionRule]) -> list[PermissionRule]:
    return [rule for rule in rules if rule.applies_to_tool("Read")]


def _iter_nodes(root: Node) -> Iterator[Node]:
    stack = [root]
    while stack:
        yield (node := stack.pop())
        stack += node.named_children


def _parse_git_command(node: Node) -> GitCommand | None:
    if node.type != "command":
        return None
    words = [(child.text or b"").decode(errors="replace").strip("\"'") for child in node.children]
    index = next(
        (word_index for word_index, word in enumerate(words) if os.path.basename(word) == "git"),
        None,
    )
    return None if index is None else split_git_command(words[index:], "")


def _iter_insertions(root: Node, source: bytes) -> Iterator[tuple[int, bytes]]:
    """Yield `(offset, text)` for each filter stage or option to insert into `source`."""
    for node in _iter_nodes(root):
        command = _parse_git_command(node)
        if command and command.name == "diff":
            # The output of a configured `diff.external` has no patch headers.
            yield node.children[-len(command.arguments) - 1].end_byte, b" --no-ext-diff"
        if node.type != "pipeline":
            continue
        is_redirected = node.parent and node.parent.type == "redirected_statement"
        end_offset = node.parent.end_byte if node.parent and is_redirected else node.end_byte
        for stage, pipe in zip(node.children, node.children[1:], strict=False):
            commands = filter(None, map(_parse_git_command, _iter_nodes(stage)))
            if pipe.type not in ("|", "|&") or not any(
                git_command.may_print_patch for git_command in commands
            ):
                continue
            if _requires_output_filter(
                Script(source[pipe.end_byte : end_offset].decode(errors="replace"))
            ):
                yield pipe.start_byte, _FILTER_STAGE


def _requires_output_filter(downstream: Script) -> bool:
    """Return whether git's output must be filtered before it is piped to `downstream`."""
    commands = [
        programs.strip_wrappers(command.words) for command in downstream.commands if command.words
    ]
    if downstream.output_redirections or any(
        programs.get_program_name(words[0]) in _PATCH_CONSUMERS for words in commands
    ):
        return False
    texts = (" ".join(word.text for word in words) for words in commands)
    return not all(map(_HEADER_PRESERVING_PATTERN.fullmatch, texts))
