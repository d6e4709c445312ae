"""Runs the project's Python 3.15 source on Python 3.14, conda-forge's newest build for Windows.

It emulates `lazy import` and `frozendict` in the packages in PACKAGES.
"""

import ast
import builtins
import re
import sys
import types
from importlib.machinery import SourceFileLoader

PACKAGES = ("skillsd", "tests")
LAZY_IMPORT_PATTERN = re.compile(r"^lazy ((?:from \S+ )?import (?:\([^)]*\)|.*))", re.MULTILINE)


class LazyBuiltins(dict):
    """A module's builtins, which import a lazy name when a global lookup falls through to them."""

    def __init__(self, module):
        super().__init__(
            vars(builtins),
            frozendict=lambda *args, **kwargs: types.MappingProxyType(dict(*args, **kwargs)),
            __record_lazy_imports__=self.record_imports,
        )
        self.namespace, self.statements = vars(module), {}

    def record_imports(self, imports):
        for name, statement in imports:
            self.statements.setdefault(name, []).append(statement)

    def __missing__(self, name):
        for statement in self.statements[name]:
            exec(statement, self.namespace)
        return self.namespace[name]

    def get_attribute(self, name):
        if name not in self.statements:
            raise AttributeError(name)
        return self[name]


def translate_lazy_import(match):
    """Return a call that records the import in `match`, with the same number of lines."""
    node, prefix = ast.parse(match[1]).body[0], ""
    if isinstance(node, ast.ImportFrom):
        prefix = f"from {'.' * node.level}{node.module or ''} "
    imports = [
        (alias.asname or alias.name.partition(".")[0], f"{prefix}import {ast.unparse(alias)}")
        for alias in node.names
    ]
    return f"__record_lazy_imports__({imports!r})" + "\n" * match[0].count("\n")


def is_translated(loader):
    return loader.name.partition(".")[0] in PACKAGES


def source_to_code(loader, data, *args, **kwargs):
    if is_translated(loader):
        data = LAZY_IMPORT_PATTERN.sub(translate_lazy_import, data.decode())
    return original_source_to_code(loader, data, *args, **kwargs)


def get_code(loader, name):
    code = original_get_code(loader, name)
    # `python -m` runs the code in the namespace of `__main__`, without `exec_module`.
    if name.endswith(".__main__") and is_translated(loader):
        install_lazy_builtins(__import__("__main__"))
    return code


def exec_module(loader, module):
    if is_translated(loader):
        install_lazy_builtins(module)
    original_exec_module(loader, module)


def install_lazy_builtins(module):
    lazy_builtins = LazyBuiltins(module)
    vars(module).update(__builtins__=lazy_builtins)
    vars(module).setdefault("__getattr__", lazy_builtins.get_attribute)


# `platform` would query WMI, which aborts the process under Wine.
sys.modules["_wmi"] = None
original_source_to_code = SourceFileLoader.source_to_code
original_get_code = SourceFileLoader.get_code
original_exec_module = SourceFileLoader.exec_module
SourceFileLoader.source_to_code = source_to_code
SourceFileLoader.get_code = get_code
SourceFileLoader.exec_module = exec_module
