"""Tests of matching tasks that have typos, are short, or are in another language than the skill."""

import random
from itertools import islice
from pathlib import Path

import pytest

from skillsd.trigger.glossary import GLOSSARY_PATH, MIN_PREFIX_LENGTH, iter_translations
from tests.trigger.conftest import list_fired_skills


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("depoly to stagign", "deploy"),
        ("dploy to kuberentes", "deploy"),
        ("kubernettes produciton", "deploy"),
        ("why is this qeury so slwo", "slow-queries"),
        ("postgersql idnex", "slow-queries"),
        ("plaese mrege thsee fomrs", "pdf-forms"),
    ],
)
def test_match_task_with_typos_fires_skill(sample_project, task, expected):
    assert list_fired_skills(sample_project.create_host(), task) == [expected]


def test_match_corrected_word_is_reported_as_typed_with_lower_score(sample_project):
    host = sample_project.create_host()
    (corrected,), (exact,) = host.match("kuberentes"), host.match("kubernetes")
    assert corrected.words == ("kuberentes",)
    assert corrected.score < exact.score


@pytest.mark.parametrize("task", ["farms", "helms" * 20, "snow", "from", "verge", "help"])
def test_match_correct_word_near_skill_word_is_not_corrected(sample_project, task):
    assert sample_project.create_host().match(task) == []


def test_match_word_of_another_skill_is_not_corrected(sample_project):
    sample_project.write_skill("fork", "Steps for kubernetis.", "description: An internal tool")
    assert [match.name for match in sample_project.create_host().match("kubernetis")] == ["fork"]


@pytest.mark.parametrize("word", ["kuberentes", "kuberentis", "kuberente"])
def test_match_hidden_skill_changes_no_correction(sample_project, word):
    expected = sample_project.create_host().match("kuberentes")
    sample_project.write_skill("hidden", frontmatter=f"description: {word}\npaths: '*.go'")
    assert sample_project.create_host().match("kuberentes") == expected != []


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("请帮我把这个服务部署到Kubernetes集群上", ["deploy"]),
        ("このPDFを一つのファイルに結合してください", ["pdf-forms"]),
        ("почему мой запрос в PostgreSQL работает так медленно", ["slow-queries"]),
        ("계약서.pdf 양식을 작성해 주세요", ["pdf-forms"]),
        ("أريد دمج ملفات PDF في ملف واحد", ["pdf-forms"]),
        ("despliega la aplicación en el clúster de Kubernetes", ["deploy"]),
        ("我的iPhone没电了", []),
        ("Wie hoch ist die Zugspitze?", []),
    ],
)
def test_match_latin_term_in_foreign_task_fires_skill(sample_project, task, expected):
    assert list_fired_skills(sample_project.create_host(), task) == expected


def test_match_unmatched_words_count_only_against_skill_in_same_language(environment):
    task = "какая сегодня погода по данным Grafana, если смотреть из окна моей бабушки"
    scores = []
    for description in ("Check the alerts in Grafana", "Проверка оповещений в Grafana"):
        environment.write_skill("alerts", frontmatter=f"description: {description}")
        scores.append(environment.create_host().match(task)[0].score)
    assert scores[0] > scores[1] + 0.2


def test_match_common_term_scores_lower_in_large_catalog(sample_project):
    small_catalog_score = sample_project.create_host().match("car service")[0].score
    for number in range(100):
        sample_project.write_skill(f"s{number}", frontmatter="description: Brew tea")
    assert sample_project.create_host().match("car service")[0].score < small_catalog_score
    assert list_fired_skills(sample_project.create_host(), "deploy with helm") == ["deploy"]


def test_prompt_nothing_fires_in_large_catalog_explains_search(sample_project):
    for number in range(100):
        sample_project.write_skill(f"s{number}", frontmatter="description: Brew tea")
    assert "search_skills" in sample_project.create_host().prompt("hello", budget=2000).text
    assert "search_skills" not in sample_project.create_host().prompt("hello", budget=10**5).text


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("почему запрос медленный, не хватает индекса", "slow-queries"),
        ("rellena los campos del formulario", "pdf-forms"),
        ("把服务部署到生产环境", "deploy"),
        ("フォームのフィールドを入力して", "pdf-forms"),
        ("서비스를 배포해줘", "deploy"),
        ("Formulare ausfüllen", "pdf-forms"),
    ],
)
def test_match_foreign_task_without_latin_term_fires_skill(sample_project, task, expected):
    assert list_fired_skills(sample_project.create_host(), task) == [expected]


@pytest.mark.parametrize("task", ["да, продолжай", "今天天气怎么样", "merci, c'est parfait"])
def test_match_foreign_small_talk_fires_nothing(sample_project, task):
    assert list_fired_skills(sample_project.create_host(), task) == []


def test_match_translated_word_is_reported_as_typed(sample_project):
    (match,) = sample_project.create_host().match("Индексы")
    assert (match.name, match.words) == ("slow-queries", ("индексы",))


def test_match_foreign_task_prefers_skill_in_same_language(sample_project):
    sample_project.write_skill("a", frontmatter="description: 把服务部署到生产环境")
    assert list_fired_skills(sample_project.create_host(), "部署服务到生产环境")[0] == "a"


def test_iter_translations_equals_longest_key_in_parsed_glossary():
    lines = Path(GLOSSARY_PATH).read_text("utf-8").splitlines()
    words_by_key = dict(line.split() for line in lines if not line.startswith("#"))
    keys, rng = list(words_by_key), random.Random(0)
    assert keys == sorted(keys, key=str.encode)
    for key in [keys[0], keys[-1], *rng.sample(keys, 300)]:
        for word in (key, key + rng.choice(keys), key[:-1] + rng.choice(keys)):
            lengths = range(len(word), min(len(word), MIN_PREFIX_LENGTH) - 1, -1)
            matches = filter(None, (words_by_key.get(word[:length]) for length in lengths))
            expected = [(word, english_word) for english_word in islice(matches, 1)]
            assert list(iter_translations("CYRILLIC", word)) == expected
