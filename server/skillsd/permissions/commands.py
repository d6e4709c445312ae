"""Computes the permission decision for a shell script."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from typing import Literal

from skillsd.permissions.approval import Decision
from skillsd.permissions.dynamic_commands import find_possible_restriction
from skillsd.permissions.file_access import FileAccess, may_access_unknown_file
from skillsd.permissions.git_output import list_git_commands
from skillsd.permissions.path_gate import BLOCK_READS_SETTING, PathGate
from skillsd.permissions.read_only import parse_read_command
from skillsd.permissions.restricted_reads import (
    RULE_ENTRY_LIMIT,
    find_credential_read,
    find_outside_read,
    find_restricted_descendant,
    find_rule_restrictions,
)
from skillsd.permissions.shell import programs
from skillsd.permissions.shell.expansion import expand_words, list_working_directories
from skillsd.permissions.shell.parser import Script, SimpleCommand
from skillsd.permissions.shell.substitutions import flatten_substitutions
from skillsd.permissions.shell.words import Word, remove_quotes
from skillsd.settings.permission_rules import PermissionRule
from skillsd.system.directories import find_git_root
from skillsd.system.programs import normalize_program_name
from skillsd.system.walk import DirectoryWalk
from skillsd.system.windows_paths import resolve_shell_path
lazy from skillsd.settings.sandbox_policy import (
    list_excluded_commands,
    should_deny_unsandboxed_commands,
)

_USER_ONLY_SUBCOMMANDS = frozenset(
    """trust accept enable disable render run script route eval lessons install remove update sync
    push registry acp lsp setup hook plugin import embeddings""".split()
)
_READ_ONLY_DECISION = Decision("allow", "the command is read-only")
_WORKING_DIRECTORY_READERS = ("ls", "du", "find", "git")
# Variables that cannot change which program runs or what it loads. Lower-case names are local
# to the script, unless the assignment prefixes a command.
_SAFE_VARIABLE_PATTERN = re.compile(
    r"(LANG|LC_[A-Z]+|TZ|NO_COLOR|FORCE_COLOR|CI|NODE_ENV|COLUMNS)="
)
_LOCAL_VARIABLE_PATTERN = re.compile(r"(?!\w*_proxy|npm_)([a-z_][a-z0-9_]*|[A-Z])(=|$)")


def decide_script(
    gate: PathGate,
    script: Script,
    display_text: str,
    confirmation_reason: str | None,
    access: FileAccess,
) -> Decision:
    """Return the decision on `script`, which reads the files in `access`.

    Rules are matched against `display_text`. With `confirmation_reason`, the verdict is ask even if
    an allow rule matches.
    """
    restrictions = list(_iter_restrictions(gate, script, display_text, access))
    if restrictions:
        return next(
            (restriction for restriction in restrictions if restriction.verdict == "deny"),
            restrictions[0],
        )
    if script.injection_site:
        confirmation_reason = f"an argument is used in {script.injection_site}"
    decision = (
        Decision("ask", confirmation_reason)
        if confirmation_reason
        else _decide_by_allow_rules(gate, script, display_text)
    )
    is_granted = decision.verdict == "allow" and decision is not _READ_ONLY_DECISION
    if is_granted and (reason := _find_excessive_read(gate, access)):
        decision = Decision("ask", reason)
    if is_granted and not _has_exact_grant(gate, display_text):
        decision = find_possible_restriction(gate, script) or decision
    if gate.enforces_safeguards and (
        reason := _find_credential_leak(gate, script, display_text, access)
    ):
        decision = Decision("ask", reason, requires_user=True)
    return gate.finalize_decision(decision, f"Bash({display_text})")


def _has_exact_grant(gate: PathGate, display_text: str) -> bool:
    """Return whether an allow rule names the whole script `display_text`."""
    grant = gate.find_grant(
        ["Bash"], lambda rule: rule.expand_variables(rule.specifier or "") == display_text
    )
    return grant is not None


def _find_credential_leak(
    gate: PathGate, script: Script, display_text: str, access: FileAccess
) -> str | None:
    """Return why `script` may print credentials; None if it cannot or an exact rule allows it."""
    if not (access.files or access.directories or access.git_paths or "git" in script.source):
        return None
    if _has_exact_grant(gate, display_text):
        return None
    for command in list_git_commands(script, gate.project.start):
        if option := command.find_unfilterable_option():
            return f"with `{option}`, restricted files cannot be removed from git's output"
    return None if _prints_only_count(script) else find_credential_read(gate, access)


def _prints_only_count(script: Script) -> bool:
    """Return whether `script` is a single search that is piped to `wc`."""
    names = [command.words[0].text for command in script.commands if command.words]
    is_pipeline = not (script.opaque_construct or re.search(r"[;&\n]|\|\|", script.source))
    return is_pipeline and names in (["grep", "wc"], ["rg", "wc"])


def find_mode_restriction(
    gate: PathGate, script: Script, display_text: str, access: FileAccess
) -> Decision | None:
    """Return the decision of plan mode, the sandbox setting or the block on outside reads."""
    settings = gate.settings
    is_sandboxed = settings.is_switch_on("sandbox.enabled") and not _is_exempt_from_sandbox(
        gate, script
    )
    if (gate.change_restriction or is_sandboxed) and not _is_read_only_script(
        gate, script, display_text
    ):
        if not is_sandboxed:
            return gate.change_restriction
        verdict: Literal["ask", "deny"] = (
            "deny" if should_deny_unsandboxed_commands(settings) else "ask"
        )
        reason = "requires a sandbox, and skillsd runs commands without one"
        return Decision(verdict, f"{settings.describe_switch('sandbox.enabled')} {reason}")
    if settings.is_switch_on(BLOCK_READS_SETTING):
        path = find_outside_read(gate, access)
        has_dynamic_word = any(
            word.is_dynamic for command in script.commands for word in command.words
        )
        if path or script.opaque_construct or has_dynamic_word:
            subject = f"`{path}`" if path else "the paths that the command may read"
            return Decision(
                "ask", f"{settings.describe_switch(BLOCK_READS_SETTING)} covers {subject}"
            )
    return None


def _is_read_only_script(gate: PathGate, script: Script, display_text: str) -> bool:
    """Return whether `script` is allowed without any allow rule."""
    return (
        _decide_by_allow_rules(gate.derive_gate(allow=()), script, display_text)
        is _READ_ONLY_DECISION
    )


def _is_exempt_from_sandbox(gate: PathGate, script: Script) -> bool:
    """Return whether the settings exclude every command of `script` from the sandbox."""
    rules = list_excluded_commands(gate.settings)
    texts = (_join_words(command.words) for command in script.commands)
    return not script.opaque_construct and all(
        any(_matches_command_text(rule, text) for rule in rules) for text in texts
    )


def matches_any_command(rule: PermissionRule, script: Script, display_text: str) -> bool:
    """Return whether a restricting Bash `rule` covers any command that `script` may run."""
    commands = script.all_commands
    texts = {
        display_text,
        *(" ".join([*command.assignments, _join_words(command.words)]) for command in commands),
    }
    for words in script.list_possible_commands():
        program_word = words[0]._replace(text=normalize_program_name(words[0].text))
        texts |= {
            _join_words(words),
            _join_words(words)[words[0].text.rfind("/") + 1 :],
            _join_words([program_word, *words[1:]]),
        }
    return any(_matches_command_text(rule, text) for text in texts)


def _matches_command_text(rule: PermissionRule, text: str) -> bool:
    return rule.matches_text(text, rule.specifier and remove_quotes(rule.specifier))


def _join_words(words: list[Word]) -> str:
    return " ".join(word.text for word in words)


def _iter_restrictions(
    gate: PathGate, script: Script, display_text: str, access: FileAccess
) -> Iterator[Decision]:
    """Yield each deny or ask decision on the commands, reads and writes of `script`."""
    commands = script.all_commands
    possible_commands = script.list_possible_commands()
    decisions = [
        gate.find_restriction(
            ["Bash"], lambda rule: matches_any_command(rule, script, display_text)
        )
    ]
    if any(_runs_user_only_subcommand(command.words) for command in commands):
        decisions.append(
            Decision("ask", "the command runs a skillsd subcommand with the user's authority")
        )
    if gate.restricts_paths:
        decisions += find_rule_restrictions(gate, access)
    tee_arguments = [
        word
        for words in possible_commands
        if programs.get_program_name(words[0]) == "tee"
        for word in words[1:]
    ]
    write_targets = [
        *script.output_redirections,
        *chain.from_iterable(script.iter_substitutions(script.output_redirections)),
        *(word for word in tee_arguments if not word.text.startswith("-")),
    ]
    if write_targets:
        for working_directory in list_working_directories(commands, gate.project.start)[0]:
            paths = (
                resolve_shell_path(working_directory, path)
                for path in expand_words(write_targets, working_directory)[0]
            )
            decisions += [gate.find_write_restriction(path, "Bash") for path in paths]
    return filter(None, decisions)


def _find_excessive_read(gate: PathGate, access: FileAccess) -> str | None:
    """Return why a read in `access` is beyond the scope of a Bash grant, or None."""
    for path, _ in access.files:
        if not gate.project.trusted and gate.is_untrusted_link(path):
            return f"`{path}` links outside this untrusted project"
    return find_restricted_descendant(gate, access) if gate.restricts_paths else None


def _runs_user_only_subcommand(words: list[Word]) -> bool:
    """Return whether `words` run a skillsd subcommand that is reserved for the user.

    A broad grant such as `Bash(skillsd *)` must not let a skill or model escalate its privileges.
    """
    return any(
        programs.get_program_name(program) == "skillsd"
        and (command.is_dynamic or command.text in _USER_ONLY_SUBCOMMANDS)
        for program, command in pairwise(word for word in words if word.text != "--")
    )


def _decide_by_allow_rules(gate: PathGate, script: Script, display_text: str) -> Decision:
    """Return allow if every command of `script` is granted or read-only, and otherwise ask."""

    def matches_whole_script(rule: PermissionRule) -> bool:
        return rule.specifier is None or rule.expand_variables(rule.specifier) == display_text

    if script_grant := gate.find_grant(["Bash"], matches_whole_script):
        return script_grant
    if script.opaque_construct:
        flat_script = flatten_substitutions(script)
        if flat_script is None or may_access_unknown_file(flat_script, gate.project.start):
            reason = f"the command contains {script.opaque_construct}, which requires an exact rule"
            return Decision("ask", reason)
        script = flat_script
    working_directories, are_directories_known = list_working_directories(
        script.commands, gate.project.start
    )
    if script.input_redirections:
        for working_directory in working_directories:
            paths, are_paths_known = expand_words(script.input_redirections, working_directory)
            if not (
                are_paths_known
                and are_directories_known
                and all(_is_input_allowed(gate, working_directory, path) for path in paths)
            ):
                return Decision("ask", "the command redirects stdin from outside the project")
    directories: Sequence[str | None] = working_directories if are_directories_known else [None]
    decision = _READ_ONLY_DECISION
    for command in script.commands:
        if grant := _find_command_grant(gate, command):
            decision = grant
            continue
        for directory in directories:
            if violation := _find_read_only_violation(gate, script, command, directory):
                return Decision("ask", violation)
    return decision


def _is_input_allowed(gate: PathGate, working_directory: str, path: str) -> bool:
    is_socket = path.startswith(("/dev/tcp/", "/dev/udp/"))
    return (
        not is_socket and gate.read(resolve_shell_path(working_directory, path)).verdict == "allow"
    )


def _list_unsafe_assignments(command: SimpleCommand) -> list[str]:
    """Return the assignments of `command` that may change which code runs."""
    return [
        assignment
        for assignment in command.assignments
        if not (
            _SAFE_VARIABLE_PATTERN.match(assignment)
            or (not command.words and _LOCAL_VARIABLE_PATTERN.match(assignment))
        )
    ]


def _find_command_grant(gate: PathGate, command: SimpleCommand) -> Decision | None:
    """Return the decision of the first allow rule that matches `command`, or None."""
    unwrapped_words = programs.strip_wrappers(command.words)
    texts = {" ".join([*command.assignments, _join_words(command.words)]).strip()}
    if not _list_unsafe_assignments(command):
        texts |= {_join_words(command.words), _join_words(unwrapped_words)}
    requires_exact_rule = bool(unwrapped_words) and programs.requires_exact_rule(unwrapped_words)

    def matches_command(rule: PermissionRule) -> bool:
        if requires_exact_rule and "*" in (rule.specifier or ""):
            return False
        return any(_matches_command_text(rule, text) for text in texts)

    return gate.find_grant(["Bash"], matches_command)


def _find_read_only_violation(
    gate: PathGate, script: Script, command: SimpleCommand, working_directory: str | None
) -> str | None:
    """Return why `command` is not read-only, or None if it is.

    `working_directory` is None after a `cd` to an unknown directory.
    """
    if unsafe_assignments := _list_unsafe_assignments(command):
        return f"no rule allows setting `{unsafe_assignments[0].partition('=')[0]}`"
    if not command.words:
        return None
    words, start_directory = programs.strip_wrappers(command.words), gate.project.start
    name, read_command = (
        words[0].text,
        parse_read_command(words, working_directory or start_directory),
    )
    # xargs adds arguments that static analysis cannot determine.
    uses_xargs = any(
        word.text == "xargs" for word in command.words[: len(command.words) - len(words)]
    )
    if (
        read_command is None
        or uses_xargs
        or not read_command.is_read_only
        or script.expands_variables
    ):
        return f"no rule allows this use of `{gate.format_path(name)}`"
    if name == "git" and not gate.project.trusted:
        return "git can run an untrusted project's programs; `skillsd trust` allows it"
    paths = (
        [*read_command.paths, "."]
        if name in _WORKING_DIRECTORY_READERS and working_directory != start_directory
        else read_command.paths
    )
    if working_directory is None:
        return f"`{name}` follows a `cd` to an unknown directory" if paths else None
    if (
        name == "git"
        and working_directory != start_directory
        and find_git_root(working_directory) != find_git_root(start_directory)
    ):
        return f"git would run in another repository, at `{gate.format_path(working_directory)}`"
    for path in paths:
        absolute_path = resolve_shell_path(working_directory, path)
        if absolute_path != os.devnull and not gate.is_readable_path(absolute_path):
            display_path = path if working_directory == start_directory else absolute_path
            return f"`{gate.format_path(display_path)}` is outside the project"
        if (
            read_command.is_recursive
            and os.path.isdir(absolute_path)
            and _may_read_restricted_file(gate, name, absolute_path)
        ):
            return f"`{gate.format_path(path)}` may contain restricted files"
    return None


def _may_read_restricted_file(gate: PathGate, program: str, directory: str) -> bool:
    """Return whether `program` may read a restricted file or follow a link out of `directory`."""
    has_path_rules = gate.restricts_paths
    if not has_path_rules and program != "diff":
        return False
    walk = DirectoryWalk(directory, RULE_ENTRY_LIMIT, prune=None)
    entries = list(walk.iter_entries())
    return walk.truncated or any(
        (program == "diff" and entry.is_symlink() and not gate.is_readable_path(entry.path))
        or gate.find_pattern_restriction(entry.path)
        for entry in entries
    )
