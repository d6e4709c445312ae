"""Tests that restrictions apply despite other layers, checkouts, syntax errors and typos."""

import json
import plistlib

import pytest

from skillsd import Host
from skillsd.errors import Problem
from skillsd.settings.keys import iter_entries
from skillsd.settings.mcp_policy import McpServer, find_mcp_violation
from skillsd.settings.os_policy import read_os_policy

PERSONAL_SKILLS_DIRECTORY = "~/.claude/skills"


def list_model_skills(host):
    return [skill.name for skill in host.skills("model")]


@pytest.mark.parametrize("tier", ["project", "local"])
def test_user_switch_is_not_overridden_by_trusted_project(environment, tier):
    environment.write_settings(disableSkillShellExecution=True)
    environment.write_layer(tier, {"disableSkillShellExecution": False})
    environment.write_skill("s", "!`touch marker`", "allowed-tools: Bash")
    environment.create_host().render_blocking("/s")
    assert not (environment.repo / "marker").exists()


@pytest.mark.parametrize(("tier", "expected"), [("project", []), ("local", ["s"])])
def test_user_override_is_replaced_only_by_local_settings(environment, tier, expected):
    environment.write_settings(skillOverrides={"s": "off"})
    environment.write_layer(tier, {"skillOverrides": {"s": "on"}})
    environment.write_skill("s")
    assert list_model_skills(environment.create_host()) == expected


def test_enable_removes_override_under_alias(environment):
    environment.write_skill("s", frontmatter="name: second")
    environment.write_layer("local", {"skillOverrides": {"second": "off"}})
    host = environment.create_host()
    host.set_enabled("s", True)
    assert list_model_skills(host) == ["s"]


@pytest.fixture(params=["worktree", "nested-worktree", "submodule", "submodule-subdirectory"])
def checkout(environment, request):
    """A worktree or submodule directory of `environment.repo`."""
    environment.commit_all_changes()
    if "worktree" in request.param:
        path = (
            environment.root / "tree"
            if request.param == "worktree"
            else environment.repo / ".worktrees/a"
        )
        environment.run_git("worktree", "add", path)
        return path
    environment.run_git("clone", environment.repo, environment.root / "library")
    options = ["-c", "protocol.file.allow=always"]
    environment.run_git(
        *options, "submodule", "add", environment.root / "library", "vendor/library"
    )
    path = environment.repo / "vendor/library"
    if "subdirectory" in request.param:
        path /= "src"
        path.mkdir()
    return path


@pytest.mark.slow
@pytest.mark.parametrize("tier", ["project", "local"])
def test_other_checkout_inherits_restrictions_and_no_grants(environment, checkout, tier):
    permissions = {"deny": ["Read(private/**)", "Bash(rm *)"], "allow": ["Bash(touch *)"]}
    environment.write_layer(tier, {"permissions": permissions})
    environment.write_file(checkout / "private/a.txt")
    environment.trust_project()
    gate = environment.create_host(checkout).conversation().gate()
    assert gate.read("private/a.txt").verdict == gate.command("rm a").verdict == "deny"
    assert gate.command("touch a").verdict == "ask"


@pytest.mark.slow
def test_other_checkout_inherits_disabled_skill(environment, checkout):
    environment.write_skill("s", under=PERSONAL_SKILLS_DIRECTORY)
    host = environment.create_host(checkout)
    assert list_model_skills(host) == ["s"]
    environment.create_host().set_enabled("s", False)
    assert list_model_skills(host) == []


@pytest.mark.slow
@pytest.mark.parametrize("is_trusted", [True, False])
def test_other_checkout_inherits_blocking_hook(environment, checkout, is_trusted):
    environment.write_file("guard.sh", "exit 2")
    handler = {"type": "command", "command": 'sh "$CLAUDE_PROJECT_DIR/guard.sh"'}
    environment.write_layer("local", {"hooks": {"PreSkillShellCommand": [{"hooks": [handler]}]}})
    environment.write_skill("s", "!`echo ran`", under=PERSONAL_SKILLS_DIRECTORY)
    environment.create_host(trusted=is_trusted)
    environment.create_host(checkout)
    result = environment.run_json("render", "/s", cwd=checkout)
    if is_trusted:
        assert result["text"].startswith("[not run: blocked by hook: ")
    else:
        assert result["error"]["code"] == "permission-denied"


def test_submodule_inherits_rule_with_superproject_path(environment):
    environment.write_layer("project", {"permissions": {"deny": ["Read(vendor/library/keys/**)"]}})
    environment.run_git("init", "vendor/library")
    assert (
        environment.create_host("vendor/library").conversation().gate().read("keys/a").verdict
        == "deny"
    )


@pytest.mark.parametrize(
    "text",
    [
        '{"skillOverrides": {"s": "off",}}',
        '{\n// Don\'t deploy\n"skillOverrides": {"s": "user-invocable-only"}}',
        '{"permissions": {"deny": ["Bash(rm *)"]\n"skillOverrides": {"s": "off"}}',
        '{"model": "a"},\n"skillOverrides": {"s": "off"}}',
        "{skillOverrides: {'s': off}}",
        "{“skillOverrides”: {“s”: “off”}}",
        '{\n<<<<<<< HEAD\n"skillOverrides": {"s": "off"}\n=======\n"model": "a"\n>>>>>>> b\n}',
        '{"permissions": {"deny": ["Read(//etc/**)", /* ours */ "Skill(s)",]}}',
        '{"name": "caf\xe9", "skillOverrides": {"s": "off"}}'.encode("latin-1"),
        '{"skillOverrides": ["s"]}',
        '{"skillOverrides": {"s": false,}}',
    ],
)
def test_unparsable_settings_keep_skill_from_model(environment, text):
    path = environment.write_file(".claude/settings.json", text)
    environment.write_skill("s")
    environment.write_skill("other")
    host = environment.create_host()
    assert list_model_skills(host) == ["other"]
    assert host.render_blocking("/other", actor="model").text == "Body\n"
    assert [problem.path for problem in host.problems()] == [str(path)]


def test_unparsable_settings_keep_deny_rules_and_drop_grants(environment):
    text = '{"permissions": {"allow": ["Bash"], "deny": ["Bash(rm *)"],},}'
    environment.write_file(".claude/settings.json", text)
    gate = environment.create_host().conversation().gate()
    assert (gate.command("rm a").verdict, gate.command("touch a").verdict) == ("deny", "ask")


@pytest.mark.parametrize(
    "text",
    [
        '[skills]\ndisabled = ["kit:s"\n',
        '[skills]\ndisable = ["kit:s"]\n',
        '[skill]\ndisabled = ["kit:s"]\n',
    ],
)
def test_invalid_config_keeps_plugin_skill_disabled(environment, text):
    environment.write_skill("s", under=environment.root / "kit/skills")
    path = environment.write_config(text)
    host = environment.create_host(plugin_dirs=[environment.root / "kit"])
    assert list_model_skills(host) == []
    assert [problem.path for problem in host.problems()] == [str(path)]


@pytest.mark.parametrize(
    ("values", "reported_text", "expected"),
    [
        ({"permission": {"deny": ["Read(a.txt)"]}}, "permission", "deny"),
        ({"permisions": {"deny": ["Read(a.txt)"]}}, "permisions", "deny"),
        ({"permissions": {"denied": ["Read(a.txt)"]}}, "denied", "deny"),
        ({"permissions": {"never": ["Read(a.txt)"]}}, "never", "ask"),
        ({"permissions.deny": ["Read(a.txt)"]}, "permissions.deny", "deny"),
        ({"deny": ["Read(a.txt)"]}, "deny", "deny"),
        ({"perms": {"deny": ["Read(a.txt)"]}}, "perms", "deny"),
        ({"settings": {"permissions": {"deny": ["Read(a.txt)"]}}}, "settings", "deny"),
        ({"permissions": {"deny": ["Read(b/** a.*)"]}}, "Read(b/** a.*)", "deny"),
        ({"permissions": {"deny": ["Read(.\\a.txt)"]}}, "Read(.\\a.txt)", "deny"),
        (
            {"permissions": {"deny": ["Read($CLAUDE_PROJECT_DIR/a.txt)"]}},
            "Read($CLAUDE_PROJECT_DIR/a.txt)",
            "deny",
        ),
        ({"disallowedTools": ["Read(a.txt)"]}, "disallowedTools", "deny"),
        ({"permissions": {"deny": ["Read(b.txt, a.txt)"]}}, "Read(b.txt, a.txt)", "deny"),
        ({"permissions": {"deny": ["Read(b), Read(a.txt)"]}}, "Read(b), Read(a.txt)", "deny"),
        ({"permissions": {"deny": ["Raed(a.txt)"]}}, "Raed(a.txt)", "deny"),
        ({"permissions": {"deny": ["Read('a.txt')"]}}, "Read('a.txt')", "deny"),
    ],
)
def test_misspelt_restriction_is_applied_and_reported(environment, values, reported_text, expected):
    path = environment.write_file(".claude/settings.json", values)
    host = environment.create_host()
    gate = host.conversation().gate()
    assert (gate.read("a.txt").verdict, gate.read("c.txt").verdict) == (expected, "allow")
    [problem] = host.problems()
    assert problem.path == str(path) and f"`{reported_text}`" in problem.message


@pytest.mark.parametrize(
    "rule", ["touch", "Shell(touch *)", "Bsah(touch *)", "Bash(rm *, touch *)"]
)
def test_malformed_command_rule_is_applied_and_reported(environment, rule):
    environment.write_settings(permissions={"allow": ["Bash"], "deny": [rule]})
    host = environment.create_host()
    assert (host.conversation().gate().command("touch a").verdict, len(host.problems())) == (
        "deny",
        1,
    )


def test_valid_rules_are_not_corrected(environment):
    rules = [
        "WebFetch",
        "webfetch",
        "TodoWrite",
        "Task",
        "mcp__db",
        "Read(My Notes/**)",
        "Bash(sed 's/a,b/c/' *)",
        "Skill(deploy *)",
        "Read(\\[id\\]/**)",
    ]
    environment.write_settings(permissions={"deny": rules})
    assert environment.create_host().problems() == []


@pytest.mark.parametrize("key", ["/deploy", "Deploy"])
def test_override_key_variant_applies_until_enable(environment, key):
    environment.write_layer("local", {"skillOverrides": {key: "off"}})
    environment.write_skill("deploy")
    host = environment.create_host()
    assert list_model_skills(host) == []
    host.set_enabled("deploy", True)
    assert list_model_skills(host) == ["deploy"]


def test_misspelt_key_grants_nothing(environment):
    environment.write_file(".claude/settings.json", {"permission": {"allow": ["Bash"]}})
    assert environment.create_host().conversation().gate().command("touch a").verdict == "ask"


@pytest.mark.parametrize("key", ["skillOverride", "skill_overrides"])
def test_misspelt_overrides_key_keeps_skill_off(environment, key):
    environment.write_file(".claude/settings.json", {key: {"s": "off"}})
    environment.write_skill("s")
    assert list_model_skills(environment.create_host()) == []


def test_similar_valid_keys_are_not_corrected():
    keys = """modelOverrides disabledMcpjsonServers enabledMcpjsonServers allowManagedModsOnly
        enforceAvailableModels extraKnownMarketplaces agents effortLevel $schema""".split()
    entries = iter_entries(dict.fromkeys(keys, True))
    assert [entry for entry in entries if entry.misspelling or entry.key not in keys] == []


@pytest.mark.parametrize("link", [".claude/settings.json", ".claude"])
def test_dangling_settings_link_is_reported(environment, link):
    (environment.home / ".claude/settings.json").unlink()
    if link == ".claude":
        (environment.home / link).rmdir()
    (environment.home / link).symlink_to(environment.root / "dotfiles/absent")
    host = environment.create_host()
    assert [problem.path for problem in host.problems()] == [str(environment.home / link)]
    assert host.conversation().gate().command("ls").verdict == "ask"


def test_cached_server_policy_applies_only_restrictions(environment):
    permissions = {"deny": ["Bash(rm *)"], "allow": ["Bash(touch *)"]}
    environment.write_file("~/.claude/remote-settings.json", {"permissions": permissions})
    gate = environment.create_host().conversation().gate()
    assert (gate.command("rm a").verdict, gate.command("touch a").verdict) == ("deny", "ask")


@pytest.mark.slow
def test_policy_helper_requires_approval_for_commands(environment):
    environment.write_layer("managed", {"policyHelper": {"path": "/opt/policy"}})
    assert environment.create_host().conversation().gate().command("ls").verdict == "ask"
    assert environment.run_cli("doctor").returncode == 1


def test_read_os_policy_plist_returns_values_or_problem(environment):
    values = {"permissions": {"deny": ["Bash"]}}
    assert read_os_policy(str(environment.write_file("a.plist", plistlib.dumps(values)))) == values
    assert isinstance(
        read_os_policy(str(environment.write_file("b.plist", "<plist><dict>"))), Problem
    )
    assert read_os_policy(str(environment.repo / "absent.plist")) is None


def test_disable_sideload_flags_rejects_plugin_directory(environment):
    environment.write_skill("s", under=environment.root / "kit/skills")
    environment.write_layer("managed", {"disableSideloadFlags": True})
    host = environment.create_host(plugin_dirs=[environment.root / "kit"])
    assert (host.skills(), len(host.problems())) == ([], 1)


@pytest.mark.parametrize(
    ("key", "entries", "is_loaded"),
    [
        ("strictKnownMarketplaces", [], False),
        ("strictKnownMarketplaces", [{"source": "github", "repo": "acme/tools"}], True),
        ("strictKnownMarketplaces", [{"source": "github", "repo": "acme/*"}], True),
        (
            "strictKnownMarketplaces",
            [{"source": "github", "repo": "acme/tools", "ref": "v1"}],
            False,
        ),
        ("allowedMarketplaces", [{"source": "hostPattern", "hostPattern": "^git\\.corp$"}], False),
        ("blockedMarketplaces", [{"source": "git", "url": "git@github.com:acme/tools.git"}], False),
        ("blockedMarketplaces", [{"source": "github", "repo": "other/*"}], True),
    ],
)
def test_marketplace_policy_selects_plugins(environment, key, entries, is_loaded):
    environment.write_skill("s", under=environment.root / "kit/skills")
    installed = {"plugins": {"kit@market": [{"installPath": str(environment.root / "kit")}]}}
    environment.write_file("~/.claude/plugins/installed_plugins.json", installed)
    marketplaces = {"market": {"source": {"source": "github", "repo": "acme/tools"}}}
    environment.write_file("~/.claude/plugins/known_marketplaces.json", marketplaces)
    environment.write_settings(enabledPlugins={"kit@market": True})
    environment.write_layer("managed", {key: entries})
    assert list_model_skills(environment.create_host()) == (["kit:s"] if is_loaded else [])


STDIO_SERVER = McpServer("db", command=["npx", "db"])
HTTP_SERVER = McpServer("db", url="https://mcp.example.com/v1")


@pytest.mark.parametrize(
    ("values", "server", "is_blocked"),
    [
        ({}, STDIO_SERVER, False),
        ({"deniedMcpServers": [{"serverName": "db"}]}, HTTP_SERVER, True),
        ({"deniedMcpServers": [{"serverCommand": ["npx", "db"]}]}, STDIO_SERVER, True),
        ({"allowedMcpServers": []}, STDIO_SERVER, True),
        ({"allowedMcpServers": [{"serverName": "db"}]}, STDIO_SERVER, False),
        (
            {"allowedMcpServers": [{"serverName": "db"}, {"serverCommand": ["x"]}]},
            STDIO_SERVER,
            True,
        ),
        ({"allowedMcpServers": [{"serverUrl": "https://*.example.com/*"}]}, HTTP_SERVER, False),
        (
            {"allowedMcpServers": [{"serverUrl": "https://*.example.com/*"}]},
            McpServer("db", url="https://other.test/.example.com/"),
            True,
        ),
        ({"strictPluginOnlyCustomization": ["mcp"]}, STDIO_SERVER, True),
    ],
)
def test_mcp_policy_selects_servers(environment, values, server, is_blocked):
    environment.write_layer("managed", values)
    assert (
        bool(find_mcp_violation(environment.create_host().get_snapshot().settings, server))
        == is_blocked
    )


@pytest.fixture
def downloaded_project(environment):
    """A project with a skill that runs a command, in a home directory that is a repository."""
    environment.run_git("init", environment.home)
    (environment.home / "notes").mkdir()
    environment.write_skill(
        "s", "!`touch marker`", "allowed-tools: Bash", under="~/Downloads/x/.claude/skills"
    )
    return environment.home / "Downloads/x"


@pytest.mark.slow
@pytest.mark.parametrize("directory", ["notes", "."])
def test_trust_does_not_spread_from_home_repository(environment, downloaded_project, directory):
    assert Host(environment.home / directory).trust() == str(environment.home / directory)
    result = environment.run_json("render", "/s", cwd=downloaded_project)
    assert result["error"]["code"] == "permission-denied"


def test_trusted_home_does_not_cover_nested_skills(environment, downloaded_project):
    host = environment.create_host(environment.home)
    assert host.preview("/s", files=[downloaded_project / "a"]).commands[0].verdict == "deny"
    Host(downloaded_project).trust()
    assert host.preview("/s", files=[downloaded_project / "a"]).commands[0].verdict == "allow"


def test_home_repository_local_settings_still_restrict(environment, downloaded_project):
    environment.write_file(
        "~/.claude/settings.local.json", json.dumps({"skillOverrides": {"s": "off"}})
    )
    assert list_model_skills(environment.create_host(downloaded_project)) == []
