"""Tests of which skills `skillsd install` takes from a source, and of their names."""

import io

import pytest

from skillsd.cli import output
from tests.support.builders import (
    assert_refused,
    get_statuses,
    make_skill_files,
    make_skill_text,
    read_installed_files,
    write_files,
)


def make_skills(*directories):
    return {
        f"{path}/SKILL.md": make_skill_text(path.rpartition("/")[2], path) for path in directories
    }


def test_install_root_skill_with_others_installs_all_or_names_the_rest(cli, source_factory):
    source = source_factory(make_skill_files("root") | make_skills("skills/a", "skills/b"))
    result = cli.run_json("install", source)
    assert get_statuses(result) == {"root": "installed"}
    assert [skill["name"] for skill in result["skipped"]] == ["a", "b"]
    assert sorted(get_statuses(cli.run_json("install", source, "--all"))) == ["a", "b", "root"]


def test_install_all_skips_root_plugin_that_would_repeat_its_skills(cli, source_directory):
    files = make_skill_files("root") | make_skills("skills/a", "skills/b")
    write_files(source_directory, files | {".claude-plugin/plugin.json": '{"name": "root"}'})
    result = cli.run_json("install", source_directory, "--all")
    assert sorted(get_statuses(result)) == ["a", "b"]
    assert [skill["name"] for skill in result["skipped"]] == ["root"]
    assert get_statuses(cli.run_json("update")) == {"a": "unchanged", "b": "unchanged"}
    result = cli.run_json("install", source_directory, "--skill", "root")
    assert get_statuses(result) == {"root": "installed"}


def test_install_all_skips_and_lists_skills_not_meant_for_users(cli, source_directory):
    real_skills = ["skills/a", "skills/test", "skills/examples/b", "plugins/evals/skills/c"]
    reasons = {
        "tests/fixtures/d": "fixture",
        "packages/x/__tests__/skills/e": "fixture",
        "template": "template",
        "templates/f": "template",
        "examples/g": "example",
        "skills/.archive/h": "archived",
        ".cursor/skills/a": "mirror",
        ".new-client/skills/a": "mirror",
        "docs/zh-CN/skills/a": "mirror",
    }
    files = make_skills(*real_skills, *reasons, "skills/a/part", "node_modules/i", "env/lib/j")
    files["skills/k/SKILL.md"] = make_skill_text("k", metadata="{internal: true}")
    write_files(source_directory, files | {"env/pyvenv.cfg": ""})
    text = cli.run_text("install", source_directory, "--all", "--dry-run")
    result = cli.run_json("install", source_directory, "--all")
    assert sorted(get_statuses(result)) == ["a", "b", "c", "test"]
    skipped = {skill["source"]: skill["skip_reason"] for skill in result["skipped"]}
    for path, reason in (reasons | {"skills/k": "internal"}).items():
        assert reason in skipped.pop(str(source_directory / path))
        assert f"Skipped {source_directory / path}:" in text
    assert skipped == {}
    result = cli.run_json("install", source_directory, "--skill", "k", "-s", "fixtures/d")
    assert get_statuses(result) == {"k": "installed", "d": "installed"}


def test_install_only_skipped_skills_lists_sources_that_install(cli, source_directory):
    write_files(source_directory, make_skills("tests/a"))
    result = cli.run_failing("install", source_directory, "--all")
    assert_refused(result, "no-skill", str(source_directory / "tests/a"))
    assert get_statuses(cli.run_json("install", source_directory / "tests/a")) == {"a": "installed"}


@pytest.mark.parametrize(
    ("directories", "expected_names"),
    [
        (["x", "y"], ["x", "y"]),
        (["plugins/github/skills/a", "plugins/sales/skills/a"], ["github-a", "sales-a"]),
        (["A", "a"], ["A", "notes-2"]),
    ],
)
def test_install_all_shared_name_installs_both_under_stable_names(
    environment, cli, source_directory, directories, expected_names
):
    files = {f"{path}/SKILL.md": make_skill_text(body=path) for path in directories}
    cli.run_json("install", write_files(source_directory, files), "--all")
    expected_paths = [f"{name}/SKILL.md" for name in expected_names]
    assert read_installed_files(environment) == dict(
        zip(expected_paths, files.values(), strict=True)
    )
    statuses = get_statuses(cli.run_json("install", source_directory, "--all"))
    assert statuses == dict.fromkeys(expected_names, "unchanged")


def test_install_skill_option_unknown_or_ambiguous_is_refused(cli, source_directory):
    write_files(source_directory, make_skills("x/review", "y/review"))
    assert_refused(
        cli.run_failing("install", source_directory, "-s", "reveiw"), "no-skill", "review"
    )
    assert_refused(cli.run_failing("install", source_directory, "-s", "review"), "several-skills")


def test_install_on_terminal_prompts_with_descriptions(
    environment, cli, source_directory, monkeypatch
):
    write_files(source_directory, make_skills("a", "b", "c", "d", "tests/e"))
    monkeypatch.setattr(output, "is_interactive", lambda: True)
    monkeypatch.setattr("sys.stdin", io.StringIO("5\n1-2, d\n"))
    text = cli.run_text("install", source_directory)
    assert "3  c  About c" in text and "from 1 to 4" in text
    assert sorted(read_installed_files(environment)) == [f"{name}/SKILL.md" for name in "abd"]


def test_list_source_skills_returns_candidates_that_install_accepts(
    environment, cli, source_directory
):
    host = environment.create_host()
    skills = host.list_source_skills(
        write_files(source_directory, make_skills("a", "b", "tests/c"))
    )
    assert [(skill.name, skill.description, skill.skip_reason) for skill in skills] == [
        ("a", "About a", None),
        ("b", "About b", None),
        ("c", "About c", "a test fixture"),
    ]
    assert "About b" in cli.run_text("install", source_directory, "--list")
    assert [
        report.name for report in host.install(source_directory, skills=[skills[1].source])
    ] == ["b"]
