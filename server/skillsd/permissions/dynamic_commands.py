"""Finds a deny or ask rule that a command may match once the shell has expanded its words."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import partial

from skillsd.permissions.approval import Decision
from skillsd.permissions.path_gate import PathGate
from skillsd.permissions.shell import programs
from skillsd.permissions.shell.parser import Script
from skillsd.permissions.shell.variables import select_inherited_variables, substitute_variables
from skillsd.permissions.shell.words import Word, remove_quotes
from skillsd.settings.permission_rules import PermissionRule
from skillsd.system.programs import normalize_program_name
lazy from skillsd.system.processes import build_child_environment

_UNKNOWN_WORD = Word("$", is_dynamic=True)


def find_possible_restriction(gate: PathGate, script: Script) -> Decision | None:
    """Return ask if a value that is known only at run time may make a deny or ask rule match."""
    if not (gate.deny_rules or gate.settings.ask):
        return None
    for words in _iter_dynamic_commands(script):
        if restriction := gate.find_restriction(["Bash"], partial(_may_match_rule, words)):
            reason = (
                f"`{words[0].text[:40]}` may expand to a command for which {restriction.reason}"
            )
            return Decision("ask", reason)
    return None


def _iter_dynamic_commands(script: Script) -> Iterator[list[Word]]:
    """Yield each command of `script` that the shell or xargs completes at run time."""
    environment = build_child_environment() if "$" in script.source else {}
    variables = select_inherited_variables(script.source, environment)
    for command in script.all_commands:
        words = [substitute_variables(word, variables) for word in command.words]
        if any(programs.get_program_name(word) == "xargs" for word in words[:-1]):
            words = [_UNKNOWN_WORD if word.text == "{}" else word for word in words]
            words.append(_UNKNOWN_WORD)
        if not any(word.is_dynamic or word.glob_pattern for word in words):
            continue
        names = list(programs.iter_command_names(words))
        for launched_words in programs.iter_possible_commands(words):
            # In `uv run pytest $file`, the last word is an argument.
            name = launched_words[0]
            if name in names or not (name.is_dynamic or name.glob_pattern):
                yield launched_words


def _may_match_rule(words: list[Word], rule: PermissionRule) -> bool:
    pattern = remove_quotes(rule.expand_variables(rule.specifier or "*"))
    literal_prefix, wildcard, _ = re.sub(r":\*$", " *", pattern).partition("*")
    texts: list[str] = []
    for word in words:
        known_text = re.split(r"[$`{[]", word.text)[0] if word.is_dynamic else word.text
        if word.glob_pattern and any(
            fnmatchcase(rule_word, word.glob_pattern) for rule_word in pattern.split()
        ):
            known_text = re.split(r"[*?]", known_text)[0]
        texts.append(known_text)
        if known_text != word.text:
            return any(
                literal_prefix.startswith(prefix)
                or (wildcard and prefix.startswith(literal_prefix))
                for prefix in _list_command_texts(texts)
            )
    return any(rule.matches_text(text, pattern) for text in _list_command_texts(texts))


def _list_command_texts(texts: list[str]) -> list[str]:
    """Return the command with the words `texts`, with and without its program's directory."""
    return [" ".join([name, *texts[1:]]) for name in (texts[0], normalize_program_name(texts[0]))]
