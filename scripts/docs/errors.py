"""Renders the error code reference from `ErrorCode`."""

import ast
import inspect
from itertools import pairwise

from scripts.docs.markdown import format_page, format_table
from skillsd.errors import ErrorCode


def read_error_descriptions() -> dict[str, str]:
    """Return the docstring of each `ErrorCode` member. They are not available at run time."""
    [class_definition] = ast.parse(inspect.getsource(ErrorCode)).body
    descriptions = {}
    for statements in pairwise(ast.iter_child_nodes(class_definition)):
        match statements:
            case ast.Assign(value=ast.Constant(str(code))), ast.Expr(ast.Constant(str(text))):
                descriptions[code] = " ".join(text.split())
    return descriptions


def render_errors_page() -> str:
    descriptions = read_error_descriptions()
    blocks = [
        "Each error has a stable code: `code` in JSON output, and `SkillsdError.code` in Python. "
        "Match the code in programs, because the message can change. A registry that runs a later "
        "version can return codes that are not listed here.",
        format_table(
            ("Code", "Meaning"), ((f"`{code}`", descriptions[code]) for code in sorted(ErrorCode))
        ),
    ]
    return format_page("Error codes", blocks)
