"""Tests of the `eval` command's output, exit code and reports."""

import json
from xml.etree import ElementTree

import pytest
from playwright.sync_api import sync_playwright

from skillsd.evaluation.results import Thresholds
from tests.editors.vscode_driver import BROWSER_FLAGS
from tests.support.environment import require_program
from tests.support.evaluation_helpers import answer_with_skill, make_cases, write_skill_with_cases

MARKUP = '</pre><script>document.title = "x"</script><img src="a.png">\x1b[31m\x00'


@pytest.mark.slow
def test_dry_run_counts_model_calls_without_a_model(environment):
    write_skill_with_cases(environment, [*make_cases(1), *make_cases(2, assertions=["A", "B"])])
    plan = environment.run_json("eval", "units", "--dry-run", "--runs", 2)
    assert [case["model_calls"] for case in plan["cases"]] == [4, 8, 8]
    assert (plan["agent_runs"], plan["judge_calls"]) == (12, 8)
    assert environment.run_json("eval", "units")["error"]["code"] == "no-model"


def test_malformed_case_and_unmet_threshold_fail_the_command_and_the_junit_report(
    environment, model
):
    write_skill_with_cases(environment, [*make_cases(2), {"id": 3}])
    model.default_response = answer_with_skill
    process = environment.run_cli("eval", "--runs", 1, "--min-delta", 0.6, "--junit", "out/a.xml")
    assert process.returncode == 1
    assert "1\t1.00\t0.50\t+0.50\t" in process.stdout and "Inconclusive" in process.stdout
    problems, progress = process.stderr.split("[1/4]")
    assert "evals.json:" in problems and "not trusted" in problems
    assert "[4/4]" in progress and "not trusted" not in progress
    [suite] = ElementTree.parse(environment.repo / "out/a.xml").getroot()
    assert [suite.get(name) for name in ("tests", "failures", "errors")] == ["4", "1", "1"]
    assert "at least 0.6" in suite.find("testcase/failure").get("message")


async def test_thresholds_apply_to_the_estimate_or_its_lower_bound(environment, model):
    write_skill_with_cases(environment, make_cases(1))
    model.default_response = answer_with_skill
    result = await environment.create_host().evaluate("units", runs=1)
    for thresholds, expected_count in [
        (Thresholds(0.5, 1), 0),
        (Thresholds(0.51), 1),
        (Thresholds(0.1, uses_lower_bound=True), 1),
    ]:
        result.thresholds = thresholds
        assert len(result.list_failures()) == expected_count


def test_html_report_shows_charts_and_both_transcripts_as_text(environment, model):
    write_skill_with_cases(environment, make_cases(2, name=MARKUP))

    def answer_with_markup(request):
        reply = answer_with_skill(request)
        return reply + MARKUP if isinstance(reply, str) else reply

    model.default_response = answer_with_markup
    process = environment.run_cli(
        "eval", "--json", "--report", "a.html", "--junit", "a.xml", "--min-delta", 0.5
    )
    result = json.loads(process.stdout)
    low, high = result["confidence_interval"]
    assert (process.returncode, result["with_skill"], result["without_skill"]) == (0, 1, 0.5)
    assert low < result["delta"] < high and "\x1b" not in process.stderr
    assert (
        ElementTree.parse(environment.repo / "a.xml")
        .find(".//testcase")
        .get("name")
        .startswith("</pre>")
    )
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=require_program("chromium"), args=BROWSER_FLAGS
        )
        page, urls = browser.new_page(), []
        page.on("request", lambda request: urls.append(request.url))
        page.goto((environment.repo / "a.html").as_uri())
        assert (page.title(), urls) == ("Evaluation of units", [page.url])
        assert page.locator("script, img").count() == 0
        with_bar, baseline_bar = (
            page.locator(f"tfoot rect.{arm}").bounding_box() for arm in ("with", "without")
        )
        assert with_bar["width"] == pytest.approx(2 * baseline_bar["width"], abs=1)
        with_run, baseline_run, *_ = page.locator(".run").all()
        assert "5 km.</pre><script>" in with_run.inner_text()
        assert "3 miles.</pre><script>" in baseline_run.inner_text()
        left_box, right_box = with_run.bounding_box(), baseline_run.bounding_box()
        assert left_box["y"] == right_box["y"] and left_box["x"] < right_box["x"]
        browser.close()
