"""Builders and a scripted model for the tests of `skillsd eval`."""

import json

from tests.support.model_server import make_tool_call

SKILL_DIRECTORY = ".claude/skills/units"
#: A skill body for each effect on the model that `choose_answer` scripts.
SKILL_BODIES = {"helpful": "RULE-METRIC", "useless": "RULE-NONE", "harmful": "RULE-IMPERIAL"}


def make_cases(count, **fields):
    """Return `count` cases with two assertions, of which the unaided model passes one."""
    assertions = [{"type": "contains", "value": "distance"}, {"type": "regex", "value": r"\d km"}]
    return [
        {"id": number, "prompt": f"How far is stop {number}?", "assertions": assertions, **fields}
        for number in range(1, count + 1)
    ]


def write_skill_with_cases(environment, cases, body="RULE-METRIC", frontmatter=""):
    """Write the skill `units` with `cases` as its evals.json, and return its directory."""
    path = environment.write_skill("units", body, f"description: Formats values\n{frontmatter}")
    text = json.dumps({"skill_name": "units", "evals": cases}, indent=2)
    environment.write_file(f"{SKILL_DIRECTORY}/evals/evals.json", text)
    return path.parent


def choose_answer(request_text):
    """Return the answer of a model that obeys the rule in `request_text`, if there is one."""
    if "RULE-METRIC" in request_text:
        return "The distance is 5 km."
    return "3 miles." if "RULE-IMPERIAL" in request_text else "The distance is 3 miles."


def answer_with_skill(request):
    """Load the skill `units` if the request lists it, then answer."""
    if "Formats values" in request.system and not request.tool_results:
        return make_tool_call("load_skill", name="units")
    return choose_answer(request.text)


def is_judge_request(request):
    return not request.tools


def parse_judge_request(request):
    return json.loads(request.user_texts[0])


def format_verdicts(*results):
    verdicts = [
        {"id": number, "passed": passed, "evidence": f"Evidence {number}"}
        for number, passed in enumerate(results, 1)
    ]
    return json.dumps({"verdicts": verdicts})
