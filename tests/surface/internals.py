"""The surface snapshot collectors that read internal modules or source text."""

import ast
import re
from pathlib import Path

import skillsd
from skillsd.cli.dispatch import dispatch_command
from skillsd.errors import ErrorCode
from skillsd.lint.engine import RULES_BY_NAME


def get_root_command():
    return dispatch_command


def get_rule_severities():
    return {name: rule.severity for name, rule in RULES_BY_NAME.items()}


def collect_error_codes():
    return {code.value for code in ErrorCode}


def collect_environment_variables():
    """Return the string literals that are the name of a `SKILLSD_*` variable."""
    return {
        node.value
        for node in _iter_source_nodes("SKILLSD_")
        if isinstance(node, ast.Constant) and re.fullmatch(r"_?SKILLSD_\w+", str(node.value))
    }


def _iter_source_nodes(required_text):
    """Yield the syntax nodes of each source file that contains `required_text`."""
    for path in Path(skillsd.__file__).parent.rglob("*.py"):
        if required_text in (source := path.read_text()):
            yield from ast.walk(ast.parse(source))
