"""Tests of reading the case formats, through the plan that `--dry-run` prints."""

import json

import pytest

from skillsd.evaluation.cases import JudgeCheck, RegexCheck, SkillLoadCheck
from skillsd.evaluation.patterns import find_matches
from tests.support.evaluation_helpers import SKILL_DIRECTORY, make_cases, write_skill_with_cases
from tests.support.expected_errors import expect_error

EVALS_PATH = f"{SKILL_DIRECTORY}/evals/evals.json"
REGEX_GRADER = "---\ntype: regex\npattern: km\n---\n"


@pytest.fixture
def load_suite(environment):
    environment.write_skill("units")
    return lambda target="units", **options: (
        environment.create_host().plan_evaluation(target, **options).suite
    )


def write_case_files(environment, name, files, parent=f"{SKILL_DIRECTORY}/evals"):
    for path, text in ({"prompt.md": "How far?", "graders/km.md": REGEX_GRADER} | files).items():
        if text is not None:
            environment.write_file(f"{parent}/{name}/{path}", text)


@pytest.mark.parametrize(
    "document",
    [
        {"skill_name": "units", "evals": [{"id": 7, "prompt": "P", "expectations": ["A"]}]},
        {"evals": [{"id": "7", "prompt": "P", "assertions": [{"text": "A", "name": "a"}]}]},
        [{"id": 7, "question": "P", "expected_behavior": ["A"], "expected_script": None}],
        {"skill": "units", "cases": [{"id": 7, "question": "P", "expected_behavior": "A"}]},
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_each_dialect_gives_the_same_case(environment, load_suite, document, encoding):
    text = json.dumps(document, indent=1).replace("\n", "\r\n")
    environment.write_file(EVALS_PATH, text.encode(encoding))
    suite = load_suite()
    [case], [grader] = suite.cases, suite.cases[0].graders
    assert (case.name, case.prompt, grader.check.criterion) == ("7", "P", "A")
    assert suite.errors == suite.warnings == []


def test_expected_output_is_the_criterion_only_without_assertions(environment, load_suite):
    case = {"prompt": "P", "ground_truth": "GOAL", "expected_skill": "units"}
    environment.write_file(EVALS_PATH, [case, case | {"assertions": ["A"], "expected_skill": None}])
    first_case, second_case = load_suite().cases
    assert "GOAL" in first_case.graders[0].check.criterion
    assert second_case.graders[0].check.reference == "GOAL"
    indicators = [case.graders[1].check for case in (first_case, second_case)]
    assert indicators == [SkillLoadCheck("", True), SkillLoadCheck("", False)]


def test_input_files_keep_their_path_and_are_named_in_the_prompt(environment, load_suite):
    environment.write_file(f"{SKILL_DIRECTORY}/evals/files/a.csv")
    cases = [*make_cases(1, files=["evals\\files\\a.csv"]), *make_cases(1, files=["files/a.csv"])]
    environment.write_file(EVALS_PATH, cases)
    cases = load_suite().cases
    assert [list(case.input_paths) for case in cases] == [["evals/files/a.csv"], ["input/a.csv"]]
    assert cases[1].prompt.endswith("input/a.csv") and cases[1].name == "1 (2)"


@pytest.mark.parametrize(
    ("fields", "expected_message"),
    [
        ({"prompt": " "}, "`prompt` is missing"),
        ({"prompt": 5}, "`prompt` is invalid"),
        ({"assertions": []}, "nothing to grade"),
        ({"assertions": [5]}, "must be a mapping"),
        ({"assertions": [{"type": "script"}]}, "must contain sentences"),
        ({"assertions": [{"type": "regex", "value": "("}]}, "not a valid regular expression"),
        ({"should_trigger": "maybe"}, "must be true or false"),
        ({"files": ["missing.csv"]}, "does not exist"),
        ({"files": ["../../../secret.txt"]}, "is outside"),
        ({"files": ["link"]}, "is outside"),
        ({"files": [__file__]}, "is outside"),
    ],
)
def test_malformed_case_names_its_line_and_the_others_load(
    environment, load_suite, fields, expected_message
):
    [case] = make_cases(1)
    lines = ",\n".join(map(json.dumps, [case, case | fields, case]))
    path = environment.write_file(EVALS_PATH, f"[\n{lines}\n]")
    (path.parent.parent / "link").symlink_to(environment.write_file("secret.txt"))
    suite = load_suite()
    [error] = suite.errors
    assert (len(suite.cases), error.path, error.line) == (2, str(path), 3)
    assert expected_message in error.message


@pytest.mark.parametrize(
    ("content", "expected_line"),
    [("[\n{},\n]", 2), (b'[\n"\xe9"]', 2), ("[" * 100_000, 1), ("5", 1), ("{}", 1), ("", 1)],
    ids=["trailing-comma", "latin-1", "nesting", "number", "no-list", "empty"],
)
def test_malformed_file_is_one_error(environment, load_suite, content, expected_line):
    environment.write_file(EVALS_PATH, content)
    assert [error.line for error in load_suite().errors] == [expected_line]


def test_unsupported_fields_are_reported_once_for_each_file(environment, load_suite):
    assertions = [{"text": "A", "type": "script"}]
    cases = make_cases(3, expectatons=["B"], assertions=assertions)
    environment.write_file(EVALS_PATH, {"evals": cases, "setup": "make"})
    setup_message, typo_message, type_message = (item.message for item in load_suite().warnings)
    assert "`setup`" in setup_message and "`type`" in type_message
    assert "`expectations`" in typo_message and "2 more" in typo_message


def test_prompt_file_overrides_case_yaml(environment, load_suite):
    case_yaml = (
        "schema_version: '1.1'\nname: old\nruns: 5\ntags: [smoke]\ncontext: {add_dirs: [data]}\n"
        "execution: {max_turns: 4, timeout_seconds: 9, disallowed_tools: [Grep]}\n"
        "graders:\n- {name: rubric, type: llm, criteria: Polite, weight: 0.5}\n"
    )
    prompt = "\ufeff---\r\nname: new\r\nmax_turns: 6\r\ndisallowed_tools: [Bash]\r\n---\r\nHow far?"
    write_case_files(
        environment, "group/a", {"case.yaml": case_yaml, "prompt.md": prompt, "data/x": ""}
    )
    suite = load_suite(tags=["smoke"])
    [case] = suite.cases
    assert (case.name, case.prompt, case.run_count) == ("new", "How far?", 5)
    assert case.options[1:4] == (6, 9, ("Grep", "Bash"))
    assert [type(grader.check) for grader in case.graders] == [JudgeCheck, RegexCheck]
    assert (list(case.input_paths), case.graders[0].weight, suite.warnings) == (["data"], 0.5, [])


@pytest.mark.parametrize(
    ("files", "expected_location"),
    [
        ({"prompt.md": "---\ntags: [a]\nruns: 51\n---\nP"}, "prompt.md:3"),
        ({"prompt.md": "---\nenv: {PATH: x}\n---\nP"}, "prompt.md:2"),
        ({"prompt.md": "---\nruns: 1\nP"}, "prompt.md:1"),
        ({"prompt.md": "---\nplugins: [../../../../../..]\n---\nP"}, "prompt.md:2"),
        ({"graders/km.md": None}, "prompt.md:1"),
        ({"case.yaml": "name: a\ncontext:\n  add_dirs: [..]"}, "case.yaml:3"),
        ({"case.yaml": "context:\n  scaffold_script: /bin/sh"}, "case.yaml:2"),
        ({"case.yaml": "context: {history_file: a.jsonl}", "a.jsonl": "{}\n{"}, "a.jsonl:2"),
        ({"case.yaml": "name: a\ntags: [b\nruns: 1"}, "case.yaml:3"),
        ({"case.yaml": "name: a\nschema_version: '2.0'"}, "case.yaml:2"),
        ({"graders/km.md": "---\n\ntype: script\n---"}, "km.md:3"),
        ({"graders/km.md": "---\ntype: regex\npattern: a\nmatch: all\n---"}, "km.md:4"),
        ({"graders/km.md": "---\ntype: llm\nfocus: {source: file, path: ../a}\n---\nA"}, "km.md:3"),
    ],
)
def test_malformed_case_directory_names_its_file_and_line(
    environment, load_suite, files, expected_location
):
    write_case_files(environment, "broken", files)
    write_case_files(environment, "valid", {})
    suite = load_suite()
    [error] = suite.errors
    assert f"{error.path}:{error.line}".endswith(expected_location)
    assert [case.name for case in suite.cases] == ["valid"]


@pytest.mark.parametrize(
    "files",
    [
        {"mocks/server/tool.md": "---\ntype: agent\n---\nAct as the server."},
        {"graders/km.md": "---\ntype: tool_used\ntool: mcp__server__tool\n---"},
    ],
)
def test_case_that_needs_a_tool_without_a_fixed_mock_is_skipped(environment, load_suite, files):
    write_case_files(environment, "a", files)
    assert "has no fixed mock" in load_suite().cases[0].skip_reason


def test_placeholder_case_of_a_new_skill_is_skipped(environment, load_suite):
    environment.run_cli("new", "notes")
    assert "placeholder" in load_suite("notes").cases[0].skip_reason


@pytest.mark.parametrize(
    ("assertion", "expected_passes"),
    [
        ({"type": "contains_any", "value": ["a.", "B"]}, ["a.", "B\na."]),
        ({"type": "contains_all", "values": ["a.", "B"]}, ["B\na."]),
        ({"type": "contains", "terms": ["a.", "B"], "text": "Has both"}, ["B\na."]),
        ({"type": "not_contains", "terms": ["a.", "B"]}, ["ab"]),
        ({"type": "mustMatch", "pattern": "^b", "flags": "i"}, ["B\na."]),
        ({"type": "must-not-match", "pattern": "b", "case_sensitive": False}, ["a."]),
    ],
)
def test_text_assertion_passes_the_expected_answers(
    environment, load_suite, assertion, expected_passes
):
    environment.write_file(EVALS_PATH, {"test_cases": [{"prompt": "P", "checks": [assertion]}]})
    suite = load_suite()
    pattern, flags, _, min_count, _ = suite.cases[0].graders[0].check
    answers = ("a.", "ab", "B\na.")
    passes = [text for text in answers if len(find_matches(pattern, flags, text, 1)) == min_count]
    assert (passes, suite.warnings) == (expected_passes, [])


@pytest.mark.parametrize(
    ("fields", "expected_criterion"),
    [
        ({"assertions": [{"type": "semantic", "value": "A"}]}, "A"),
        ({"scorers": [{"type": "llm_judge", "criterion": "A"}]}, "A"),
        ({"assertions": [{"name": "B", "check": "A"}]}, "A"),
        ({"criteria": {"is_metric": "A"}}, "A"),
        ({"must_avoid": ["A"]}, "The result avoids: A"),
        ({"expected_output": {"a": 1}}, 'The result matches this description: {"a": 1}'),
    ],
)
def test_other_names_for_a_sentence_reach_the_judge(
    environment, load_suite, fields, expected_criterion
):
    environment.write_file(EVALS_PATH, [{"prompt": "P", **fields}])
    suite = load_suite()
    assert [grader.check.criterion for grader in suite.cases[0].graders] == [expected_criterion]
    assert suite.warnings == []


@pytest.mark.parametrize("path", ["a.csv", f"{SKILL_DIRECTORY}/evals/fixtures/a.csv"])
def test_input_file_is_found_in_fixtures_or_from_the_repository(environment, load_suite, path):
    source = environment.write_file(f"{SKILL_DIRECTORY}/evals/fixtures/a.csv")
    environment.write_file(EVALS_PATH, make_cases(1, files=[path]))
    assert load_suite().cases[0].input_paths == {path: str(source)}


def test_credential_file_is_an_input_only_as_a_fixture(environment, load_suite):
    paths = (".env", "evals/files/.env")
    for path in paths:
        environment.write_file(f"{SKILL_DIRECTORY}/{path}", "KEY=1")
    environment.write_file(EVALS_PATH, [make_cases(1, files=[path])[0] for path in paths])
    suite = load_suite()
    assert [list(case.input_paths) for case in suite.cases] == [["evals/files/.env"]]
    assert "may hold credentials" in suite.errors[0].message


def test_cases_outside_their_subject_name_it_or_use_the_only_one(environment, load_suite):
    environment.write_file("evals/evals.json", make_cases(1))
    assert [case.subject.name for case in load_suite(".").cases] == ["units"]
    for name in ("kit", "other"):
        environment.write_file(f"{name}/.claude-plugin/plugin.json", {"name": name})
    environment.write_skill("tea", under="kit/skills")
    environment.write_file("evals/evals.json", {"skill_name": "tea", "evals": make_cases(1)})
    write_case_files(environment, "a", {"case.yaml": "plugins: [../../kit]"}, parent="evals")
    write_case_files(environment, "b", {}, parent="evals")
    suite = load_suite(".")
    assert [case.name for case in suite.cases] == ["kit:tea/1", "kit/a"]
    assert "`plugins` is missing" in suite.errors[0].message


def test_target_is_a_repository_plugin_skill_or_case(environment, load_suite):
    write_skill_with_cases(environment, make_cases(2))
    environment.write_file(
        "kit/.claude-plugin/plugin.json", {"name": "kit", "experimental": {"evals": "qa"}}
    )
    environment.write_skill("tea", under="kit/skills")
    environment.write_file("kit/skills/tea/evals/a.json", [{"query": "Q", "should_trigger": True}])
    for name in ("a", "b"):
        write_case_files(environment, name, {}, parent="kit/qa")

    def list_names(target, **options):
        return [case.name for case in load_suite(target, **options).cases]

    assert list_names(".") == ["units/1", "units/2", "kit/a", "kit/b", "kit:tea/trigger-1"]
    assert list_names("kit") == ["kit/a", "kit/b", "kit:tea/trigger-1"]
    assert list_names("kit/qa", eval_dir="qa/") == ["a", "b"]
    assert list_names("kit/qa/b/prompt.md") == ["b"]
    assert list_names(EVALS_PATH) == list_names(f"{SKILL_DIRECTORY}/SKILL.md") == ["1", "2"]
    assert list_names(".", case_patterns=["trigger-*"]) == ["kit:tea/trigger-1"]


def test_nested_evals_file_belongs_to_the_enclosing_skill(environment, load_suite):
    for directory in (f"{SKILL_DIRECTORY}/assets", "unrelated"):
        environment.write_file(f"{directory}/evals/evals.json", make_cases(1))
    environment.write_skill("tea")
    suite = load_suite(".")
    assert [case.subject.name for case in suite.cases] == ["units"]
    assert ["unrelated" in warning.path for warning in suite.warnings] == [True]


@pytest.mark.parametrize(
    ("target", "options", "expected_code"),
    [
        ("units", {}, "no-cases"),
        ("unts", {}, "unknown-skill"),
        ("./missing", {}, "not-found"),
        ("units", {"min_delta": float("nan")}, "invalid-argument"),
    ],
)
def test_invalid_target_or_option_raises(load_suite, target, options, expected_code):
    with expect_error(expected_code):
        load_suite(target, **options)


@pytest.mark.parametrize(
    ("pattern", "flags", "text", "expected_matches"),
    [
        ("a$", "", "a\n", []),
        ("a$", "m", "a\r\nb", ["a"]),
        (r"\w+", "", "café", ["caf"]),
        ("É", "i", "é", ["é"]),
        ("a[^]b", "", "a\nb", ["a\nb"]),
        (r"[\w[$]+", "", "a[$é", ["a[$"]),
        (r"(?<!no\s+)(?<x>a)\k<x>\u{21}", "u", "no  aa! aa!", ["aa!"]),
    ],
)
def test_patterns_follow_javascript(pattern, flags, text, expected_matches):
    assert find_matches(pattern, flags, text, 5) == expected_matches


def test_backtracking_pattern_times_out(monkeypatch):
    monkeypatch.setattr("skillsd.evaluation.patterns.MATCH_TIMEOUT_SECONDS", 0.05)
    with pytest.raises(TimeoutError):
        find_matches("^(a|aa)+$", "", "a" * 200 + "!", 1)


def test_trigger_prompts_may_be_grouped_below_their_label(environment, load_suite):
    document = {
        "should_trigger": {"train": ["A"], "val": ["B"]},
        "should_not_trigger": {"val": ["C"]},
    }
    environment.write_file(f"{SKILL_DIRECTORY}/evals/trigger-evals.json", document)
    labels = {case.prompt: case.graders[0].check.should_load for case in load_suite().cases}
    assert labels == {"A": True, "B": True, "C": False}


def test_evals_file_outside_its_skill_is_matched_by_directory_name_or_reported(
    environment, load_suite
):
    environment.write_file(f"{SKILL_DIRECTORY}/route.csv")
    environment.write_file("tests/units/stops.csv")
    environment.write_file(
        "tests/units/evals.json", make_cases(1, files=["route.csv", "stops.csv"])
    )
    environment.write_file("tests/other/evals.json", make_cases(1))
    environment.write_skill("tea")
    suite = load_suite(".")
    assert [(case.subject.name, *case.input_paths) for case in suite.cases] == [
        ("units", "route.csv", "stops.csv")
    ]
    assert ["other" in warning.path for warning in suite.warnings] == [True]
