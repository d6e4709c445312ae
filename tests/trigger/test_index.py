"""Tests of the scores, incremental updates and cache files of `SkillIndex`."""

import json
import os
import random
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skillsd.system import directories
from skillsd.trigger import index
from skillsd.trigger.index_builder import Vocabulary, build_arrays, merge_batches
from skillsd.trigger.query import parse_query
from skillsd.trigger.segment import Segment, SkillText, quantize_weights
from tests.support.environment import SKILLSD

TASK = "brew green tea in a kettle"
TEAS = ("green", "black", "white", "oolong")


@pytest.fixture
def tea_project(environment):
    for number in range(40):
        environment.write_skill(
            f"s{number:02}", "kettle " * (number % 3), f"description: {TEAS[number % 4]} tea"
        )
    wait_for_cache_eligibility()
    return environment


def wait_for_cache_eligibility():
    """Sleep until the files just written are old enough for their cache entries to be used."""
    time.sleep(0.05)


def run_match(environment):
    return environment.run_json("match", TASK, "--limit", 100)


def list_index_files():
    return sorted(Path(directories.get_cache_directory()).glob("index*/*"))


@pytest.mark.slow
def test_index_single_edit_preserves_large_segment(tea_project):
    run_match(tea_project)
    (large_segment,) = list_index_files()
    inode = large_segment.stat().st_ino
    tea_project.write_skill("s07", frontmatter=f"description: {TASK}")
    wait_for_cache_eligibility()
    assert run_match(tea_project)[0]["name"] == "s07"
    files = {path: path.stat().st_ino for path in list_index_files()}
    assert len(files) == 2 and files[large_segment] == inode
    run_match(tea_project)
    assert {path: path.stat().st_ino for path in list_index_files()} == files


@pytest.mark.slow
def test_index_multiple_projects_share_only_personal_segment(environment):
    for number in range(40):
        environment.write_skill(f"s{number}", under="~/.claude/skills")
    for project in ("black", "green"):
        environment.write_skill("tea", project, under=f"{project}/.claude/skills")
    wait_for_cache_eligibility()
    for project in ("black", "green", "black"):
        assert environment.run_json("match", "black or green", cwd=project)[0]["words"] == [project]
    assert [path.parent.name for path in list_index_files()] == ["index", "index-edits"]


@pytest.mark.slow
def test_index_incremental_update_equals_rebuild(tea_project):
    host, skills_directory = tea_project.create_host(), tea_project.repo / ".claude/skills"
    edits = [
        lambda: tea_project.write_skill("s01", "kettle", "description: green tea"),
        lambda: tea_project.write_skill("added", frontmatter="description: brew tea"),
        lambda: shutil.rmtree(skills_directory / "s04"),
        lambda: (skills_directory / "s08").rename(skills_directory / "green"),
        lambda: [
            tea_project.write_skill(f"new{number}", frontmatter="description: green kettle")
            for number in range(9)
        ],
    ]
    previous_matches = host.match(TASK, limit=100)
    for edit in edits:
        edit()
        matches = host.match(TASK, limit=100)
        assert matches != previous_matches
        shutil.rmtree(directories.get_cache_directory(), ignore_errors=True)
        assert json.loads(json.dumps([match._asdict() for match in matches])) == run_match(
            tea_project
        )
        previous_matches = matches


@pytest.mark.slow
def test_index_edit_preserving_size_and_mtime_is_detected(tea_project):
    run_match(tea_project)
    path = tea_project.repo / ".claude/skills/s01/SKILL.md"
    original_stat = path.stat()
    path.write_text(path.read_text().replace("kettle", "samosa"))
    os.utime(path, ns=(original_stat.st_atime_ns, original_stat.st_mtime_ns))
    assert [row["name"] for row in tea_project.run_json("match", "samosa")] == ["s01"]


def flip_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) * 3 // 4] ^= 1
    path.write_bytes(data)


def make_unwritable(path):
    shutil.rmtree(path.parent)
    path.parent.write_text("a file at the directory's path")


@pytest.mark.slow
@pytest.mark.parametrize(
    "corrupt_cache", [flip_bit, make_unwritable, Path.unlink, lambda path: os.truncate(path, 100)]
)
def test_index_corrupt_cache_changes_no_result(tea_project, corrupt_cache):
    expected = run_match(tea_project)
    corrupt_cache(*list_index_files())
    assert run_match(tea_project) == expected


@pytest.mark.slow
def test_index_concurrent_builds_give_same_result(tea_project):
    command = [*SKILLSD, "match", TASK, "--json", "--limit", "100"]
    processes = [
        subprocess.Popen(command, cwd=tea_project.repo, stdout=subprocess.PIPE) for _ in range(8)
    ]
    results = [json.loads(process.communicate()[0]) for process in processes]
    assert len(results[0]) == 40 and results == [run_match(tea_project)] * 8
    assert len(list_index_files()) == 1


@pytest.mark.slow
def test_index_over_65536_skills_finds_match(environment):
    versions = {f"s{number}": 1 for number in range(70_000)}
    skill_index = index.SkillIndex(
        "many", "many", versions, lambda name: SkillText("", "tea" if name == "s9999" else "")
    )
    assert [hit.name for hit in skill_index.search_terms(parse_query("tea").weights)] == ["s9999"]


@pytest.mark.slow
def test_index_interrupted_build_resumes_from_saved_batches(environment):
    def read_or_interrupt(name):
        if name == "s2400":
            raise KeyboardInterrupt
        return SkillText("", "tea")

    def list_reused_skills(versions):
        """Finish the build, and return the names of the skills that were not read again."""
        skill_index = index.SkillIndex(
            "many", "many", versions, lambda name: SkillText("", "coffee")
        )
        return {hit.name for hit in skill_index.search_terms(parse_query("tea").weights)}

    versions = {f"s{number:04}": 1 for number in range(2500)}
    with pytest.raises(KeyboardInterrupt):
        index.SkillIndex("many", "many", versions, read_or_interrupt)
    assert list_reused_skills(versions | {"s1500": 2}) == set(sorted(versions)[:1000])
    assert [path.parent.name for path in list_index_files()] == ["index"]


WORDS = [f"word{number}" for number in range(120)]
PHRASES = st.lists(st.sampled_from(WORDS), min_size=1, max_size=120).map(" ".join)


@pytest.mark.slow
@settings(max_examples=25)
@given(
    st.lists(PHRASES, max_size=12), PHRASES | st.just(" ".join(WORDS)), st.sampled_from([0, 200])
)
def test_segment_packed_totals_equal_plain_sums(descriptions, task, empty_skill_count):
    """Test dense and sparse postings: empty skills make every term sparse."""
    texts = [SkillText("", text, text * 9) for text in descriptions] + [
        SkillText("")
    ] * empty_skill_count
    segment, (weights, _) = (
        Segment(build_arrays(texts, Vocabulary())),
        quantize_weights(parse_query(task).weights),
    )
    sums = [
        (sum(weight * segment.get_impact(number, code) for code, weight in weights.items()), number)
        for number in range(len(descriptions))
    ]
    expected = sorted((pair for pair in sums if pair[0]), key=lambda pair: -pair[0])
    assert list(segment.iter_scores_descending(weights)) == expected


@pytest.mark.slow
@settings(max_examples=25)
@given(st.lists(st.builds(SkillText, PHRASES, PHRASES, PHRASES), max_size=6), st.integers(0, 6))
def test_segment_joined_batches_equal_single_batch(texts, split_index):
    batches = [
        build_arrays(texts[:split_index], Vocabulary()),
        build_arrays(texts[split_index:], Vocabulary(), split_index),
    ]
    assert merge_batches(batches) == build_arrays(texts, Vocabulary())


def compute_naive_score(text, weight_by_word):
    """Return the weighted BM25 score of `text`, with no index and no quantization.

    The name, description and body must contain only space-separated terms with distinct stems.
    """
    head = [text.name, *text.description.split()]
    full_text = head + text.body.split()
    score = 0
    for word, weight in weight_by_word.items():
        head_count, full_count = head.count(word), full_text.count(word)
        head_score = head_count / (head_count + 0.13 + 0.87 * len(head) / 44)
        full_score = full_count / (full_count + 0.45 + 0.3 * len(full_text) / 400)
        score += weight * (head_score + 0.6 * full_score)
    return score


def generate_text(rng, name):
    """Return a random `SkillText` whose terms follow Zipf's law, for dense and sparse postings."""
    frequencies = [rank**-1.5 for rank in range(1, len(WORDS) + 1)]
    description = rng.choices(WORDS, frequencies, k=rng.randint(0, 40))
    body = rng.choices(WORDS, frequencies, k=rng.choice([0, 10, 200]))
    return SkillText(name, " ".join(description), " ".join(body))


def assert_search_matches_naive_scorer(skill_index, texts, task_text):
    task = parse_query(task_text)
    weight_by_word = {task.surface_forms[code]: weight for code, weight in task.weights.items()}
    scores = {name: compute_naive_score(text, weight_by_word) for name, text in texts.items()}
    expected = {name: score for name, score in scores.items() if score}
    actual = [(hit.name, hit.relevance_score) for hit in skill_index.search_terms(task.weights)]
    assert len(actual) == len(expected)
    assert actual == sorted(actual, key=lambda pair: (-pair[1], pair[0]))
    # Rounding to 6-bit impacts adds up to 1.3% of the total weight, and to integer weights 0.7%.
    assert dict(actual) == pytest.approx(expected, abs=0.02 * sum(task.weights.values()))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
def test_index_random_edits_and_queries_match_naive_scorer(seed):
    rng = random.Random(seed)
    texts = {f"s{number}": generate_text(rng, f"s{number}") for number in range(80)}
    versions = dict.fromkeys(texts, 0)
    # 2 edits go to the small segment, and 30 edits force a rebuild of the large segment.
    for version, edit_count in enumerate([0, 2, 2, 30, 2], 1):
        for number in rng.sample(range(90), edit_count):
            name = f"s{number}"
            texts[name], versions[name] = generate_text(rng, name), version
        deleted_name = rng.choice(sorted(texts))
        del texts[deleted_name], versions[deleted_name]
        skill_index = index.SkillIndex("random", "random", dict(versions), texts.__getitem__)
        for _ in range(6):
            words = rng.sample(WORDS[: rng.choice([10, len(WORDS)])], rng.randint(1, 8))
            assert_search_matches_naive_scorer(skill_index, texts, " ".join(words))
