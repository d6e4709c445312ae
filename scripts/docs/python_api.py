"""Renders the Python API reference from the source of each exported name."""

import ast
import dataclasses
import inspect
import re
import textwrap
from collections.abc import Iterator
from itertools import takewhile
from typing import Any, get_args, get_type_hints

import skillsd
from scripts.docs.markdown import format_page, format_table
from scripts.docs.public_api import (
    DOCUMENTED_CONSTRUCTORS,
    DOCUMENTED_MEMBERS,
    OPAQUE_FIELDS,
    PUBLIC_PARAMETER_COUNTS,
)
from skillsd.api.evaluation import EvaluationOptions

#: The paths under which `public_api` lists the classes that only a method creates.
_PATH_BY_CLASS_NAME = {"Gate": "Conversation.gate()", "Lessons": "Host.lessons()"}
#: These classes are exported for annotations. Their fields are internal.
_OPAQUE_CLASS_NAMES = ("EvaluationPlan", "EvaluationResult", "Snapshot")
_MAX_SIGNATURE_LENGTH = 92


def _parse_source(value: Any) -> tuple[Any, list[str]]:
    """Return the syntax tree and the source lines of the function or class `value`."""
    source = textwrap.dedent(inspect.getsource(value))
    return ast.parse(source).body[0], source.splitlines()


def _format_parameter(argument: ast.arg, default: ast.expr | None = None) -> str:
    return ast.unparse(argument) + (f" = {ast.unparse(default)}" if default else "")


def _list_parameters(arguments: ast.arguments, public_count: int | None) -> list[str]:
    """Return the source text of the first `public_count` parameters after `self`."""
    positional_arguments = arguments.args[1:]
    defaults = [None] * (len(positional_arguments) - len(arguments.defaults)) + arguments.defaults
    parameters = list(map(_format_parameter, positional_arguments, defaults, strict=True))
    positional_count = len(parameters)
    if arguments.vararg:
        parameters.append(f"*{_format_parameter(arguments.vararg)}")
    parameters += map(_format_parameter, arguments.kwonlyargs, arguments.kw_defaults, strict=True)
    if arguments.kwarg:
        parameters.append(f"**{_format_parameter(arguments.kwarg)}")
    parameters = parameters[:public_count]
    if parameters[positional_count:] and not parameters[positional_count].startswith("*"):
        parameters.insert(positional_count, "*")
    return parameters


def _format_signature(function: Any, path: str, name: str) -> str:
    """Return the signature of the method `function` as written, without its internal parameters."""
    node, _ = _parse_source(function)
    parameters = _list_parameters(node.args, PUBLIC_PARAMETER_COUNTS.get(path))
    prefix = "async " if isinstance(node, ast.AsyncFunctionDef) else ""
    suffix = f" -> {ast.unparse(node.returns)}" if node.name != "__init__" else ""
    signature = f"{prefix}{name}({', '.join(parameters)}){suffix}"
    if len(signature) > _MAX_SIGNATURE_LENGTH:
        lines = "".join(f"    {parameter},\n" for parameter in parameters)
        signature = f"{prefix}{name}(\n{lines}){suffix}"
    return f"```python\n{signature}\n```"


def _get_comment(lines: list[str], line_number: int) -> str:
    """Return the `#:` comment above the 1-based `line_number`."""
    preceding_lines = (line.strip() for line in reversed(lines[: line_number - 1]))
    comment_lines = list(takewhile(lambda line: line.startswith("#:"), preceding_lines))
    return " ".join(line.removeprefix("#:") for line in reversed(comment_lines))


def _iter_attribute_rows(cls: type, member_names: list[str]) -> Iterator[tuple[str, str, str]]:
    """Yield the name, type and comment of each public field, property and attribute of `cls`."""
    class_node, lines = _parse_source(cls)
    for node in class_node.body:
        match node:
            case ast.AnnAssign(target=ast.Name(name)) if not (
                name.startswith("_")
                or cls.__name__ in _OPAQUE_CLASS_NAMES
                or f"{cls.__name__}.{name}" in OPAQUE_FIELDS
            ):
                default = f" = {ast.unparse(node.value)}" if node.value else ""
                type_text = ast.unparse(node.annotation) + ("" if "field(" in default else default)
                yield f"`{name}`", f"`{type_text}`", _get_comment(lines, node.lineno)
            case ast.FunctionDef(name) if name in member_names and not callable(getattr(cls, name)):
                yield f"`{name}`", f"`{ast.unparse(node.returns)}`", ast.get_docstring(node) or ""
            case ast.FunctionDef("__init__"):
                for statement in node.body:
                    match statement:
                        case ast.AnnAssign(ast.Attribute(attr=name)) if name in member_names:
                            annotation = ast.unparse(statement.annotation)
                            comment = _get_comment(lines, statement.lineno)
                            yield f"`{name}`", f"`{annotation}`", comment


def _describe_class(name: str, cls: type) -> Iterator[str]:
    path = _PATH_BY_CLASS_NAME.get(name, name)
    member_names = DOCUMENTED_MEMBERS.get(path, "").split()
    member_names += [member for member in ("to_json", "diff") if member not in member_names]
    yield f"## {name}"
    if name in DOCUMENTED_CONSTRUCTORS:
        yield _format_signature(cls.__init__, f"{name}()", name)
    yield ast.get_docstring(_parse_source(cls)[0]) or ""
    yield format_table(("Field", "Type", "Notes"), _iter_attribute_rows(cls, member_names))
    for member_name in sorted(member_names):
        if inspect.isfunction(method := getattr(cls, member_name, None)):
            yield f"### {name}.{member_name}"
            yield _format_signature(method, f"{path}.{member_name}()", member_name)
            yield inspect.getdoc(method) or ""


def _iter_field_types(annotation: Any) -> Iterator[type]:
    """Yield each named tuple that is reachable from `annotation` through public fields."""
    field_types = []
    if hasattr(annotation, "_fields"):
        yield annotation
        field_types = [
            field_type
            for name, field_type in get_type_hints(annotation).items()
            if f"{annotation.__name__}.{name}" not in OPAQUE_FIELDS
        ]
    elif dataclasses.is_dataclass(annotation):
        field_types = [item.type for item in dataclasses.fields(annotation) if item.name[0] != "_"]
    for item in (*field_types, *get_args(annotation)):
        yield from _iter_field_types(item)


def _describe_field_types(classes: dict[str, type]) -> Iterator[str]:
    """Yield a section for each type that is not in `classes`, but that their fields contain."""
    field_types = {
        field_type.__name__: field_type
        for cls in classes.values()
        for field_type in _iter_field_types(cls)
        if field_type not in classes.values()
    }
    for name, cls in sorted(field_types.items()):
        yield f"### {name}"
        yield ast.get_docstring(_parse_source(cls)[0]) or ""
        yield format_table(("Field", "Type", "Notes"), _iter_attribute_rows(cls, []))


def _format_alias(value: Any) -> str:
    if hasattr(value, "__value__"):
        return re.sub(r"(?:\w+\.)+", "", str(value.__value__))
    arguments = get_args(value)
    return " | ".join(getattr(argument, "__name__", repr(argument)) for argument in arguments)


def render_python_api_page() -> str:
    exports = {name: getattr(skillsd, name) for name in sorted(skillsd.__all__)}
    del exports["ErrorCode"]
    classes = {name: value for name, value in exports.items() if inspect.isclass(value)}
    classes = {"Host": classes["Host"]} | classes
    alias_rows = (
        (f"`{name}`", f"`{_format_alias(value)}`")
        for name, value in exports.items()
        if name not in classes
    )
    blocks = [
        "Import these names from `skillsd`. A member that is not listed here is internal. "
        "[Using skillsd from Python](python.md) is the introduction, and `ErrorCode` enumerates "
        "the [error codes](errors.md). In the signatures, `StrPath` is a string or a path, and "
        "`FilePaths` is an iterable of those.",
        ", ".join(f"[{name}](#{name.lower()})" for name in classes),
        *(block for item in classes.items() for block in _describe_class(*item)),
        "## Types of fields",
        "These named tuples occur in the fields above. They are not exported.",
        *_describe_field_types(classes),
        "## Type aliases",
        format_table(("Name", "Definition"), alias_rows),
        "## Evaluation options",
        "The keyword arguments of `Host.evaluate` and `Host.plan_evaluation`.",
        format_table(("Keyword", "Type", "Notes"), _iter_attribute_rows(EvaluationOptions, [])),
    ]
    return format_page("Python API", blocks)
