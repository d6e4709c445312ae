"""Renders an evaluation as JUnit XML, for CI systems."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from skillsd.evaluation.reports.text import format_case_note, format_score, list_summary_lines
from skillsd.evaluation.results import CaseResult, EvaluationResult
from skillsd.system.text import escape_control_characters


def render_junit(result: EvaluationResult) -> bytes:
    """Return one test case for each case, each malformed case and the thresholds.

    A case fails if its score with the skill is below `min_score`, or below 1 without that option.
    """
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name="skillsd eval", time=str(result.seconds))
    min_score = result.thresholds.min_score
    for case_result in result.cases:
        _add_case(suite, case_result, 1.0 if min_score is None else min_score)
    for problem in result.errors:
        element = _add_element(suite, "testcase", name=f"{problem.path}:{problem.line}")
        _add_element(element, "error", message=problem.message)
    element = _add_element(suite, "testcase", name="overall", classname="skillsd eval")
    if unmet_thresholds := result.list_unmet_thresholds():
        _add_element(element, "failure", message=" ".join(unmet_thresholds))
    _add_element(element, "system-out", "\n".join(list_summary_lines(result)))
    tags = {"tests": ".", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for attribute, tag in tags.items():
        suite.set(attribute, str(len(suite.findall(f"testcase/{tag}"))))
    indent(root)
    document: bytes = tostring(root, "utf-8", xml_declaration=True)
    return document


def _add_case(suite: Element, result: CaseResult, min_score: float) -> None:
    case, score = result.case, result.comparison.with_skill
    seconds = sum(run.seconds for run in (*result.with_runs, *result.without_runs))
    attributes = {"classname": case.subject.name, "file": case.path, "time": f"{seconds:.3f}"}
    element = _add_element(suite, "testcase", name=case.name, **attributes)
    if result.errors:
        details = "\n".join(dict.fromkeys(result.errors))
        _add_element(element, "error", details, message=format_case_note(result))
    elif score is None:
        _add_element(element, "skipped", message=format_case_note(result))
    elif round(score, 9) < min_score:
        grades = (grade for run in result.with_runs for grade in run.grades if not grade.passed)
        evidence = "\n".join(f"{grade.name}: {grade.evidence}" for grade in grades)
        message = f"The score must be at least {min_score:g}; got {format_score(score)}."
        _add_element(element, "failure", evidence, message=message)


def _add_element(parent: Element, tag: str, text: str = "", **attributes: str) -> Element:
    element = SubElement(
        parent, tag, {key: _escape_text(value) for key, value in attributes.items()}
    )
    element.text = _escape_text(text)
    return element


def _escape_text(text: str) -> str:
    """Escape or replace the characters that XML 1.0 cannot represent."""
    return re.sub("[\ufffe\uffff]", "\ufffd", escape_control_characters(text))
