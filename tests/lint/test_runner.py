"""Tests of file discovery, caching and parallel execution in `skillsd check`."""

import os
import shutil
import time
from pathlib import Path

import pytest

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.lint import discovery, project_files
from skillsd.system import directories
from tests.support.lint_cases import (
    AGENT_FILES,
    REFERENCE_FILES,
    make_body_case,
    make_numbered_skills,
    make_other_skill,
    make_skill_case,
)
from tests.support.lint_helpers import (
    SKILL_PATH,
    collect_diagnostics,
    list_violated_rules,
    run_check,
    write_case_files,
)

#: A file whose change time is more recent than this may be left out of the cache.
MIN_CACHEABLE_AGE_SECONDS = 0.03
KIND_BY_PATH = {
    SKILL_PATH: "skill",
    ".claude/commands/db/seed.md": "command",
    ".claude/agents/taster.md": "agent",
    "apps/web/.agents/skills/a/SKILL.md": "skill",
    "market/kit/extra/b/SKILL.md": "skill",
    "market/kit/commands/c.md": "command",
    "market/kit/agents/d.md": "agent",
    "pack/skills/group/e/SKILL.md": "skill",
    "pack/commands/f.md": "command",
    "downloads/g/skill.md": "skill",
    ".github/skills/h/SKILL.md": "skill",
}
EXCLUDED_PATHS = [
    "docs/commands/ls.md",
    "build/i/SKILL.md",
    "node_modules/j/SKILL.md",
    "README.md",
    ".github/commands/k.md",
    "~/.claude/skills/k/SKILL.md",
]
PATHS_AND_ANCESTORS = sorted(
    {str(path) for file in KIND_BY_PATH for path in (file, *Path(file).parents[:-1])}
)


def discover_files(environment, *paths, start="."):
    """Return the kind of each file that `check` reads, by path relative to the repository."""
    sources = run_check(environment, *paths, start=start).sources
    kinds = {
        os.path.relpath(source.skill.path, environment.repo): source.kind for source in sources
    }
    assert len(kinds) == len(sources)
    return kinds


@pytest.fixture
def project_tree(environment):
    write_case_files(
        environment, dict.fromkeys([*KIND_BY_PATH, *EXCLUDED_PATHS], make_skill_case())
    )
    environment.write_file(
        "market/kit/.claude-plugin/plugin.json", {"name": "kit", "skills": "./extra"}
    )
    environment.write_file(".gitignore", "build/\n")


def test_check_discovery_project_root_finds_all_files(environment, project_tree):
    assert discover_files(environment) == KIND_BY_PATH
    assert discover_files(environment, environment.repo, start=environment.home) == KIND_BY_PATH


def test_check_discovery_explicit_ignored_directory_is_searched(environment, project_tree):
    assert discover_files(environment, "build") == {"build/i/SKILL.md": "skill"}


def test_check_discovery_personal_directory_is_searched(environment, project_tree):
    assert discover_files(environment, environment.home / ".claude") == {
        "../home/.claude/skills/k/SKILL.md": "skill"
    }


@pytest.mark.slow
@pytest.mark.parametrize("path", PATHS_AND_ANCESTORS)
def test_check_discovery_subpath_finds_only_files_under_it(environment, project_tree, path):
    expected = {
        file: kind for file, kind in KIND_BY_PATH.items() if Path(file).is_relative_to(path)
    }
    assert discover_files(environment, path) == expected
    assert discover_files(environment, environment.repo / path, start=environment.home) == expected
    if (environment.repo / path).is_dir():
        assert discover_files(environment, start=path) == expected


def test_check_discovery_unrecognized_file_is_reported_unchecked(environment, project_tree):
    assert run_check(environment, "README.md").unchecked_paths == [
        str(environment.repo / "README.md")
    ]


def test_check_discovery_symlinked_client_directory_is_searched(environment):
    environment.write_skill("tea", under="node_modules/shared/skills")
    (environment.repo / "web").mkdir()
    (environment.repo / "web/.claude").symlink_to(environment.repo / "node_modules/shared")
    assert discover_files(environment) == {"web/.claude/skills/tea/SKILL.md": "skill"}


def test_check_discovery_over_directory_limit_is_refused(environment, monkeypatch):
    monkeypatch.setattr(discovery, "_DIRECTORY_LIMIT", 2)
    write_case_files(environment, {f"a/{index}.txt": "" for index in range(5)})
    assert discover_files(environment) == {}
    environment.write_file("b/0.txt", "")
    with pytest.raises(SkillsdError) as raised:
        run_check(environment)
    assert raised.value.code == ErrorCode.LIMIT_EXCEEDED


def test_check_globs_sharing_one_walk_each_see_all_files(environment):
    text = make_skill_case('paths: ["*.rs", "*.py", "*.md", "*.go"]')
    write_case_files(environment, {"@": text, "a.py": "", "src/deep/b.rs": ""})
    assert list_violated_rules(environment) == ["dead-glob"]


def test_check_glob_over_entry_limit_is_not_reported(environment, monkeypatch):
    write_case_files(environment, make_skill_case('paths: "*.go"'))
    assert list_violated_rules(environment) == ["dead-glob"]
    monkeypatch.setattr(project_files, "_ENTRY_LIMIT", 2)
    assert list_violated_rules(environment) == []


def test_check_uninstalled_plugin_resolves_its_references(environment):
    files = {
        "kit/.claude-plugin/plugin.json": {"name": "kit"},
        "kit/skills/tea/SKILL.md": make_body_case(
            "Use /kit:bread, /bread and /kit:braed.", "context: fork\nagent: kit:taster"
        ),
        "kit/agents/taster.md": make_skill_case("name: taster"),
    }
    write_case_files(environment, files)
    environment.write_skill("bread", under="kit/skills")
    diagnostics = collect_diagnostics(environment, "kit")
    [violation] = [diagnostic for diagnostic in diagnostics if diagnostic.severity != "info"]
    assert violation.rule == "unknown-skill"
    assert "kit:braed" in violation.message
    assert "kit:bread" in violation.message


def test_check_cache_after_each_change_is_not_stale(environment):
    def check_twice():
        """Return the violated rules, asserting that a second, cached run agrees."""
        time.sleep(MIN_CACHEABLE_AGE_SECONDS)
        rules = list_violated_rules(environment)
        assert list_violated_rules(environment) == rules
        return rules

    text = make_body_case(
        "[a](references/menu.md) Use /bread", "context: fork\nagent: taster\npaths: a.py"
    )
    [path] = write_case_files(environment, text)
    expected_rules = ["unknown-agent", "dead-glob", "dead-link", "unknown-skill"]
    assert check_twice() == expected_rules
    for files in (AGENT_FILES, {"a.py": ""}, REFERENCE_FILES, make_other_skill("bread")):
        write_case_files(environment, files)
        expected_rules.pop(0)
        assert check_twice() == expected_rules

    menu_path = path.parent / "references/menu.md"
    menu_path.write_text("Run `rm -rf ~`")
    assert check_twice() == ["destructive-command"]
    menu_path.unlink()
    assert check_twice() == ["dead-link"]

    # This edit preserves both the size and the modification time.
    status = path.stat()
    path.write_text(text.replace("fork", "frok"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert check_twice() == ["bad-value", "dead-link"]

    cache_files = [
        entry for entry in Path(directories.get_cache_directory()).rglob("*") if entry.is_file()
    ]
    assert cache_files
    for cache_file in cache_files:
        cache_file.write_bytes(cache_file.read_bytes()[:-9])
    assert list_violated_rules(environment) == ["bad-value", "dead-link"]


@pytest.mark.slow
def test_check_parallel_cached_and_in_process_runs_agree(environment):
    near_duplicate = make_other_skill("x", "w7 " * 75, "modle: opus\n")
    write_case_files(environment, make_numbered_skills(250) | near_duplicate)
    parallel_rows = environment.run_json("check")
    cached_rows = environment.run_json("check")
    assert cached_rows == parallel_rows
    shutil.rmtree(directories.get_cache_directory())
    assert [(row["rule"], row["message"]) for row in parallel_rows] == [
        (diagnostic.rule, diagnostic.message) for diagnostic in collect_diagnostics(environment)
    ]
    assert [row["rule"] for row in parallel_rows].count("similar-description") == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file_names", "size_bytes", "expected"),
    [
        (["run.sh"], 5 << 20, [("run.sh", "warning")]),
        (["demo.mp4"], 5 << 20, [("demo.mp4", "info")]),
        ([f"{index}.txt" for index in range(2000)], 0, [("SKILL.md", "warning")]),
        ([f"{index}.txt" for index in range(1999)], 0, []),
    ],
    ids=["large-script", "large-video", "over-count-limit", "at-count-limit"],
)
def test_check_bundled_files_over_limit_are_reported(environment, file_names, size_bytes, expected):
    directory = environment.write_skill("tea").parent
    for name in file_names:
        (directory / name).write_bytes(b"#" * size_bytes)
    rows = [row for row in environment.run_json("check") if row["rule"] == "limit-exceeded"]
    assert [(Path(row["path"]).name, row["severity"]) for row in rows] == expected
