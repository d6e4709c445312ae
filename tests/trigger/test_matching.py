"""Tests that `Host.match` and `skillsd match` select the skills relevant to a task."""

import json
import math
import re
import unicodedata

import pytest

from tests.support.expected_errors import expect_error
from tests.trigger.conftest import list_fired_skills


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("why is this query slow?", ["slow-queries"]),
        ("DEPLOYING to staging", ["deploy"]),
        ("merge these two PDFs", ["pdf-forms"]),
        ("tell me a joke about a slow horse and its rider", []),
        ("what is it that you would do?", []),
        ("", []),
        ("\ud800 \0 ???", []),
    ],
)
def test_match_small_catalog_fires_only_relevant_skill(sample_project, task, expected):
    assert list_fired_skills(sample_project.create_host(), task) == expected


def test_match_short_prompt_fires_skill(sample_project):
    sample_project.write_skill("a", frontmatter="description: Use for every commit")
    assert list_fired_skills(sample_project.create_host(), "commit this") == ["a"]


def test_match_result_lists_words_from_task(sample_project):
    (match,) = sample_project.create_host().match("Merging PDFs tomorrow")
    assert set(match.words) == {"merging", "pdfs"}
    assert match.description.startswith("Fill in and merge")


def test_match_when_to_use_outranks_body(environment):
    environment.write_skill("one", "Steep the oolong.", "description: Kitchen work")
    environment.write_skill("two", frontmatter="description: Kitchen work\nwhen_to_use: for oolong")
    assert [match.name for match in environment.create_host().match("oolong")] == ["two", "one"]


def test_match_question_beside_long_paste_ranks_skill_first(sample_project):
    paste = "".join(f"frame{number} at line {number}\n" for number in range(50_000))
    for task in (f"Why is this query slow?\n{paste}", f"{paste}Why is this query slow?"):
        assert sample_project.create_host().match(task)[0].name == "slow-queries"


def test_match_phrase_outranks_separate_words(environment):
    environment.write_skill("a", frontmatter="description: Pull images, request quotas")
    environment.write_skill("b", frontmatter="description: Images quotas, pull request")
    assert environment.create_host().match("open a pull request")[0].name == "b"


@pytest.mark.parametrize("clause", ["{}", "'{}'", "“{}”"])
def test_match_complete_clause_outranks_partial_clause(environment, clause):
    environment.write_skill(
        "a", frontmatter="description: Kitchen work, brew tea black green white, boil"
    )
    description = f"Kitchen work, {clause.format('brew tea')} or black green white boil"
    environment.write_skill("b", frontmatter=f"description: {description}")
    assert environment.create_host().match("brew tea")[0].name == "b"


@pytest.mark.parametrize("mark", ["?", "？"])
def test_match_question_outweighs_statement(environment, mark):
    environment.write_skill("a", frontmatter="description: oolong")
    environment.write_skill("b", frontmatter="description: samosa")
    task = "I had oolong. Is that a samosa"
    assert [environment.create_host().match(task + end)[0].name for end in (".", mark)] == [
        "a",
        "b",
    ]


def test_match_unmatched_product_name_lowers_score(sample_project):
    def get_score(product):
        return sample_project.create_host().match(f"why is this query slow in {product}")[0].score

    assert (
        get_score("MongoDB")
        < get_score("mongodb")
        < get_score("postgresql")
        == get_score("PostgreSQL")
    )


def test_match_task_with_two_topics_fires_both_skills(sample_project):
    task = "deploy to staging and merge the PDF forms"
    assert set(list_fired_skills(sample_project.create_host(), task)) == {"deploy", "pdf-forms"}
    assert (
        sample_project.create_host().match(task, limit=1)
        == sample_project.create_host().match(task)[:1]
    )


@pytest.mark.parametrize(
    "description",
    [
        "Draw graphs. Do not use for Excel spreadsheets.",
        "Draw graphs. Not for tables, e.g. Excel spreadsheets.",
        "Do not use for Excel spreadsheets; use for drawing graphs.",
        "Not for Excel spreadsheets\nwhen_to_use: To draw graphs",
    ],
)
def test_match_exclusion_in_description_is_not_indexed(environment, description):
    environment.write_skill("charts", frontmatter=f"description: {description}")
    assert environment.create_host().match("Excel spreadsheets") == []
    assert list_fired_skills(environment.create_host(), "draw a graph") == ["charts"]


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("Don't deploy to staging", []),
        ("merge the PDF forms, but do not deploy to Kubernetes staging", ["pdf-forms"]),
        ("the pods don't deploy to Kubernetes", ["deploy"]),
        ("Merge the PDFs.\n\n- Do not deploy to staging", ["pdf-forms"]),
        ("**Don't** deploy to staging", []),
        ("I don't need a PDF but deploy to staging", ["deploy"]),
        ("Don't merge PDFs while you deploy to staging", ["deploy"]),
        ("never mind deploy to staging", ["deploy"]),
        ("Don’t forget to deploy to staging", ["deploy"]),
    ],
)
def test_match_negated_clause_in_task_is_ignored(sample_project, task, expected):
    assert list_fired_skills(sample_project.create_host(), task) == expected


LANGUAGES = {
    "zh": ("分析数据库慢查询并优化索引", "帮我看看这个数据库查询为什么这么慢", "今天的天气怎么样"),
    "ja": (
        "請求書を作成してメールで送信する",
        "先月の請求書を作成してください",
        "おはようございます",
    ),
    "ko": ("회의록을 요약하고 정리합니다", "어제 회의록 좀 요약해 줘", "안녕하세요"),
    "th": ("แปลเอกสารเป็นภาษาอังกฤษ", "ช่วยแปลเอกสารนี้หน่อย", "สวัสดีครับ"),
    "ru": ("Проверка договоров аренды", "проверь этот договор аренды", "как у тебя дела"),
    "hi": ("बिजली बिल का भुगतान", "मेरा बिजली बिल भरो", "नमस्ते दोस्त"),
    "es": ("Revisión de la nómina de los empleados", "revisa la nomina", "la casa de los gatos"),
}


@pytest.mark.slow
@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_match_non_english_task_fires_skill(sample_project, language, form):
    for name, (description, _, _) in LANGUAGES.items():
        sample_project.write_skill(f"{name}-helper", frontmatter=f"description: {description}")
    _, relevant, unrelated = LANGUAGES[language]
    assert list_fired_skills(
        sample_project.create_host(), unicodedata.normalize(form, relevant)
    ) == [f"{language}-helper"]
    assert list_fired_skills(sample_project.create_host(), unrelated) == []


def test_match_latin_word_in_unspaced_text_is_found(sample_project):
    assert sample_project.create_host().match("请合并ＰＤＦ文件")[0].name == "pdf-forms"


@pytest.mark.parametrize(
    ("description", "task"),
    [
        ("İstanbul", "istanbul"),
        ("płatności", "platnosci"),
        ("smørrebrød", "smorrebrod"),
        ("догово\u0301р", "договор"),
        ("invoice", "in\u00advoice"),
        ("pdf", "report.pdf#page=2"),
        ("func", "func++"),
        ("C#", "用C#写"),
    ],
)
def test_match_spelling_variant_is_found(environment, description, task):
    environment.write_skill("a", frontmatter=f'description: "{description}"')
    assert [match.name for match in environment.create_host().match(task)] == ["a"]


def test_match_language_names_with_symbols_are_distinct(environment):
    for name, language in (("a", "C"), ("b", "C++"), ("d", "C#")):
        environment.write_skill(name, frontmatter=f'description: "Format {language} sources"')
    host = environment.create_host()
    assert [host.match(f"format {language}")[0].name for language in ("C", "C++", "c#")] == [
        "a",
        "b",
        "d",
    ]


@pytest.mark.slow
@pytest.mark.parametrize("scorer", ["ranked", "cosine"])
@pytest.mark.parametrize(
    ("frontmatter", "settings"),
    [
        ("disable-model-invocation: true", {}),
        ("paths: '*.go'", {}),
        ("", {"skillOverrides": {"secret": "off"}}),
        ("", {"skillOverrides": {"secret": "user-invocable-only"}}),
        ("", {"permissions": {"deny": ["Skill(secret)"]}}),
    ],
)
def test_match_skill_hidden_from_model_changes_no_result(
    sample_project, scorer, frontmatter, settings
):
    def get_results():
        host, task = sample_project.create_host(), "deploy the secret service to Kubernetes"
        listings = [host.prompt(task, budget=budget) for budget in (700, 8000)]
        return host.match(task, scorer=scorer, threshold=0), listings

    expected = get_results()
    sample_project.write_skill(
        "secret", frontmatter=f"description: Deploy the secret service to Kubernetes\n{frontmatter}"
    )
    sample_project.write_settings(**settings)
    assert get_results() == expected


def test_match_touched_file_activates_skill(sample_project):
    sample_project.write_skill("gofmt", frontmatter="description: Format Go sources\npaths: '*.go'")
    sample_project.write_skill(
        "cart", frontmatter="description: Price the cart", under="shop/.claude/skills"
    )
    host = sample_project.create_host()
    assert list_fired_skills(host, "format the Go sources", files=["cmd/x.go"]) == ["gofmt"]
    assert list_fired_skills(host, "price the cart", files=["shop/x.py"]) == ["cart"]
    assert host.match("format Go sources, price the cart") == []


@pytest.mark.parametrize("scorer", ["ranked", "cosine"])
def test_match_name_only_skill_uses_only_name(sample_project, scorer):
    host = sample_project.create_host()
    assert host.match("Kubernetes", scorer=scorer)
    sample_project.write_settings(skillOverrides={"deploy": "name-only"})
    assert host.match("Kubernetes", scorer=scorer) == []
    assert [(match.name, match.description) for match in host.match("deploy")] == [("deploy", "")]


def test_match_limit_returns_prefix_of_sorted_results(environment):
    for number in range(30):
        environment.write_skill(
            f"s{number}", "kettle " * number, f"description: Brew tea {'x' * number}"
        )
    host = environment.create_host()
    all_matches = host.match("brew tea in a kettle", limit=10**30)
    assert len(all_matches) == 30
    assert sorted(all_matches, key=lambda match: -match.score) == all_matches
    for limit in (0, 1, 5, 20):
        assert host.match("brew tea in a kettle", limit=limit) == all_matches[:limit]


def test_match_cosine_scorer_uses_description_word_counts(environment):
    environment.write_skill(
        "tea", "green green", "description: Brew tea, re-brew TEA!\nwhen_to_use: green"
    )
    environment.write_skill("weak", frontmatter="description: tea a b c d e f g h i j k")
    environment.write_skill("none", frontmatter="description: Bake bread")
    host = environment.create_host()
    tea, weak = host.match("green tea", scorer="cosine")
    assert (tea.name, tea.fires, tea.words) == ("tea", True, ("tea",))
    assert tea.score == pytest.approx(2 / math.sqrt(2 * 6))
    assert (weak.score, weak.fires) == (pytest.approx(1 / math.sqrt(2 * 12)), False)
    assert list_fired_skills(host, "green tea", scorer="cosine", threshold=weak.score) == [
        "tea",
        "weak",
    ]
    assert list_fired_skills(host, "green tea", scorer="cosine", threshold=0) == [
        "tea",
        "weak",
        "none",
    ]


def test_match_configured_threshold_is_default(sample_project):
    sample_project.write_config("[match]\nthreshold = 1")
    assert list_fired_skills(sample_project.create_host(), "deploy to staging") == []
    assert list_fired_skills(sample_project.create_host(), "deploy to staging", threshold=0.5) == [
        "deploy"
    ]


@pytest.mark.parametrize(
    "options", [{"limit": -1}, {"scorer": "magic"}, {"threshold": 2}, {"threshold": math.nan}]
)
def test_match_invalid_option_raises_with_name(sample_project, options):
    with expect_error("invalid-argument", *options):
        sample_project.create_host().match("deploy", **options)


@pytest.mark.slow
def test_match_command_prints_text_or_json(sample_project):
    assert sample_project.run_cli("match", "merge", "PDF").stdout.split("\t")[::2] == [
        "pdf-forms",
        "yes",
    ]
    (row,) = sample_project.run_json("match", "merge PDF")
    assert (row["name"], row["fires"]) == ("pdf-forms", True)
    assert sample_project.run_cli("match").returncode == 2
    assert sample_project.run_cli("match", "PDF", "--limit", "0").stderr == ""


@pytest.mark.slow
def test_match_batch_stops_at_first_invalid_line(sample_project):
    result = sample_project.run_cli(
        "match", "--json", "--batch", stdin='\ufeff"PDF"\r\n\n""\nPDF\n'
    )
    first, second, error = map(json.loads, result.stdout.splitlines())
    assert (first[0]["name"], second, result.returncode) == ("pdf-forms", [], 1)
    assert error["error"]["code"] == "invalid-argument"
    assert re.search(r"(?i)(line |:)4\b", error["error"]["message"])


def test_match_visible_fifth_hit_lowers_score_at_any_limit(environment):
    task = "ferment cabbage in brine jars overnight"
    environment.write_skill("pickles", frontmatter=f"description: {task}")
    for number in range(3):
        environment.write_skill(f"a{number}", frontmatter="description: Ferment cabbage in brine")
    (baseline,) = environment.create_host().match(task, limit=1)
    environment.write_skill("b", frontmatter="description: Ferment cabbage in brine\npaths: '*.go'")
    host = environment.create_host()
    assert host.match(task, limit=1) == [baseline]
    (match,) = host.match(task, limit=1, files=["a.go"])
    assert match.name == "pickles" and match.score < baseline.score
    assert match == host.match(task, limit=10, files=["a.go"])[0]
