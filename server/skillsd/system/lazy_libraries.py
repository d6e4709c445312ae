"""Makes the imports inside slow libraries lazy. Only the `skillsd` command enables it.

The interpreter's global lazy mode cannot do this: its filter, which would exclude the other
packages, would also make their explicit `lazy import` statements eager.
"""

import sys
from importlib import machinery
lazy from collections.abc import Sequence
lazy from types import ModuleType

lazy from skillsd.system.deferred_dataclasses import defer_dataclass_methods

#: A package qualifies if nothing that skillsd uses depends on the side effect of an unused import.
LAZY_PACKAGES = frozenset(
    {
        "anthropic",
        "click",
        "genai_prices",
        "griffe",
        "html",
        "msgspec",
        "openai",
        "pydantic_ai",
        "pydantic_graph",
        "tree_sitter_bash",
    }
)


class _AllModules:
    def __contains__(self, _name: object) -> bool:
        return True


class _LazyImportLoader(machinery.SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__lazy_modules__"] = _AllModules()
        super().exec_module(module)


class _LazyImportFinder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> machinery.ModuleSpec | None:
        if name.partition(".")[0] not in LAZY_PACKAGES:
            return None
        if name == "pydantic_ai":
            defer_dataclass_methods(LAZY_PACKAGES)
        spec = machinery.PathFinder.find_spec(name, path, target)
        if spec and type(spec.loader) is machinery.SourceFileLoader:
            spec.loader = _LazyImportLoader(name, spec.loader.path)
        return spec


def enable_lazy_library_imports() -> None:
    """Make the top-level imports of each module in `LAZY_PACKAGES` lazy."""
    sys.meta_path.insert(0, _LazyImportFinder)
