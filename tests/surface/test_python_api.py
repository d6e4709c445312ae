"""Tests that the exported names, their fields and their documented members match a snapshot."""

import dataclasses
import inspect
from typing import Literal, get_args, get_origin, get_type_hints

import skillsd
from scripts.docs.public_api import (
    DOCUMENTED_CONSTRUCTORS,
    DOCUMENTED_MEMBERS,
    OPAQUE_FIELDS,
    PUBLIC_PARAMETER_COUNTS,
)
from tests.surface.snapshot import assert_snapshot

EXPORTS = {name: getattr(skillsd, name) for name in skillsd.__all__}


def describe_signature(path, function):
    yield f"{path}: {'async function' if inspect.iscoroutinefunction(function) else 'function'}"
    parameters = list(inspect.signature(function).parameters.values())
    for index, parameter in enumerate(parameters[: PUBLIC_PARAMETER_COUNTS.get(path)]):
        match parameter.kind:
            case parameter.VAR_POSITIONAL:
                text = "*"
            case parameter.VAR_KEYWORD:
                text = "**"
            case parameter.KEYWORD_ONLY:
                text = f"{parameter.name} keyword-only"
            case parameter.POSITIONAL_ONLY:
                text = f"at {index} positional-only"
            case _:
                text = f"{parameter.name} at {index}"
        if callable(parameter.default) and parameter.default is not parameter.empty:
            text += " optional"
        elif parameter.default is not parameter.empty:
            text += f" default={parameter.default!r}"
        yield f"{path}: parameter {text}"


def describe_type(path, annotation):
    """Yield the fields and literal values that are reachable from `annotation`.

    A nested type is also identified by `path`, so exporting its class only adds facts.
    """
    annotation = getattr(annotation, "__value__", annotation)
    if get_origin(annotation) is Literal:
        yield from (f"{path}: value {value!r}" for value in get_args(annotation))
    for index, name in enumerate(getattr(annotation, "_fields", ())):
        field_path, field_type = f"{path}.{name}", get_type_hints(annotation)[name]
        yield f"{field_path}: field at {index}"
        if name in annotation._field_defaults:
            yield f"{field_path}: default={annotation._field_defaults[name]!r}"
        if field_path not in OPAQUE_FIELDS:
            yield from describe_nested_type(field_path, field_type)
    if dataclasses.is_dataclass(annotation):
        for field in dataclasses.fields(annotation):
            if not field.name.startswith("_"):
                yield f"{path}.{field.name}: field"
                yield from describe_nested_type(f"{path}.{field.name}", field.type)
    for argument in get_args(annotation):
        yield from describe_nested_type(path, argument)


def describe_nested_type(path, annotation):
    if isinstance(annotation, type) and annotation in EXPORTS.values():
        yield f"{path}: type {annotation.__name__}"
    yield from describe_type(path, annotation)


def describe_member(path, owner, name):
    if not hasattr(owner, name):
        yield f"{path}.{name}: missing"
    elif callable(member := getattr(owner, name)):
        yield from describe_signature(f"{path}.{name}()", member)
    else:
        yield f"{path}.{name}: attribute"


def test_python_api_matches_snapshot(environment):
    environment.write_skill("typescript", frontmatter="paths: '*.ts'")
    host = environment.create_host()
    conversation = host.conversation()
    [activation] = host.active_skills("app.ts")
    instances = {
        "Host": host,
        "Conversation": conversation,
        "Conversation.gate()": conversation.gate(),
        "Host.active_skills()[].skill": activation.skill,
        "Host.lessons()": host.lessons(),
        "InstallError": skillsd.InstallError("usage", "message"),
        "Router": skillsd.Router([str.upper]),
        "SkillTools": skillsd.SkillTools(conversation),
        "SkillsdError": skillsd.SkillsdError("usage", "message"),
    }
    facts = [f"{name}: exported" for name in EXPORTS]
    for name, value in EXPORTS.items():
        facts += describe_type(name, value)
    for name in DOCUMENTED_CONSTRUCTORS:
        facts += describe_signature(f"{name}()", EXPORTS[name])
    for path, names in DOCUMENTED_MEMBERS.items():
        for name in names.split():
            facts += describe_member(path, (EXPORTS | instances)[path], name)
    facts += describe_type("Host.active_skills()[]", type(activation))
    assert_snapshot("python", facts)


def iter_package_classes(annotation):
    """Yield the classes of this package that `annotation` refers to."""
    annotation = getattr(annotation, "__value__", annotation)
    if isinstance(annotation, type) and annotation.__module__.startswith("skillsd."):
        yield annotation
    for argument in annotation if isinstance(annotation, list) else get_args(annotation):
        yield from iter_package_classes(argument)


def test_classes_in_public_signatures_are_exported():
    classes = [value for value in EXPORTS.values() if isinstance(value, type)]
    owners = [owner for owner in classes if owner.__module__.startswith("skillsd.api.")]
    signatures = {
        f"{owner.__name__}.{name}()": member
        for owner in owners
        for name, member in vars(owner).items()
        if not name.startswith("_")
    }
    aliases = {"Conversation.gate()": skillsd.Gate, "Host.lessons()": skillsd.Lessons}
    for path, names in DOCUMENTED_MEMBERS.items():
        owner = (EXPORTS | aliases).get(path)
        signatures |= {f"{path}.{name}()": getattr(owner, name, None) for name in names.split()}
    referenced_classes = set()
    for path, function in signatures.items():
        if inspect.isfunction(function):
            hints = inspect.get_annotations(function)
            annotations = [
                hints.pop("return"),
                *[*hints.values()][: PUBLIC_PARAMETER_COUNTS.get(path)],
            ]
            referenced_classes.update(iter_package_classes(annotations))
    assert {skillsd.Snapshot, skillsd.Decision, skillsd.InstallReport} <= referenced_classes
    # `Gate.command` and `Gate.filter_output` take a string or, internally, a parsed script.
    internal_classes = set(iter_package_classes(get_type_hints(skillsd.Gate.command)["command"]))
    assert referenced_classes - internal_classes - set(classes) == set()


def test_router_documented_keywords_are_accepted(environment):
    """Verify the keywords that `Host.router` accepts through `**options`."""
    keywords = dict.fromkeys(("model", "approver", "on_event", "judge"))
    router = environment.create_host().router([str.upper], generate=True, top_k=2, **keywords)
    assert isinstance(router, skillsd.Router)
