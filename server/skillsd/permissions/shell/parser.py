"""Parses a shell script into simple commands. Any unrecognized construct is marked opaque."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from tree_sitter import Node

from skillsd.permissions.shell import programs, variables
from skillsd.permissions.shell.grammar import parse_syntax_tree
from skillsd.permissions.shell.words import BoundValue, Word, has_tainted_value, parse_word

_SOURCE_LENGTH_LIMIT = 10_000
_DEPTH_LIMIT = 200
_NESTING_LIMIT = 4

_STRUCTURAL_NODE_TYPES = {"program", "list", "pipeline", "redirected_statement", "negated_command"}
_STRUCTURAL_NODE_TYPES |= {
    "if_statement",
    "elif_clause",
    "else_clause",
    "while_statement",
    "do_group",
}
_STRUCTURAL_NODE_TYPES |= {"for_statement", "case_statement", "case_item", "variable_assignments"}
_STRUCTURAL_NODE_TYPES |= {"compound_statement", "heredoc_redirect", "herestring_redirect"}
_WORD_NODE_TYPES = {"word", "string", "raw_string", "ansi_c_string", "concatenation", "number"}
_WORD_NODE_TYPES |= {"simple_expansion", "expansion", "brace_expression", "extglob_pattern"}
_ARITHMETIC_NODE_TYPES = {"arithmetic_expansion", "c_style_for_statement", "subscript"}
_ARITHMETIC_ASSIGNMENT_PATTERN = re.compile(
    r"(S?RANDOM|OPTIND|HISTCMD)\+?=|\w+\+?=\((.*\s)?\[", re.S
)
_WHITESPACE_PATTERN = re.compile(rb"(?:[ \t\n]|(?<=[ \t])\\\n)*+")
_NAMED_DESCRIPTOR_PATTERN = re.compile(rb"(?<!\$)\{[^\s{}]++\}\Z")
_EXPANSION_START_PATTERN = re.compile(rb"(?<!\\)(?:\\\\)*+(?:`|\$[(\[]|\$\{(?!\w++\}))")
_WORD_SEPARATOR_PATTERN = re.compile(rb"[ \t](?:[ \t]|\\\n)*+")


class SimpleCommand(NamedTuple):
    """A simple command: its leading variable assignments and its words."""

    assignments: list[str]
    words: list[Word]


class Script:
    """The commands, redirections and opaque constructs of the shell script `source`.

    `values` maps each variable that replaces a placeholder to its value.
    """

    def __init__(self, source: str, values: Mapping[str, BoundValue] | None = None) -> None:
        self.source = source
        self.commands: list[SimpleCommand] = []
        #: Commands in strings passed to a shell, and an approximate parse of unparsed text.
        #: They can only get the script denied, never allowed.
        self.inferred_commands: list[SimpleCommand] = []
        #: Commands whose output a substitution captures. They are also in `commands`.
        self.captured_commands: list[SimpleCommand] = []
        #: The words of `for` and `case` statements.
        self.loop_words: list[Word] = []
        self.input_redirections: list[Word] = []
        self.output_redirections: list[Word] = []
        #: A description of the first construct that no prefix rule can allow.
        self.opaque_construct: str | None = None
        #: A description of where a tainted value would be interpreted as code.
        self.injection_site: str | None = None
        #: Whether a here-document or loop expands a variable.
        self.expands_variables = False
        #: The command whose exit code is the script's.
        self.last_command: SimpleCommand | None = None
        self.values = values or {}
        self._parse_recursively(source, 0)

    @property
    def all_commands(self) -> list[SimpleCommand]:
        """`commands` and `inferred_commands`, all of which a restriction must cover."""
        return [*self.commands, *self.inferred_commands]

    def list_possible_commands(self) -> list[list[Word]]:
        """Return the words of each command that the script may run, including via a wrapper.

        A command is listed again with each value that the script assigns to its variables.
        """
        return [
            words
            for command in self.all_commands
            for variant in (command.words, *self.iter_substitutions(command.words))
            for words in programs.iter_possible_commands(variant)
            if words
        ]

    def iter_substitutions(self, words: list[Word]) -> Iterator[list[Word]]:
        """Yield `words` with each combination of the values that the script assigns."""
        return variables.iter_substitutions(words, self._assigned_values)

    @cached_property
    def _assigned_values(self) -> variables.Values:
        assignments = (
            text
            for command in self.all_commands
            for text in (
                *command.assignments,
                *(word.text for word in command.words if word.is_assignment),
            )
        )
        return variables.collect_values(assignments, self.loop_words)

    def is_success_exit_code(self, exit_code: int) -> bool:
        """Return whether `exit_code` is 0, or is 1 from a final search or comparison."""
        if exit_code == 1 and self.last_command is not None:
            return programs.is_exit_code_1_success(self.last_command.words)
        return exit_code == 0

    def _parse_recursively(self, source: str, nesting_depth: int) -> None:
        """Parse `source` into this script, then the shell source nested in its strings."""
        parser = _ScriptParser(self, source, self.values)
        nested_sources = parser.parse_source()
        if nesting_depth < _NESTING_LIMIT:
            for text in nested_sources[:64]:
                nested_script = Script("")
                nested_script._parse_recursively(text, nesting_depth + 1)
                self.inferred_commands += nested_script.all_commands


class _ScriptParser:
    def __init__(self, script: Script, source: str, values: Mapping[str, BoundValue]) -> None:
        self.script, self.source, self.values = script, source, values
        self.data = source.encode(errors="replace")
        self.parse_failed = False
        self.nested_sources: list[str] = []
        self.stdin_texts: list[str] = []

    def parse_source(self) -> list[str]:
        """Populate `self.script`, and return the shell source that its strings contain."""
        script = self.script
        if not self.source.strip():
            return []
        root = parse_syntax_tree(self.data)
        if root is None or re.search(r"[\0-\x08\x0b-\x1f\x7f]", self.source):
            self.parse_failed = True
        if root is not None:
            self.parse_failed |= root.has_error or not _WHITESPACE_PATTERN.fullmatch(
                self.data, root.end_byte
            )
            self.parse_failed |= not _WHITESPACE_PATTERN.fullmatch(self.data, 0, root.start_byte)
            self._walk_tree(root)
        if len(self.source) > _SOURCE_LENGTH_LIMIT:
            self._mark_opaque(f"more than {_SOURCE_LENGTH_LIMIT:,} characters")
        if self.parse_failed:
            self._mark_opaque("syntax that skillsd cannot parse")
            self._record_injection_site(self.source, "a command that skillsd cannot parse")
            script.inferred_commands += self._approximate_commands()
        has_tainted_input = has_tainted_value(self.source, self.values)
        for command in script.commands:
            script.injection_site = script.injection_site or programs.find_injection_site(
                command.words, has_tainted_input
            )
            self.nested_sources += programs.list_shell_sources(command.words)
        if self.stdin_texts and any(
            programs.is_shell_reading_stdin(command.words) for command in script.commands
        ):
            self.nested_sources += self.stdin_texts
        return self.nested_sources

    def _get_node_text(self, node: Node) -> str:
        return self.data[node.start_byte : node.end_byte].decode(errors="replace")

    def _mark_opaque(self, construct: str) -> None:
        self.script.opaque_construct = self.script.opaque_construct or construct

    def _record_injection_site(self, source: str, site: str) -> None:
        """Record `site` as the injection site if `source` contains a tainted value."""
        if has_tainted_value(source, self.values):
            self.script.injection_site = self.script.injection_site or site

    def _parse_words(self, node: Node) -> list[Word]:
        words = parse_word(self._get_node_text(node), self.values)
        if any(word.is_opaque for word in words):
            self._mark_opaque("a substitution")
        return words

    def _walk_tree(self, root: Node) -> None:
        # `is_inside_word` is true below a word, where only the commands of substitutions matter.
        stack = [(root, 0, False)]
        while stack:
            node, depth, is_inside_word = stack.pop()
            if depth > _DEPTH_LIMIT:
                self.parse_failed = True
                continue
            self._check_evaluation(node)
            self._collect_embedded_sources(node)
            is_structure = self._visit_node(node, is_inside_word)
            is_inside_word = is_inside_word or not is_structure
            stack += [(child, depth + 1, is_inside_word) for child in reversed(node.named_children)]

    def _check_evaluation(self, node: Node) -> None:
        """Record an opaque construct or injection site if bash evaluates the text of `node`."""
        node_type, prefix = node.type, self.data[node.start_byte : node.start_byte + 2]
        is_arithmetic = node_type in ("test_command", "compound_statement") and prefix in (
            b"[[",
            b"((",
        )
        if node_type == "subscript" and prefix == b"_s":
            return
        if is_arithmetic or node_type in _ARITHMETIC_NODE_TYPES:
            self._mark_opaque("arithmetic or `[[ ]]`")
            self._record_injection_site(self._get_node_text(node), "arithmetic or `[[ ]]`")
        elif node_type == "expansion" and not re.match(
            r"\$\{\w+(\[@\]\}|\}|:?[-+])", self._get_node_text(node)
        ):
            self._record_injection_site(self._get_node_text(node), "a parameter expansion")
        elif node_type == "variable_assignment" and _ARITHMETIC_ASSIGNMENT_PATTERN.match(
            self._get_node_text(node)
        ):
            self._record_injection_site(self._get_node_text(node), "arithmetic or `[[ ]]`")

    def _collect_embedded_sources(self, node: Node) -> None:
        """Collect the commands in `node` that the grammar parses as plain text."""
        if node.type in ("word", "regex", "extglob_pattern"):
            self.nested_sources += _extract_substitutions(self._get_node_text(node))
        elif node.type == "command_substitution" and self.data[node.start_byte] == ord("`"):
            self.nested_sources += _extract_substitutions(
                self._get_node_text(node)[1:-1].replace("\\`", "`")
            )
        elif node.type == "herestring_redirect":
            sources = map(self._get_node_text, node.named_children)
            self.stdin_texts += [
                word.text for source in sources for word in parse_word(source, self.values)
            ]
        elif node.type == "heredoc_body":
            self.stdin_texts.append(self._get_node_text(node))

    def _visit_node(self, node: Node, is_inside_word: bool) -> bool:
        """Record `node` in the script, and return whether it is a structural node."""
        node_type = node.type
        if node_type in ("command", "declaration_command", "unset_command", "test_command"):
            command = self._parse_command(node)
            self.script.commands.append(command)
            if is_inside_word:
                self.script.captured_commands.append(command)
            self.script.last_command = self.script.last_command if is_inside_word else command
        elif node_type == "file_redirect":
            self._parse_redirect(node)
        elif node_type == "heredoc_redirect":
            self._parse_heredoc(node)
        elif node_type in ("command_substitution", "process_substitution", "subshell"):
            self._mark_opaque("a subshell" if node_type == "subshell" else "a substitution")
        elif is_inside_word:
            pass
        elif node_type in ("variable_assignment", "variable_name"):
            words = self._parse_words(node)
            self.script.commands.append(SimpleCommand([word.text for word in words], []))
        elif node_type in _WORD_NODE_TYPES:
            words = self._parse_words(node)
            self.script.loop_words += words
            self.script.expands_variables |= any(word.is_dynamic for word in words)
        elif node.is_error:
            self.parse_failed = True
        elif node_type not in _STRUCTURAL_NODE_TYPES and not node_type.startswith(
            ("comment", "file_desc", "heredoc_")
        ):
            self._mark_opaque(f"a {node_type.replace('_', ' ')}")
        if node_type in _STRUCTURAL_NODE_TYPES:
            self._check_skipped_text(node)
        return node_type in _STRUCTURAL_NODE_TYPES

    def _check_skipped_text(self, node: Node) -> None:
        """Set `parse_failed` if the parser skipped text in `node`, or misparsed a comment.

        The parser must recognize a comment only where bash does.
        """
        for previous_node, next_node in pairwise(node.children):
            whitespace_match = _WHITESPACE_PATTERN.fullmatch(
                self.data, previous_node.end_byte, next_node.start_byte
            )
            is_adjacent_comment = (
                next_node.type == "comment" and previous_node.end_byte == next_node.start_byte
            )
            self.parse_failed |= not whitespace_match or (
                is_adjacent_comment and previous_node.is_named
            )

    def _parse_command(self, node: Node) -> SimpleCommand:
        if node.type == "test_command":
            children = _flatten_test_expression(node)
        else:
            children = [child for child in node.children if child.type != "comment"]
        for previous_node, next_node in pairwise(children):
            if not next_node.type.endswith("_redirect"):
                separator_match = _WORD_SEPARATOR_PATTERN.fullmatch(
                    self.data, previous_node.end_byte, next_node.start_byte
                )
                self.parse_failed |= not separator_match
        command = SimpleCommand([], [])
        for child in children:
            if child.type == "variable_assignment" and not command.words:
                command.assignments.extend(word.text for word in self._parse_words(child))
            elif child.type == "herestring_redirect":
                words = [
                    word for operand in child.named_children for word in self._parse_words(operand)
                ]
                self.script.expands_variables |= any(word.is_dynamic for word in words)
            elif child.type != "file_redirect":
                command.words.extend(self._parse_words(child))
        return command

    def _parse_redirect(self, node: Node) -> None:
        operator = next((child.type for child in node.children if not child.is_named), "")
        targets = node.children_by_field_name("destination")
        # The grammar parses words after the target as more targets; to bash they are arguments.
        self.parse_failed |= len(targets) != (0 if operator.endswith("-") else 1)
        self.parse_failed |= "\n" in self._get_node_text(node)
        # `{name}>file` sets a variable.
        descriptor_match = _NAMED_DESCRIPTOR_PATTERN.search(
            self.data, max(node.start_byte - 256, 0), node.start_byte
        )
        self.parse_failed |= descriptor_match is not None
        for word in (word for target in targets for word in self._parse_words(target)):
            is_descriptor = operator[-1:] == "&" and re.fullmatch("[0-9]+", word.text)
            if word.text == "/dev/null" or is_descriptor:
                continue
            if operator == "<":
                self.script.input_redirections.append(word)
            else:
                self.script.output_redirections.append(word)
                self._mark_opaque("a write by redirection")

    def _parse_heredoc(self, node: Node) -> None:
        child_by_type = {child.type: child for child in node.children}
        start_node, end_node = child_by_type.get("heredoc_start"), child_by_type.get("heredoc_end")
        if start_node is None or end_node is None or node.children_by_field_name("argument"):
            self.parse_failed = True
            return
        delimiter = re.fullmatch(r"""(['"]?)(\w+)\1""", self._get_node_text(start_node))
        remaining_source = self.data[self.data.find(b"\n", start_node.end_byte) + 1 :]
        indent_pattern = rb"\t*" if "<<-" in child_by_type else b""
        closing_match = delimiter and re.search(
            b"(?m)^" + indent_pattern + delimiter[2].encode() + b"$", remaining_source
        )
        if (
            not delimiter
            or not closing_match
            or len(remaining_source) - closing_match.end() != len(self.data) - end_node.end_byte
        ):
            self.parse_failed = True
        elif not delimiter[1]:
            body = remaining_source[: closing_match.start()].decode(errors="replace")
            self.parse_failed |= "\\\n" in body
            words = parse_word('"' + body.replace('"', "") + '"', self.values)
            self.script.expands_variables |= any(word.is_dynamic for word in words)
            if any(word.is_opaque for word in words):
                self._mark_opaque("a substitution")
                self.nested_sources += _extract_substitutions(body)
                self._check_unparsed_expansions(child_by_type.get("heredoc_body"))

    def _check_unparsed_expansions(self, body: Node | None) -> None:
        """Record an injection site for an unparsed expansion in the here-document `body`.

        In a here-document the grammar misses backticks, and any expansion after an indent.
        """
        if body is None:
            return
        parsed_nodes = [child for child in body.named_children if child.type != "heredoc_content"]
        starts = [body.start_byte, *(child.end_byte for child in parsed_nodes)]
        ends = [*(child.start_byte for child in parsed_nodes), body.end_byte]
        for start, end in zip(starts, ends, strict=True):
            if expansion_match := _EXPANSION_START_PATTERN.search(self.data, start, end):
                remaining_source = self.data[expansion_match.start() : body.end_byte].decode(
                    errors="replace"
                )
                self._record_injection_site(
                    remaining_source, "a here-document that skillsd cannot parse"
                )
                return

    def _approximate_commands(self) -> list[SimpleCommand]:
        """Return the commands of an unparsable source, approximated by splitting at operators."""
        text = re.sub(r"\d?[<>]++&?[ \t]*+[^\s;&|()`]*+", " ", self.source.replace("\\\n", ""))
        commands = []
        for segment in re.split(r"[;&|()`\n]", text):
            sources = [word for word in segment.split() if word not in programs.SHELL_KEYWORDS]
            words = [word for source in sources for word in parse_word(source, self.values)]
            while words and re.match(r"\w+=", words[0].text):
                del words[0]
            commands += [SimpleCommand([], words)] if words else []
        return commands


def _extract_substitutions(text: str) -> list[str]:
    """Return the approximate source of each command substitution in `text`."""
    matches = (
        re.findall(r"\\.|`([^`]*+)`?|\$\(([^)]*+)", text) if "`" in text or "$(" in text else ()
    )
    return [
        backtick_source or dollar_source
        for backtick_source, dollar_source in matches
        if backtick_source or dollar_source
    ]


def _flatten_test_expression(node: Node) -> list[Node]:
    """Return the word nodes of the `[ ... ]` command `node`, which the grammar nests."""
    words, stack = [], node.children[::-1]
    while stack:
        child = stack.pop()
        if child.type in ("unary_expression", "binary_expression"):
            stack += child.children[::-1]
        else:
            words.append(child)
    return words
