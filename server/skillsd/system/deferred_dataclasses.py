"""Compiles the generated methods of a library's dataclasses on first use.

pydantic-ai defines hundreds of dataclasses, and a run calls few of their methods. Compiling all of
them is a quarter of its import time.
"""

import dataclasses
import sys
from collections.abc import Callable, Container
from copy import copy
from typing import Any

#: The version whose private `dataclasses._FuncBuilder` this module matches.
_SUPPORTED_PYTHON_VERSION = (3, 15)

type _Compiler = Callable[[Any, type], None]


class _DeferredMethod:
    """A descriptor that compiles the method `name` of `owner`, and replaces itself with it."""

    def __init__(self, owner: type, name: str, builder: Any, compile_methods: _Compiler) -> None:
        self._owner, self._name = owner, name
        self._builder, self._compile_methods = builder, compile_methods

    def __set_name__(self, owner: type, _name: str) -> None:
        self._owner = owner  # `slots=True` copies the attributes to a new class

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        builder, name = copy(self._builder), self._name
        builder.src, builder.names = [builder.src[builder.names.index(name)]], [name]
        builder.locals = builder.locals | {"__class__": self._owner}
        builder.unconditional_adds = {name: True}
        self._compile_methods(builder, self._owner)
        return vars(self._owner)[name].__get__(instance, owner)


def defer_dataclass_methods(packages: Container[str]) -> None:
    """Defer the methods of each dataclass that one of `packages` defines from now on."""
    if sys.version_info[:2] != _SUPPORTED_PYTHON_VERSION:
        return
    builder_class = vars(dataclasses)["_FuncBuilder"]
    compile_methods = builder_class.add_fns_to_class

    def add_methods(builder: Any, owner: type) -> None:
        if owner.__module__.partition(".")[0] not in packages:
            compile_methods(builder, owner)
            return
        for name in builder.names:
            if name in builder.unconditional_adds or name not in vars(owner):
                setattr(owner, name, _DeferredMethod(owner, name, builder, compile_methods))

    builder_class.add_fns_to_class = add_methods
