"""Renders an evaluation as one HTML file that has no script and loads nothing."""

import os
from functools import cache
from importlib.resources import files
from itertools import zip_longest

import jinja2
from markupsafe import Markup

from skillsd.evaluation.reports import text
from skillsd.evaluation.results import EvaluationResult
from skillsd.system.text import escape_control_characters


def _escape_value(value: object) -> object:
    """Make the hidden characters of a plain string visible. Autoescape then handles its markup."""
    is_plain_text = isinstance(value, str) and not isinstance(value, Markup)
    return escape_control_characters(str(value).replace("\r\n", "\n")) if is_plain_text else value


@cache
def _load_template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True,
        finalize=_escape_value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    source = files("skillsd.evaluation.reports").joinpath("report.html.jinja").read_text("utf-8")
    return environment.from_string(source, {"text": text, "zip_longest": zip_longest})


def render_html(result: EvaluationResult) -> bytes:
    """Return the report for `result` as UTF-8."""
    subject_names = {case_result.case.subject.name for case_result in result.cases}
    title = subject_names.pop() if len(subject_names) == 1 else os.path.basename(result.target)
    return _load_template().render(result=result, title=title).encode()
