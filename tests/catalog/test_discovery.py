"""Tests of skill discovery in `Host`: scopes, precedence, symlinks, activation and plugins."""

import os
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skillsd import Host
from skillsd.catalog import discovery
from skillsd.catalog.path_patterns import matches_paths
from skillsd.catalog.path_prefilter import can_match_path
from skillsd.system import directories
from tests.support.expected_errors import expect_error


def list_states(host, files=()):
    return [(skill.name, skill.scope, skill.state) for skill in host.skills(files=files)]


def test_discovery_same_name_in_every_scope_follows_precedence(environment):
    environment.write_settings(disableBundledSkills=False)
    locations = [
        ("enterprise", environment.managed / ".claude/skills"),
        ("personal", "~/.claude/skills"),
        ("personal", "~/.agents/skills"),
        ("project", ".claude/skills"),
        ("project", ".agents/skills"),
        ("nested", "web/.claude/skills"),
        ("agent", directories.get_agent_skills_directory()),
        ("extra", environment.root / "later"),
        ("extra", environment.root / "earlier"),
    ]
    paths = [environment.write_skill("draft", under=directory) for _, directory in locations]
    host = environment.create_host(dirs=[environment.root / "earlier", environment.root / "later"])
    for (scope, _), path in zip(locations, paths, strict=True):
        skill = host.explain("draft", ["web/a.ts"]).skill
        assert (skill.scope, skill.path) == (scope, str(path))
        if path == paths[-2]:
            [warning] = map(str, host.problems())
            assert str(paths[-1]) in warning and str(path) in warning
        path.unlink()
    assert host.explain("draft").skill.scope == "bundled"
    environment.write_file(".claude/commands/draft.md", "Project command")
    assert host.explain("draft").skill.scope == "project"


def test_discovery_broken_skill_is_reported_and_shadows_nothing(environment):
    broken = environment.write_file("~/.claude/skills/a/SKILL.md", b"caf\xe9")
    environment.write_skill("a")
    os.mkfifo(environment.write_file(".claude/skills/pipe/x").with_name("SKILL.md"))
    environment.write_file(".claude/skills/device/x").with_name("SKILL.md").symlink_to("/dev/zero")
    host = environment.create_host()
    assert list_states(host) == [
        ("a", "project", "active"),
        ("a", "personal", "broken"),
        ("device", "project", "broken"),
        ("pipe", "project", "broken"),
    ]
    problem = host.problems()[0]
    assert (problem.path, problem.line) == (str(broken), 1)
    assert "UTF-8" in problem.message


def test_discovery_symlinked_root_or_cycle_loads_skill_once(environment):
    path = environment.write_skill("a", under=".agents/skills")
    (path.parent / "cycle").symlink_to(".")
    (environment.repo / ".claude").mkdir()
    (environment.repo / ".claude/skills").symlink_to("../.agents/skills")
    host = environment.create_host()
    assert (list_states(host), host.problems()) == ([("a", "project", "active")], [])


def test_discovery_untrusted_project_rejects_external_symlinks(environment):
    secret = environment.write_file("~/secret/SKILL.md", "private")
    skills_directory = environment.write_skill("valid").parent.parent
    (skills_directory / "directory").symlink_to(secret.parent)
    environment.write_file(skills_directory / "file/x").with_name("SKILL.md").symlink_to(secret)
    environment.write_file(".claude/commands/x").with_name("command.md").symlink_to(secret)
    host = environment.create_host(trusted=False)
    assert [skill.name for skill in host.skills("user")] == ["valid"]
    assert "private" not in repr(host.skills())
    assert ["skillsd trust" in problem.message for problem in host.problems()] == [True] * 3
    host.trust()
    assert len(host.skills("user")) == 2


def test_render_extra_directory_in_untrusted_project_is_denied(environment):
    environment.write_skill("inside", "!`echo hi`", under="skills")
    environment.write_skill("outside", "!`echo hi`", under=environment.root / "external")
    host = environment.create_host(
        trusted=False, dirs=[environment.repo / "skills", environment.root / "external"]
    )
    assert host.render_blocking("/outside").text == "hi\n"
    with expect_error("permission-denied", "trust"):
        host.render_blocking("/inside")


def test_render_nested_repository_requires_separate_trust(environment):
    environment.write_skill("n", "!`echo hi`", under="clone/.claude/skills")
    (environment.repo / "clone/.git").mkdir()
    host = environment.create_host()
    with expect_error("permission-denied", "trust"):
        host.render_blocking("/n", files=["clone/x"])
    subjects = []
    host.render_blocking(
        "/n", files=["clone/x"], ask=lambda question: subjects.append(question.subject) or "always"
    )
    assert subjects == [str(environment.repo / "clone")]


def test_preview_name_with_accent_or_space_resolves(environment):
    environment.write_skill(unicodedata.normalize("NFD", "café"), "A $0")
    environment.write_skill("my", "B $0")
    environment.write_skill("my notes", "C $0")
    host = environment.create_host()
    texts = [host.preview(f"/{name} x").text for name in ("café", "my", "my notes")]
    assert texts == ["A x\n", "B x\n", "C x\n"]


def test_preview_nested_variants_lists_only_model_invocable(environment):
    environment.write_skill("s")
    environment.write_skill("s", under="web/.claude/skills")
    environment.write_skill(
        "s", frontmatter="disable-model-invocation: true", under="api/.claude/skills"
    )
    message = environment.create_host().preview("/s", files=["web/a", "api/a"]).message
    assert "`web:s`" in message and "api:s" not in message


def test_active_skills_matching_file_returns_reasons(environment):
    environment.write_skill("always")
    environment.write_skill("go", frontmatter="paths: '*.go'")
    environment.write_skill("web", under="web/.claude/skills")
    host = environment.create_host()
    by_glob, by_directory = host.active_skills("web/x.go")
    assert (by_glob.skill.name, by_directory.skill.name) == ("go", "web")
    assert "web/x.go" in by_glob.reason and "*.go" in by_glob.reason
    assert "web" in by_directory.reason and "x.go" not in by_directory.reason
    assert host.active_skills("x.py") == []


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("Skill", []),
        ("Skill(ship)", ["café", "ship-it"]),
        ("Skill(/ship *)", ["café", "ship-it"]),
        ("Skill(skill:ship:*)", ["café", "ship-it"]),
        ("Skill(ship*)", ["café"]),
        ("Skill(*-it)", ["café", "ship"]),
        ("Skill(release)", ["café", "ship"]),
        ("Skill(cafe\u0301)", ["ship", "ship-it"]),
        ("Skill(ship prod)", ["café", "ship", "ship-it"]),
    ],
)
def test_skills_deny_rule_hides_matching_skills(environment, rule, expected):
    environment.write_skill("café")
    environment.write_skill("ship")
    environment.write_skill("ship-it", frontmatter="name: release")
    environment.write_settings(permissions={"deny": [rule]})
    assert [skill.name for skill in environment.create_host().skills("model")] == expected


@pytest.mark.parametrize("path", ["cmd/x.go", "{root}/link/cmd/x.go", "a/../x.go"])
def test_paths_touched_file_in_any_notation_activates_skill(environment, path):
    environment.write_skill("go", frontmatter='paths: ["**/*.go"]')
    (environment.root / "link").symlink_to(environment.repo)
    files = [path.format(root=environment.root)]
    assert list_states(environment.create_host(), files) == [("go", "project", "active")]


def test_paths_touched_file_outside_project_leaves_skill_dormant(environment):
    environment.write_skill("go", frontmatter='paths: ["**/*.go"]')
    host = environment.create_host()
    assert list_states(host, [environment.home / "x.go"]) == [("go", "project", "dormant")]
    with expect_error("not-invocable", "dormant"):
        host.preview("/go", actor="model")


@pytest.mark.slow
@settings(max_examples=400)
@given(
    st.lists(st.sampled_from([*"aB/*?.![]\\ ", "**", "{a,b}", "./"]), max_size=6),
    st.text("aAb/.[] ", max_size=6),
)
def test_paths_prefilter_any_glob_has_no_false_negative(fragments, name):
    patterns, file = ("".join(fragments),), f"/r/{name}"
    assert can_match_path(patterns, file) or not matches_paths(patterns, file, ["/r"])


def write_plugin(environment, name, **manifest):
    environment.write_file(
        environment.root / name / ".claude-plugin/plugin.json", {"name": name, **manifest}
    )
    environment.write_skill("brew", name, "name: brew", under=environment.root / name / "skills")
    return environment.root / name


def test_plugin_skill_bare_name_resolves_only_if_unique(environment):
    first, second = write_plugin(environment, "p"), write_plugin(environment, "q")
    assert environment.create_host(plugin_dirs=[first]).preview("/brew").text == "p\n"
    with expect_error("unknown-skill", "p:brew", "q:brew"):
        environment.create_host(plugin_dirs=[first, second]).preview("/brew")


def test_plugin_manifest_commands_replace_default_directory(environment):
    root = write_plugin(environment, "p", commands=["./other/one.md"])
    for path in ("other/one.md", "commands/two.md"):
        environment.write_file(root / path, "Text")
    assert [skill.name for skill in environment.create_host(plugin_dirs=[root]).skills()] == [
        "p:brew",
        "p:one",
    ]


def test_marketplace_shared_root_loads_only_listed_skills(environment):
    root = environment.root / "market"
    for name in "abc":
        environment.write_skill(name, under=root / "skills")
    entries = [
        {"name": f"kit-{suffix}", "source": "./", "skills": [f"./skills/{suffix}"]}
        for suffix in "ab"
    ]
    environment.write_file(root / ".claude-plugin/marketplace.json", {"plugins": entries})
    installed = {f"kit-{suffix}@m": [{"installPath": str(root)}] for suffix in "ab"}
    installed["kit-b@m"][0]["projectPath"] = str(environment.root / "elsewhere")
    environment.write_file("~/.claude/plugins/installed_plugins.json", {"plugins": installed})
    environment.write_settings(enabledPlugins=dict.fromkeys(installed, True))
    assert [skill.name for skill in environment.create_host().skills()] == ["kit-a:a"]
    environment.write_settings()
    assert [skill.name for skill in environment.create_host(plugin_dirs=[root]).skills()] == [
        "kit-a:a",
        "kit-b:b",
    ]


def test_discovery_skill_count_over_limit_raises(environment, monkeypatch):
    monkeypatch.setattr(discovery, "SKILL_LIMIT", 2)
    for name in "abc":
        environment.write_skill(name)
    with expect_error("limit-exceeded", "2"):
        Host(environment.repo).skills()
