"""Scoped patches that shorten the import of libraries. Only entry points use them."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module

lazy import attrs
lazy from pydantic import BaseModel

from skillsd.system.gc_tuning import pause_garbage_collection, resume_garbage_collection


@contextmanager
def defer_pydantic_schema_build() -> Iterator[None]:
    """Make the pydantic models defined in this block build their schemas on first use.

    An SDK defines hundreds of models, and a connection uses a few dozen.
    """
    pause_garbage_collection()
    BaseModel.model_config["defer_build"] = True
    try:
        yield
    finally:
        del BaseModel.model_config["defer_build"]
        resume_garbage_collection()


def import_lsprotocol_types() -> None:
    """Import lsprotocol's 550 classes without reprs and slots, which is a quarter faster."""
    define = attrs.define
    attrs.define = partial(define, repr=False, slots=False)
    try:
        import_module("lsprotocol.types")
    finally:
        attrs.define = define
