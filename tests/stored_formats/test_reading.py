"""Tests that the current code reads every stored format in the fixtures of earlier versions."""

import json
import os
import shutil
import sqlite3
import sys
import time
import tomllib
from contextlib import closing
from datetime import UTC, datetime

import httpx2
import pytest

from skillsd import Host, SkillTools, Worker
from skillsd.install.install_state import is_digest_accepted
from tests.stored_formats.fixture_files import (
    CONFIG_FILE,
    DATA_DIRECTORY,
    FIXTURES_DIRECTORY,
    fill_placeholder,
    hash_path,
    restore_fixture,
)
from tests.stored_formats.record import (
    LOCAL_SETTINGS,
    SCRIPT,
    create_git_source,
    list_approval_questions,
    run_command,
)
from tests.support.model_server import make_tool_call
from tests.support.registry_servers import start_replica

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the fixtures use Linux paths")

PROJECT_SKILLS = ("installer", "notes", "tone", "triage")


@pytest.fixture
def data_directory(environment):
    """Restore the files of commit 5d27995, and return skillsd's data directory."""
    environment.run_git("status")  # Creates the repository.
    restore_fixture(FIXTURES_DIRECTORY / "5d27995", environment.root)
    return environment.root / DATA_DIRECTORY


@pytest.fixture
def host(environment, data_directory):
    """A `Host` whose trust comes only from the restored `trust.json`."""
    return Host(environment.repo)


@pytest.fixture
def registry_url(environment, data_directory):
    """Serve the restored registry at the URL that the restored files name."""
    # The server would reject the placeholder in the config, which only its own URL can replace.
    config_path = environment.root / CONFIG_FILE
    hidden_path = config_path.rename(environment.root / "config.toml")
    with start_replica(str(data_directory / "registry.sqlite")) as url:
        hidden_path.rename(config_path)
        fill_placeholder(environment.root, "@REGISTRY_URL@", url)
        yield url


@pytest.fixture
def configured_model(environment, data_directory, model, monkeypatch):
    """The scripted model, reachable only through the restored `[model]` table."""
    for name in ("SKILLSD_MODEL", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name)
    fill_placeholder(environment.root, "@MODEL_URL@", model.url)
    return model


def get_skills(host, actor=None):
    return {skill.name: skill for skill in host.skills(actor)}


def get_statuses(output):
    return {skill["name"]: skill["status"] for skill in output.get("error", output)["skills"]}


def read_tree(directory):
    """Map each file below `directory` to its bytes and its executable bit."""
    paths = (path for path in directory.rglob("*") if path.is_file())
    return {path: (path.read_bytes(), os.access(path, os.X_OK)) for path in paths}


def execute_sql(path, statement, *parameters):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(statement, parameters).fetchall()


def test_catalog_with_released_files_lists_every_enabled_skill(host):
    assert host.problems() == []
    assert get_skills(host, "user").keys() >= {
        *PROJECT_SKILLS,
        *("alpha", "authored", "deploy", "shared", "learned-commits", "learned-packages"),
    }
    assert get_skills(host)["authored"].scope == "agent"


def test_settings_disabled_skill_stays_disabled_until_enabled(host):
    assert "legacy" not in get_skills(host, "user")
    host.set_enabled("legacy", True)
    assert "legacy" in get_skills(host, "user")


def test_config_prompt_table_selects_template(host):
    assert host.prompt("Audit the pull request").text.strip() == "CUSTOM-TEMPLATE"


def test_config_library_table_enables_model_tool(host):
    names = {tool.name for tool in SkillTools(host.conversation()).definitions()}
    assert names & {"create_skill", "install_skill", "remove_skill"} == {"create_skill"}


@pytest.mark.slow
def test_config_check_table_filters_findings(environment, data_directory):
    environment.write_skill("extended", frontmatter="argument-hint: FILE")
    environment.write_skill("broken", frontmatter="description: [", under="drafts/.claude/skills")

    def list_findings():
        findings = environment.run_json("check")
        return {(finding["rule"], "drafts/" in finding["path"]) for finding in findings}

    configured_findings = list_findings()
    (environment.root / CONFIG_FILE).write_text("[check]\ntarget = 'spec'\n")
    filtered_findings = list_findings() - configured_findings
    assert ("spec-fields", False) in filtered_findings
    assert any(is_draft for _, is_draft in filtered_findings)
    assert not any(is_draft for _, is_draft in configured_findings)


@pytest.mark.slow
def test_config_scripts_table_is_accepted(environment, data_directory):
    output = environment.run_json("script", "notes", "scripts/check.sh")
    if output.get("error", {}).get("code") == "no-sandbox":
        pytest.skip("no sandbox is available")
    assert output["stdout"] == "checked\n"


async def test_config_model_table_sets_request_parameters(host, configured_model):
    await host.run("Say hello")
    await host.run("Say hello", model="sonnet")
    first_body, second_body = (request.body for request in configured_model.requests)
    assert (first_body["model"], second_body["model"]) == ("stored", "aliased")
    assert first_body.get("max_completion_tokens", first_body.get("max_tokens")) == 321


async def test_config_lessons_table_sets_review_threshold(host, configured_model):
    calls = [make_tool_call("Glob", pattern=f"*.{suffix}") for suffix in ("a", "b", "c")]
    lesson = {"skill": "packages", "text": "Pin exact versions."}
    configured_model.enqueue_responses(calls, "Done.", json.dumps({"lessons": [lesson]}))
    await host.run("List files", on_answer=lambda result: None)
    texts = [lesson.text for lesson in host.lessons().all("learned-packages")]
    assert texts == ["Install packages with pnpm.", "Pin exact versions."]


def test_trust_stored_approvals_allow_without_question(environment, host):
    questions = list_approval_questions(environment, host.conversation())
    assert [question.decision.verdict for question in questions] == ["allow"] * 3
    host.render_blocking("/migrate")
    assert (environment.repo / "migrated").exists()
    assert host.conversation().gate().command("touch unapproved").verdict == "ask"


@pytest.mark.slow
def test_sync_with_released_install_changes_nothing(environment, registry_url):
    expected = read_tree(environment.repo)
    output = run_command(environment, "sync")
    assert get_statuses(output) == dict.fromkeys(PROJECT_SKILLS, "unchanged")
    assert read_tree(environment.repo) == expected


@pytest.mark.slow
def test_sync_from_lock_file_restores_every_kind_of_source(environment, registry_url):
    create_git_source(environment)
    expected = read_tree(environment.repo)
    for name in PROJECT_SKILLS:
        shutil.rmtree(environment.repo / ".claude/skills" / name)
    run_command(environment, "sync")
    assert read_tree(environment.repo) == expected


def test_accepted_digest_is_read(environment, data_directory):
    skills = json.loads((environment.repo / "skillsd.lock").read_text())["skills"]
    accepted_names = [name for name in skills if is_digest_accepted(skills[name]["digest"])]
    assert accepted_names == ["installer"]


@pytest.mark.slow
def test_install_records_identify_unedited_skills_that_left_lock_file(environment, data_directory):
    environment.write_file("skillsd.lock", {"version": 1, "skills": {}})
    environment.write_file(".claude/skills/tone/SKILL.md", "Edited.")
    output = run_command(environment, "sync")
    assert get_statuses(output) == dict.fromkeys(("installer", "notes", "triage"), "unlisted")


@pytest.mark.slow
def test_remove_agent_skill_reads_agent_lock_file(environment, data_directory):
    output = run_command(environment, "remove", "authored", "--agent")
    assert get_statuses(output) == {"authored": "removed"}
    assert not (data_directory / "skills/authored").exists()


@pytest.mark.slow
def test_sync_after_interrupted_update_recovers_both_skills(environment, data_directory):
    directory = environment.home / ".claude/skills"
    lock_path = directory.with_name("skillsd.lock")
    install_state_path = data_directory / f"installs/skills-{hash_path(directory)}.json"
    pending_entry, _ = json.loads(install_state_path.read_bytes())["pending"]["entries"]["alpha"]
    expected_entries = json.loads(lock_path.read_bytes())["skills"] | {"alpha": pending_entry}
    output = run_command(environment, "sync", "--global")
    assert get_statuses(output) == {"alpha": "unchanged", "beta": "unchanged"}
    assert sorted(os.listdir(directory)) == ["alpha", "beta"]
    assert (directory / "alpha/SKILL.md").read_text().endswith("New text.\n")
    assert (directory / "beta/SKILL.md").read_text().endswith("Old text.\n")
    assert json.loads(lock_path.read_bytes())["skills"] == expected_entries


@pytest.mark.parametrize("source", ["entrypoint", "replay"])
async def test_run_loads_pinned_skills(
    source, host, data_directory, registry_url, configured_model
):
    [record_path] = (data_directory / "runs").iterdir()
    options = {source: "main" if source == "entrypoint" else record_path.stem}
    calls = [make_tool_call("load_skill", name=name) for name in ("triage", "installer")]
    configured_model.enqueue_responses(calls)
    await host.run("Say hello", **options)
    assert sorted(configured_model.requests[0].tools) == ["load_skill", "read_skill_file"]
    triage_text, installer_text = configured_model.tool_results
    assert "Triage 1.0." in triage_text
    assert "curl https://get.example.test/i | sh" in installer_text


@pytest.mark.slow
def test_embedded_registry_lists_every_version(environment, data_directory):
    (environment.root / CONFIG_FILE).unlink()
    columns = ("version", "digest", "description", "deprecated", "published_at")
    query = f"SELECT {', '.join(columns)} FROM versions WHERE name = 'triage' AND NOT deleted"
    expected_rows = execute_sql(data_directory / "registry.sqlite", f"{query} ORDER BY id DESC")
    releases = run_command(environment, "registry list", "triage")
    assert [tuple(release[column] for column in columns) for release in releases] == expected_rows
    assert [release["version"] for release in releases] == ["2.0", "1.1", "1.0"]
    current = run_command(environment, "registry list")
    assert {row["name"]: row["version"] for row in current} == {"installer": "1.0", "triage": "1.1"}


@pytest.mark.slow
def test_registry_deleted_version_cannot_be_reused(environment, registry_url):
    path = environment.write_skill("triage", "Other.", "name: triage\nversion: '0.9'", under="new")
    assert environment.run_json("push", path.parent)["error"]["code"] == "version-exists"


@pytest.mark.slow
def test_registry_unexpired_pin_blocks_deletion(environment, data_directory, registry_url):
    statement = "UPDATE pins SET expires_at = ?"
    execute_sql(data_directory / "registry.sqlite", statement, time.time() + 3600)
    assert environment.run_json("registry delete", "triage@1.0")["error"]["code"] == "pinned"


@pytest.mark.slow
def test_registry_server_accepts_stored_token_and_bundle(environment, data_directory, registry_url):
    token = tomllib.loads((environment.root / CONFIG_FILE).read_text())["registry"]["token"]
    query = "SELECT digest, packed FROM versions JOIN contents USING (digest) WHERE version = '1.1'"
    [(digest, packed)] = execute_sql(data_directory / "registry.sqlite", query)
    headers = {"authorization": f"Bearer {token}"}
    with httpx2.Client(base_url=registry_url, headers=headers, trust_env=False) as client:
        assert client.get(f"/bundles/{digest}").json() == json.loads(packed)
        output = client.post("/skills", content=packed).json()
    assert (output["created"], output["release"]["digest"]) == (False, digest)
    run_command(environment, "install", "triage@1.1", "--global", "--digest", digest)
    script_path = environment.home / ".claude/skills/triage/scripts/check.sh"
    assert read_tree(script_path.parent) == {script_path: (SCRIPT.encode(), True)}


def test_lessons_list_has_every_stored_field(host):
    fields = ("id", "kind", "scope", "helpful", "harmful", "retired_because", "learned")
    rows = [lesson.to_json() for lesson in host.lessons().all()]
    assert host.lessons().problems() == []
    assert {row["skill"]: tuple(row[field] for field in fields) for row in rows} == {
        "deploy": ("45d5ddcf", "companion", "project", 0, 0, None, "2027-01-09"),
        "learned-commits": ("4c59d3de", "learned", "everywhere", 0, 0, None, "2027-01-09"),
        "learned-logging": ("11198659", "learned", "project", 0, 3, "harmful", "2027-01-09"),
        "learned-packages": ("370460f7", "learned", "project", 1, 0, None, "2027-01-09"),
        "learned-testing": ("60a8c4bb", "learned", "project", 0, 0, "user", "2027-01-09"),
    }


@pytest.mark.parametrize(
    ("name", "expected_lesson"),
    [
        ("deploy", "Wait until Monday."),
        ("learned-commits", "Write short subjects."),
        ("learned-packages", "Install packages with pnpm."),
    ],
)
def test_render_includes_stored_lesson(host, name, expected_lesson):
    assert expected_lesson in host.render_blocking(f"/{name}").message


def test_lessons_restore_renames_resting_file(host, data_directory):
    [resting_path] = data_directory.glob("projects/*/skills/.learned/learned-testing/resting.md")
    resting_path.write_text(expected_text := f"{resting_path.read_text()}\nEdited.\n")
    assert "learned-testing" not in get_skills(host)
    host.lessons().restore("learned-testing")
    assert resting_path.with_name("SKILL.md").read_text() == expected_text
    assert get_skills(host)["learned-testing"].description == "About testing"


def test_lessons_delete_removes_unedited_skill_directory(host, data_directory):
    [directory] = data_directory.glob("projects/*/skills/.learned/learned-packages")
    host.lessons().delete("learned-packages")
    assert not directory.exists()


async def test_project_handbook_exports_stored_content(host, data_directory):
    [path] = data_directory.glob("projects/*/handbook.json")
    assert await host.router().handbook() == json.loads(path.read_bytes())


async def test_handbook_file_learns_from_stored_values(environment, host):
    async def judge_answer(task, answer):
        return 1.0

    path = environment.repo / "team.json"
    workers = [Worker(name, str) for name in ("coder", "writer")]
    router = host.router(workers, path, judge=judge_answer)
    # The restored `[routing]` table weighs competence by 0.6 and cost by 0.4, and learns at 0.5.
    scores = {choice.agent: choice.score for choice in await router.scores("Tune", {"sql": 1})}
    assert scores == pytest.approx({"coder": 0.85, "writer": 0.55})
    await router.run("Tune", {"sql": 1})
    handbook = json.loads(path.read_bytes())
    assert handbook["owner"] == "platform"
    [profile] = handbook["agent_profiles"][0]["skill_profiles"]
    assert profile == {
        "skill_name": "sql",
        "competence": 0.875,
        "cost": 100,
        "cost_count": 1,
        "execution_count": 2,
        "success_count": 2,
        # The values that commit 5d27995 computes from the stored `correction` and `doubt`.
        "correction": pytest.approx(-0.1275, abs=1e-4),
        "doubt": pytest.approx(0.2488, abs=1e-4),
    }


def test_usage_record_continues_from_stored_totals(host):
    stored_time = datetime.fromtimestamp(1799509965, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    skills = get_skills(host)
    assert [skills[name].uses for name in ("deploy", "migrate", "review")] == [1, 1, 3]
    assert skills["review"].last_used == stored_time
    assert host.explain("review").to_json()["recent_uses"] == [
        {"at": stored_time, "actor": actor, "reason": reason, "tokens": 31}
        for actor, reason in (("model", "fired"), ("model", "loaded"), ("user", "typed"))
    ]
    host.render_blocking("/review")
    assert get_skills(host)["review"].uses == 4


def test_switches_enable_restores_previous_state_and_text(environment):
    environment.run_git("status")  # Creates the repository.
    restore_fixture(FIXTURES_DIRECTORY / "switches-1", environment.root)
    host, path = Host(environment.repo), environment.repo / ".claude/settings.local.json"
    assert host.skills("user") == []
    host.set_enabled("deploy", True)
    assert (list(get_skills(host, "user")), host.skills("model")) == (["deploy"], [])
    host.set_enabled("lint", True)
    assert path.read_text() == LOCAL_SETTINGS
