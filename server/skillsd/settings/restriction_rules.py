"""Interprets deny and ask rules, including malformed ones, in their broadest plausible meaning."""

import re
from collections.abc import Iterable, Iterator, Mapping

from skillsd.settings.permission_rules import PermissionRule, parse_rule
from skillsd.spelling import suggest_correction

_TOOLS = ("Bash", "Read", "Edit", "Write", "Glob", "Grep", "Skill", "Agent")
_FOREIGN_TOOLS = dict.fromkeys(("shell", "terminal", "run_shell_command"), "Bash")
# Lower case, and not the name of a tool in that case.
_PROGRAM_NAME_PATTERN = (
    r"(?!(?:bash|read|edit|write|glob|grep|skill|agent|ls|lsp)$|web|task|todo|notebook|multi|power)"
    r"[a-z][a-z0-9-]*"
)
_EXCEPTION_LIMIT = 100
PATH_TOOLS = ("read", "edit", "write", "multiedit", "notebookedit", "glob", "grep")
_PRIMARY_PARAMETER_PATTERN = r"(?:command|file_path|path|notebook_path)\s*:\s*(?!\*\Z)(?=\S)"
_RULE_SEPARATOR_PATTERN = r"(?<=\))[\s,]*+(?=[A-Z]\w*+\()"
_COMMA_OUTSIDE_BRACES_PATTERN = r",(?![^{}]{0,200}+\})"
_PARAMETER_PATTERN = r"(?s)([\w-]++)\s*+:\s*+(.*)"


def interpret_restriction(rule: PermissionRule) -> tuple[list[PermissionRule], str | None]:
    """Return the rules to apply for `rule`, and a warning if it appears to be malformed."""
    # Every command reads the rules, and most rules cannot contain any of the mistakes below.
    is_known_tool = rule.tool in map(str.lower, _TOOLS) and rule.written.count("(") < 2
    suspect_characters = ",:" if rule.tool == "bash" else ",:'\"$ \\"
    if is_known_tool and not any(
        character in rule.written.replace(":*", "") for character in suspect_characters
    ):
        return [rule], None
    corrected_texts = list(dict.fromkeys(_iter_corrections(rule.written)))
    if corrected_texts == [rule.written]:
        return [rule], None
    parsed = (parse_rule(text, rule.source, rule.anchor) for text in corrected_texts)
    rules = [
        rule,
        *(correction._replace(variables=rule.variables) for correction in parsed if correction),
    ]
    correction_list = ", ".join(f"`{text}`" for text in corrected_texts)
    return (
        rules,
        f"`{rule.written}` is not in the rule syntax, and is applied as {correction_list}.",
    )


def parse_restrictions(
    texts: Iterable[str], source: str, anchor: str, variables: Mapping[str, str] | None = None
) -> list[PermissionRule]:
    """Return the rules for a frontmatter list. A malformed rule matches all calls of its tool."""
    rules: list[PermissionRule] = []
    for text in texts:
        tool = text.partition("(")[0]
        if rule := parse_rule(text, source, anchor, variables) or parse_rule(tool, source, anchor):
            for interpreted in interpret_restriction(rule)[0]:
                add_restriction(rules, interpreted)
    return rules


def _iter_corrections(rule_text: str) -> Iterator[str]:
    """Yield the well-formed rules that `rule_text` may have been intended as."""
    for text in re.split(_RULE_SEPARATOR_PATTERN, rule_text):
        rule = parse_rule(text, "")
        if rule is None:
            continue
        name = re.split(r"[\s(]", rule.written)[0]
        tool = name
        if "*" not in name and name.lower() not in map(str.lower, _TOOLS):
            tool = suggest_correction(name, _TOOLS) or _FOREIGN_TOOLS.get(name.lower(), name)
        if tool == name and rule.specifier is None and re.fullmatch(_PROGRAM_NAME_PATTERN, name):
            yield f"Bash({name} *)"
            continue
        specifiers = _split_specifier(tool.lower(), rule.specifier)
        if tool == name and specifiers == [rule.specifier]:
            yield rule.written
        else:
            yield from (f"{tool}({specifier})" if specifier else tool for specifier in specifiers)


def _split_specifier(tool: str, specifier: str | None) -> list[str | None]:
    """Split a `specifier` that lists several patterns for `tool`, and normalize each."""
    if specifier is None:
        return [None]
    if tool.startswith("mcp__"):
        return [specifier if re.fullmatch(_PARAMETER_PATTERN, specifier) else None]
    if primary_match := re.match(_PRIMARY_PARAMETER_PATTERN, specifier):
        specifier = specifier[primary_match.end() :]
    if tool == "bash":
        return [*filter(None, re.split(r"(?<=\*),\s*+", specifier))]
    if tool not in (*PATH_TOOLS, "skill", "agent", "task"):
        return [specifier]
    items = (
        item.strip().strip("\"'") for item in re.split(_COMMA_OUTSIDE_BRACES_PATTERN, specifier)
    )
    if tool not in PATH_TOOLS:
        return [item for item in items if item]
    return [
        _normalize_path(path) for item in items for path in re.split(r"(?<=\*) +", item) if path
    ]


def _normalize_path(pattern: str) -> str:
    if "/" not in pattern and re.search(r"\w\\+\w|^\.\\|\\\*\*", pattern):
        pattern = re.sub(r"\\+", "/", pattern)
    pattern = re.sub(r"^\$\{?CLAUDE_PROJECT_DIR\}?/", "./", pattern)
    return re.sub(r"^\$\{?HOME\}?/", "~/", pattern)


def add_restriction(rules: list[PermissionRule], rule: PermissionRule) -> None:
    """Append `rule`, or record a `!pattern` as an exception to earlier rules of its file."""
    specifier = rule.specifier or ""
    if rule.tool not in PATH_TOOLS or not specifier.startswith("!"):
        rules.append(rule)
        return
    # Beyond the limit an exception is ignored, which only restricts more.
    if rules and len(rules[-1].exceptions) >= _EXCEPTION_LIMIT:
        return
    for index, earlier_rule in enumerate(rules):
        is_relative = earlier_rule.specifier and not earlier_rule.specifier.startswith(("/", "~"))
        is_same_list = (earlier_rule.source, earlier_rule.tool) == (rule.source, rule.tool)
        if is_relative and is_same_list and len(earlier_rule.exceptions) < _EXCEPTION_LIMIT:
            rules[index] = earlier_rule._replace(
                exceptions=(*earlier_rule.exceptions, specifier[1:])
            )


def matches_parameter(rule: PermissionRule, arguments: Mapping[str, object]) -> bool:
    """Return whether `rule` has the form `Tool(parameter:value)` and `arguments` match it."""
    parameter = re.fullmatch(_PARAMETER_PATTERN, rule.specifier or "")
    is_mcp = rule.tool.startswith("mcp__")
    if parameter is None or (parameter[1] == "command" and not is_mcp):
        return False
    name, pattern = parameter[1].lower(), parameter[2].lower()
    for key, value in arguments.items():
        if key.lower() != name or value is None:
            continue
        for item in value if isinstance(value, list) else [value]:
            text = str(item).lower().removesuffix(".0" if isinstance(item, float) else "")
            if isinstance(item, dict | list) or rule.matches_text(text, pattern):
                return True
    return False
