"""Tests of `Host.check`, `create_skill`, `test_triggers`, `doctor`, `run_script` and `watch`."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from pathlib import Path

import pytest

from tests.support.expected_errors import expect_error


@pytest.fixture
def host(environment, monkeypatch):
    """Return a `Host` whose start directory is not the process's working directory."""
    monkeypatch.chdir(environment.home)
    return environment.create_host()


def test_check_warning_fails_only_with_strict(environment, host):
    path = environment.write_skill("tea", "See [the guide](guide.md).")
    report = host.check(".claude/skills/tea", targets="spec", ignore="dead-link")
    assert "dead-link" not in [diagnostic.rule for diagnostic in report.diagnostics]
    report = host.check(".claude/skills/tea")
    [diagnostic] = [item for item in report.diagnostics if item.rule == "dead-link"]
    assert (diagnostic.path, diagnostic.severity, report.file_count) == (str(path), "warning", 1)
    assert report.to_json()[0]["path"] == ".claude/skills/tea/SKILL.md"
    assert (report.passed, host.check(strict=True).passed) == (True, False)


def test_check_fix_does_not_follow_symlink_out_of_directory(environment, host):
    internal_path = environment.write_skill("b", frontmatter="Model: opus", under="download")
    original_text = internal_path.read_text()
    external_path = environment.write_file("~/download/notes.md", original_text)
    (environment.repo / "download/a").mkdir()
    (environment.repo / "download/a/SKILL.md").symlink_to(external_path)
    assert host.check("download", fix=True).fix_count == 1
    assert external_path.read_text() == original_text
    assert "model: opus" in internal_path.read_text()


def test_check_missing_path_raises(environment, host):
    with expect_error("not-found", environment.repo / "missing"):
        host.check("missing")


def test_check_unknown_target_raises(host):
    with expect_error("invalid-argument", "codex"):
        host.check(targets=["codex"])


@pytest.mark.parametrize(
    ("options", "expected_path"),
    [
        ({}, "repo/.claude/skills/tea/SKILL.md"),
        ({"scope": "personal"}, "home/.claude/skills/tea/SKILL.md"),
        ({"parent_directory": "kit"}, "repo/kit/tea/SKILL.md"),
    ],
)
def test_create_skill_writes_to_selected_directory(environment, host, options, expected_path):
    skill = host.create_skill("tea", description="Brews tea", **options)
    assert skill.to_json()["path"] == skill.path == str(environment.root / expected_path)
    assert "Brews tea" in (environment.root / expected_path).read_text()


@pytest.mark.parametrize(
    "options",
    [{"kind": ".."}, {"scope": "global"}, {"scope": "personal", "parent_directory": "kit"}],
    ids=str,
)
def test_create_skill_invalid_option_raises(host, options):
    with expect_error("invalid-argument"):
        host.create_skill("tea", **options)


def test_create_skill_unwritable_directory_raises_io_error(environment, host):
    environment.write_file("kit")
    with expect_error("io-error", "kit"):
        host.create_skill("tea", parent_directory="kit")


def test_trigger_tests_relative_prompts_path_resolves_against_start(environment, host):
    environment.write_skill("tea", frontmatter="description: Brew green tea")
    queries = ["brew green tea", "fix my bicycle"]
    environment.write_file("p.json", [{"query": text, "should_trigger": True} for text in queries])
    reports = host.test_triggers("tea", prompts_path="p.json")
    assert [(report.passed, report.winner) for report in reports] == [(True, "tea"), (False, None)]
    assert [report.to_json()["query"] for report in reports] == queries


def test_trigger_tests_prompts_path_without_name_raises(host):
    with expect_error("invalid-argument", "p.json"):
        host.test_triggers(prompts_path="p.json")


def test_doctor_reports_locations_and_problems(environment, host):
    path = environment.write_file(".claude/skills/bad/SKILL.md", b"\xff")
    report = host.doctor()
    assert (report.project_root, report.trusted) == (str(environment.repo), True)
    assert (str(path.parent.parent), "project", True, 1) in report.locations
    assert [problem.path for problem in report.problems] == [str(path)]
    assert report.to_json()["model"]["ready"] is report.model.ready is False


@pytest.mark.slow
def test_run_script_relative_input_resolves_against_start(environment, host):
    environment.write_skill("tea", frontmatter="user-invocable: false")
    environment.write_file(".claude/skills/tea/show.sh", 'cat "$1"; exit 3')
    environment.write_file("order.txt", "sencha")
    report = host.run_script("/tea", "show.sh", "order.txt", inputs="order.txt")
    assert (report.exit_code, report.stdout) == (3, "sencha")
    assert report.to_json()["exit_code"] == 3


def test_run_script_disabled_skill_raises(environment, host):
    environment.write_skill("tea")
    environment.write_file(".claude/skills/tea/show.sh", "true")
    host.set_enabled("tea", False)
    with expect_error("not-invocable", "tea"):
        host.run_script("tea", "show.sh")


def test_run_script_untrusted_project_raises(environment):
    environment.write_skill("tea")
    environment.write_file(".claude/skills/tea/show.sh", "true")
    with expect_error("permission-denied"):
        environment.create_host(trusted=False).run_script("tea", "show.sh")


async def test_watch_yields_current_skills_then_each_change(environment, host):
    environment.write_skill("tea", frontmatter="paths: '*.ts'")
    async with asyncio.timeout(30), aclosing(host.watch(iter(["app.ts"]))) as changes:
        assert [(skill.name, skill.state) for skill in await anext(changes)] == [("tea", "active")]
        host.set_enabled("tea", False)
        assert [skill.state for skill in await anext(changes)] == ["disabled"]


@pytest.mark.parametrize("parameter", ["dirs", "plugin_dirs"])
@pytest.mark.parametrize("directory", ["~/sk", Path("~/sk")])
def test_single_directory_is_one_element(environment, parameter, directory):
    workspace = environment.create_host(**{parameter: directory}).workspace
    assert getattr(workspace, parameter) == [str(environment.home / "sk")]


def test_single_touched_path_is_one_element(environment, host):
    expected = (str(environment.repo / "a.py"),)
    assert host.get_snapshot(Path("a.py")).files == expected
    assert host.conversation(files=Path("a.py")).files == expected


@pytest.mark.parametrize(
    ("method", "arguments", "parameter"),
    [
        ("update", [["a"]], "names"),
        ("remove", [["a"]], "names"),
        ("check", [[".claude"]], "paths"),
        ("run_script", ["a", "x.py", 3], "arguments"),
        ("get_snapshot", [3], "files"),
    ],
)
def test_wrong_element_type_names_parameter(environment, host, method, arguments, parameter):
    environment.write_skill("a")
    with expect_error("invalid-argument", f"`{parameter}`"):
        getattr(host, method)(*arguments)


def test_create_skill_expands_home_directory(environment, host):
    host.create_skill("tea", parent_directory="~/sk")
    assert (environment.home / "sk/tea/SKILL.md").is_file()


def test_check_on_reused_host_reads_new_files(environment, host):
    environment.write_skill("tea", frontmatter="paths: '*.zz'\ncontext: fork\nagent: helper")
    rules = {"dead-glob", "unknown-agent"}
    assert rules <= {diagnostic.rule for diagnostic in host.check().diagnostics}
    environment.write_file("x.zz")
    environment.write_file(".claude/agents/helper.md", "---\nname: helper\ndescription: A\n---\nB")
    with ThreadPoolExecutor(3) as executor:
        for future in [executor.submit(host.check) for _ in range(3)]:
            assert not rules & {diagnostic.rule for diagnostic in future.result().diagnostics}


async def test_run_with_entrypoint_and_replay_raises(host):
    with expect_error("invalid-argument", "`entrypoint`", "`replay`"):
        await host.run("task", entrypoint="main", replay="0" * 16)
