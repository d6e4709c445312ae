"""Tests that the exported classes and methods have docstrings and return annotations."""

import inspect
from functools import cached_property

import skillsd


def list_public_classes():
    exports = [getattr(skillsd, name) for name in skillsd.__all__]
    return [export for export in exports if isinstance(export, type)]


def get_public_functions():
    """Return the public methods and property getters of exported classes, by qualified name."""
    functions = {}
    for public_class in list_public_classes():
        for name, member in vars(public_class).items():
            if isinstance(member, property):
                function = member.fget
            elif isinstance(member, cached_property):
                function = member.func
            else:
                function = inspect.unwrap(member)
            if inspect.isfunction(function) and not name.startswith("_"):
                functions[f"{public_class.__name__}.{name}"] = function
    assert "Host.trust" in functions
    return functions


def test_public_api_classes_have_docstrings():
    classes = list_public_classes()
    assert skillsd.Host in classes
    # A named tuple or dataclass with no docstring gets its signature as `__doc__`.
    undocumented_names = [
        public_class.__name__
        for public_class in classes
        if not public_class.__doc__ or public_class.__doc__.startswith(f"{public_class.__name__}(")
    ]
    assert undocumented_names == []


def test_public_api_methods_have_docstrings():
    functions = get_public_functions()
    assert [name for name, function in functions.items() if not function.__doc__] == []


def test_public_api_methods_have_return_annotations():
    functions = get_public_functions()
    unannotated_names = [
        name
        for name, function in functions.items()
        if "return" not in inspect.get_annotations(function)
    ]
    assert unannotated_names == []
