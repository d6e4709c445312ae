"""Loading of the listing's Jinja template, either the default or the user's."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache

from jinja2 import StrictUndefined, Template, TemplateSyntaxError
from jinja2.sandbox import SandboxedEnvironment

from skillsd.errors import ErrorCode, Problem, SkillsdError
from skillsd.system import directories
from skillsd.system.files import format_decode_error, read_bytes
from skillsd.trigger.listing_entry import ListingEntry

_DEFAULT_TEMPLATE_PATH = os.path.join(os.path.dirname(__file__), "listing.jinja")
_MAX_TEMPLATE_BYTES = 1 << 20

#: Called with the entries and the number of omitted skills; returns the listing text.
type ListingRenderer = Callable[[list[ListingEntry], int], str]


def load_template(configured_path: str) -> ListingRenderer:
    """Return a renderer for the template at `configured_path`, or for the default if it is empty.

    A relative path is resolved against the configuration directory.
    """
    path = os.path.join(
        directories.get_config_directory(),
        os.path.expanduser(configured_path or _DEFAULT_TEMPLATE_PATH),
    )
    with _convert_template_errors(path):
        source = read_bytes(path, _MAX_TEMPLATE_BYTES).decode().removeprefix("\ufeff")
        template = _compile_template(source)

    def render_listing(skills: list[ListingEntry], omitted: int) -> str:
        with _convert_template_errors(path):
            return template.render(skills=skills, omitted=omitted).strip()

    return render_listing


@lru_cache(maxsize=4)
def _compile_template(source: str) -> Template:
    environment = SandboxedEnvironment(
        undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return environment.from_string(source)


@contextmanager
def _convert_template_errors(path: str) -> Iterator[None]:
    """Convert any exception to an `invalid-settings` error that names the template `path`."""
    try:
        yield
    except Exception as error:  # a template can raise whatever its expressions do
        line = error.lineno if isinstance(error, TemplateSyntaxError) else 0
        cause = str(error.strerror if isinstance(error, OSError) else error).rstrip(".")
        if isinstance(error, UnicodeDecodeError):
            cause = f"The template is {format_decode_error(error)}"
        message = f"{cause}. Correct this template, or remove `template` from [prompt]."
        raise SkillsdError(ErrorCode.INVALID_SETTINGS, str(Problem(path, message, line))) from None
