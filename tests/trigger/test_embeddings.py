"""Tests of `skillsd embeddings` and of matching with a small static model."""

import json
import random
import shutil
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest
from tokenizers import Tokenizer

from skillsd.settings.config import get_user_config_path
from skillsd.system import directories
from skillsd.system.step_limit import StepLimit
from skillsd.trigger.semantic.skill_vectors import BATCH_SIZE
from skillsd.trigger.semantic.subwords import SubwordTokenizer
from tests.support.expected_errors import expect_error
from tests.trigger.conftest import list_fired_skills
from tests.trigger.static_model import build_tokenizer_json, write_model

TASK = "разверни приложение"


@pytest.fixture
def model_directory(tmp_path):
    return write_model(tmp_path / "static model")


@pytest.fixture
def enabled_host(sample_project, model_directory):
    host = sample_project.create_host()
    host.enable_embeddings(model_directory)
    return host


@pytest.mark.parametrize("kind", ["Unigram", "WordPiece"])
def test_subword_tokenizer_equals_complete_tokenizer(environment, tmp_path, kind):
    rng = random.Random(0)

    def make_word(max_length):
        return "".join(rng.choices("abcdé語", k=rng.randint(1, max_length)))

    subwords = sorted({rng.choice(["", "▁"]) + make_word(4) for _ in range(900)})
    path = tmp_path / "tokenizer.json"
    path.write_text(build_tokenizer_json(kind, subwords))
    texts = [f"{make_word(9)} {make_word(9)}{rng.choice(['', 'z', 'ａ'])}" for _ in range(100)]
    encode = Tokenizer.from_file(str(path)).compile().encode
    expected = [list(filter(None, encode(text).ids)) for text in texts]
    tokenizer = SubwordTokenizer(str(path))
    assert [tokenizer.encode_texts([text])[0] for text in texts] == expected
    assert sum(map(len, expected)) > 2 * len(texts)


@pytest.mark.parametrize("kind", ["Unigram", "WordPiece"])
@pytest.mark.parametrize("is_quantized", [False, True])
def test_match_with_embeddings_fires_for_synonyms(sample_project, tmp_path, kind, is_quantized):
    host = sample_project.create_host()
    assert host.match(TASK) == host.match("combine paperwork") == []
    host.enable_embeddings(write_model(tmp_path / "model", kind, is_quantized=is_quantized))
    assert list_fired_skills(host, TASK) == ["deploy"]
    assert host.match("combine paperwork")[0].name == "pdf-forms"
    assert list_fired_skills(host, "why is this query slow?") == ["slow-queries"]
    for task in ("погода", "weather", "zebra", "", "\ud800 \0 ???"):
        assert list_fired_skills(host, task) == []
    host.disable_embeddings()
    assert host.match(TASK) == []


def test_match_with_embeddings_ignores_hidden_skill(sample_project, enabled_host):
    expected = enabled_host.match(TASK)
    sample_project.write_skill("ship", frontmatter="description: Ship the app\npaths: '*.go'")
    assert enabled_host.match(TASK) == expected
    assert "ship" in list_fired_skills(enabled_host, TASK, files=["a.go"])


def test_match_with_embeddings_after_edit_equals_empty_cache(sample_project, enabled_host):
    sample_project.write_skill("pdf-forms", frontmatter="description: Report the weather")
    matches = enabled_host.match("погода", limit=100)
    assert [match.name for match in matches] == ["pdf-forms", "deploy", "slow-queries"]
    shutil.rmtree(directories.get_cache_directory())
    assert sample_project.create_host().match("погода", limit=100) == matches


def test_prompt_with_embeddings_lists_similar_skill_first(sample_project, enabled_host):
    for number in range(100):
        sample_project.write_skill(f"a{number}", frontmatter="description: Brew tea")
    assert enabled_host.prompt("sluggish", budget=1500).described[0] == "slow-queries"


def test_match_with_embeddings_in_empty_catalog_returns_nothing(environment, model_directory):
    host = environment.create_host()
    host.enable_embeddings(model_directory)
    assert host.match(TASK) == []


@pytest.mark.parametrize("name", ["model.safetensors", "tokenizer.json"])
@pytest.mark.parametrize("length", [None, 0, 100, -10])
def test_damaged_model_gives_lexical_result_and_doctor_cause(
    sample_project, model_directory, name, length
):
    host = sample_project.create_host()
    expected = host.match("deploy the app")
    host.enable_embeddings(model_directory)
    assert host.doctor().embeddings == (True, str(model_directory))
    data = (model_directory / name).read_bytes()
    directory = shutil.copytree(model_directory, model_directory.with_name("damaged"))
    (directory / name).unlink()
    if length is not None:
        (directory / name).write_bytes(data[:length])
    with expect_error("no-embeddings", str(directory)):
        host.enable_embeddings(directory)
    assert host.doctor().embeddings.ready
    sample_project.write_config(f"[embeddings]\nmodel = {json.dumps(str(directory))}")
    assert host.match("deploy the app") == expected
    ready, detail = host.doctor().embeddings
    assert not ready and str(directory) in detail


def test_enable_embeddings_without_extra_raises(sample_project, model_directory, monkeypatch):
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    with expect_error("no-embeddings", "semantic", "tokenizers"):
        sample_project.create_host().enable_embeddings(model_directory)


@pytest.mark.parametrize("source", ["", "absent", "./a/b", "../..//x", "a/b/c"])
def test_enable_embeddings_unknown_source_raises(sample_project, source):
    with expect_error("not-found", repr(source)):
        sample_project.create_host().enable_embeddings(source)


def test_disable_embeddings_keeps_rest_of_config(sample_project, model_directory):
    original = b"\xef\xbb\xbf# Mine\r\n[match]\r\nthreshold = 0.4  # lower\r\n"
    sample_project.write_config("")
    path, host = Path(get_user_config_path()), sample_project.create_host()
    path.write_bytes(original)
    host.enable_embeddings(model_directory)
    assert path.read_bytes().startswith(original)
    assert host.disable_embeddings().model == str(model_directory)
    assert path.read_bytes().startswith(original) and b"model" not in path.read_bytes()
    assert host.disable_embeddings().model is None


def test_project_config_cannot_select_model(sample_project, model_directory):
    setting = f"[embeddings]\nmodel = {json.dumps(str(model_directory))}"
    sample_project.write_file("skillsd.toml", setting)
    host = sample_project.create_host()
    host.trust()
    assert host.match(TASK) == []


@pytest.fixture
def hub_requests(tmp_path, monkeypatch):
    """Serve the model `test/static` as the hub does, and return the list of requested paths."""
    write_model(tmp_path / "hub/test/static/resolve/main")
    paths = []

    class HubHandler(SimpleHTTPRequestHandler):
        def end_headers(self):
            paths.append(self.path)
            self.send_header("ETag", '"1"')
            self.send_header("X-Repo-Commit", "0" * 40)
            super().end_headers()

    handler = partial(HubHandler, directory=tmp_path / "hub")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", str(10**10))
        yield paths
        server.shutdown()


@pytest.mark.slow
def test_embeddings_command_downloads_only_on_enable(sample_project, hub_requests):
    sample_project.write_config('[embeddings]\nmodel = "test/static"')
    assert sample_project.run_json("match", TASK) == hub_requests == []
    error = sample_project.run_json("embeddings enable", "test/absent")["error"]
    assert error["code"] == "no-embeddings" and "test/absent" in error["message"]
    assert sample_project.run_json("embeddings enable")["model"] == "test/static"
    assert "/test/static/resolve/main/model.safetensors" in hub_requests
    assert all("/resolve/" in path for path in hub_requests)
    hub_requests.clear()
    assert sample_project.run_json("match", TASK)[0]["fires"]
    assert sample_project.run_json("embeddings disable")["enabled"] is False
    assert sample_project.run_json("embeddings enable", "test/static")["enabled"]
    assert hub_requests == []


def test_match_task_without_model_tokens_uses_lexical_score(sample_project, model_directory):
    host = sample_project.create_host()
    expected = host.match("Kubernetes staging")
    host.enable_embeddings(model_directory)
    assert host.match("Kubernetes staging") == expected != []


@pytest.fixture
def pending_project(sample_project, model_directory):
    """The sample project with embeddings enabled, and three batches of skills not yet embedded."""
    sample_project.wait_for_stable_files()
    sample_project.create_host().enable_embeddings(model_directory)
    for number in range(2 * BATCH_SIZE + 1):
        sample_project.write_skill(f"a{number}", frontmatter="description: Brew tea")
    sample_project.wait_for_stable_files()
    return sample_project


def test_match_with_step_limit_is_lexical_until_skills_are_embedded(pending_project):
    with StepLimit(lambda: 0):
        assert pending_project.create_host().match(TASK) == []
        assert list_fired_skills(pending_project.create_host(), "deploy with helm") == ["deploy"]
    for pending_count in (2 * BATCH_SIZE + 1, BATCH_SIZE + 1):
        ready, detail = pending_project.create_host().doctor().embeddings
        assert not ready and f"still loading: {pending_count} skills" in detail
        with StepLimit(lambda: 1):
            assert pending_project.create_host().match(TASK) == []
    assert pending_project.create_host().doctor().embeddings.ready
    with StepLimit(lambda: 0):
        matches = pending_project.create_host().match(TASK)
    shutil.rmtree(directories.get_cache_directory())
    assert pending_project.create_host().match(TASK) == matches != []


def test_match_with_step_limit_and_unindexed_vocabulary_is_lexical(sample_project, model_directory):
    sample_project.write_config(f"[embeddings]\nmodel = {json.dumps(str(model_directory))}")
    host = sample_project.create_host()
    with StepLimit(lambda: 0):
        assert host.match(TASK) == []
    assert list_fired_skills(host, TASK) == ["deploy"]


def test_match_with_step_limit_uses_embeddings_of_another_process(pending_project):
    host = pending_project.create_host()
    with StepLimit(lambda: 0):
        assert host.match(TASK) == []
    expected = pending_project.create_host().match(TASK)
    with StepLimit(lambda: 0):
        assert host.match(TASK) == expected != []
