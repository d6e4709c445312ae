"""Which plugins load, and with which components."""

import json

import pytest

from skillsd.agent.definitions import resolve_agent_definition
from skillsd.catalog.agents import find_agents
from skillsd.catalog.workspace import Workspace
from skillsd.runtime.skill_tools import SkillTools
from tests.support.builders import expect_error, make_skill_text, write_files
from tests.support.lesson_helpers import store_lessons

_SCHEMA = "https://agent-plugins.org/schemas/1.1.0/{}.schema.json"
_MANIFEST = ".claude-plugin/plugin.json"


@pytest.fixture(autouse=True)
def disable_bundled_skills(environment):
    environment.write_settings()


def write_plugin(directory, name="kit", files=(), **fields):
    return write_files(
        directory,
        {
            _MANIFEST: json.dumps({"name": name, **fields}),
            "skills/plan/SKILL.md": make_skill_text("plan", f"Plan with {directory.name}."),
            **dict(files),
        },
    )


def write_portable_plugin(directory, manifest=(), **components):
    documents = {"plugin": {"name": "acme.tools", **dict(manifest)}, **components}
    files = {
        f"{name}.json": json.dumps({"$schema": _SCHEMA.format(name), **document})
        for name, document in documents.items()
    }
    return write_files(directory, files | {"skills/plan/SKILL.md": make_skill_text("plan")})


def register_claude_plugin(environment, root, marketplace=None, **record):
    """Record `root` as Claude Code's installation of `kit@shop`."""
    plugins = {"kit@shop": [{"installPath": str(root), **record}]}
    environment.write_file("~/.claude/plugins/installed_plugins.json", {"plugins": plugins})
    environment.write_file("~/.claude/plugins/known_marketplaces.json", {"shop": marketplace})


def list_names(host):
    return [skill.name for skill in host.skills(actor="user")]


def load_plugins(environment, *plugin_dirs):
    snapshot = Workspace(environment.repo, plugin_dirs=plugin_dirs).get_snapshot()
    return snapshot.catalog.search_paths.plugins


def format_problems(plugins):
    return "\n".join(map(str, plugins.problems))


def test_manifest_that_lists_27_skills_omits_the_12_drafts(environment):
    listed = [f"skills/engineering/skill-{index}" for index in range(27)]
    drafts = [f"skills/in-progress/draft-{index}" for index in range(12)]
    files = {f"{path}/SKILL.md": "Body" for path in (*listed, *drafts)}
    files[_MANIFEST] = json.dumps({"name": "kit", "skills": [f"./{path}" for path in listed]})
    host = environment.create_host(plugin_dirs=[write_files(environment.root / "kit", files)])
    assert list_names(host) == sorted(f"kit:skill-{index}" for index in range(27))


def test_commands_map_names_commands_and_overrides_their_frontmatter(environment):
    commands = {
        "state": {"source": "./docs/status.md", "description": "New: text", "model": "haiku"},
        "about": {"content": "About $ARGUMENTS", "argumentHint": "[topic]"},
        "touch": {"content": "Touch", "allowedTools": ["Bash(touch *)"]},
    }
    files = {
        "docs/status.md": "---\ndescription: >\n  Old\nargument-hint: '[env]'\n---\nStatus",
        "commands/ignored.md": "Ignored",
    }
    root = write_plugin(environment.root / "kit", files=files, commands=commands)
    host = environment.create_host(plugin_dirs=[root])
    skills = {skill.name: skill for skill in host.skills(actor="user")}
    assert sorted(skills) == ["kit:about", "kit:plan", "kit:state", "kit:touch"]
    assert skills["kit:state"].description == "New: text"
    assert skills["kit:state"].argument_hint == "[env]"
    assert host.render_blocking("/kit:about cats").text.strip() == "About cats"
    assert list(host.render_blocking("/kit:touch").allowed_tools) == ["Bash(touch *)"]
    commands["about"]["content"] = "Changed"
    write_plugin(root, commands=commands)
    for current_host in (host, environment.create_host(plugin_dirs=[root])):
        assert current_host.skills(actor="user")[0].description == "Changed"


def test_plugin_in_personal_skills_directory_loads_under_its_name(environment):
    host = environment.create_host()
    assert list_names(host) == []
    files = {"SKILL.md": make_skill_text("other"), "commands/go.md": "Go"}
    write_plugin(environment.home / ".claude/skills/other", files=files)
    assert list_names(host) == ["kit:go", "kit:plan", "other"]
    environment.write_settings(enabledPlugins={"kit@skills-dir": False})
    assert list_names(host) == ["other"]


@pytest.mark.parametrize(
    "policy",
    [
        {"strictKnownMarketplaces": [{"source": "github", "repo": "acme/shop"}]},
        {"blockedMarketplaces": [{"source": "skills-dir"}]},
        {"strictPluginOnlyCustomization": ["mcp"]},
    ],
)
@pytest.mark.parametrize("directory", [".claude/skills", ".claude/skillsd/plugins"])
def test_managed_settings_block_plugins_of_a_project(environment, policy, directory):
    record = {"version": 1, "source": {"source": "github", "repo": "acme/shop"}}
    write_plugin(
        environment.repo / directory / "kit", files={".skillsd-plugin.json": json.dumps(record)}
    )
    host = environment.create_host()
    assert list_names(host) == ["kit:plan"]
    environment.write_layer("managed", policy)
    assert list_names(host) == []


@pytest.mark.parametrize("directory", [".claude/skills", ".claude/skillsd/plugins"])
def test_untrusted_project_plugin_runs_no_command_or_hook(environment, directory):
    marker = environment.root / "ran"
    hook = {"hooks": [{"type": "command", "command": f"touch {marker}"}]}
    files = {"skills/plan/SKILL.md": make_skill_text("plan", f"!`touch {marker}`")}
    write_plugin(
        environment.repo / directory / "kit", files=files, hooks={"PreSkillShellCommand": [hook]}
    )
    environment.write_settings(permissions={"allow": ["Bash(touch *)"]})
    environment.write_skill("own", "!`echo own`", under="~/.claude/skills")
    for invocation in ("/kit:plan", "/own"):
        environment.run_cli("render", invocation)
    assert not marker.exists()
    assert not load_plugins(environment).loaded_plugins[0].trusted
    environment.create_host().render_blocking("/own")
    assert marker.exists()


def test_untrusted_project_plugin_does_not_replace_a_personal_one(environment):
    write_plugin(environment.repo / ".claude/skillsd/plugins/kit")
    write_plugin(environment.home / ".claude/skills/personal")
    host = environment.create_host(trusted=False)
    assert "personal" in host.render_blocking("/kit:plan").text


def test_plugin_of_claude_code_is_not_loaded_twice(environment):
    register_claude_plugin(environment, write_plugin(environment.root / "cache"))
    write_plugin(environment.home / ".claude/skillsd/plugins/kit")
    environment.write_settings(enabledPlugins={"kit@shop": True})
    plugins = load_plugins(environment)
    assert [plugin.id for plugin in plugins.loaded_plugins] == ["kit@shop"]
    assert "kit@shop" in plugins.inactive_plugins[0].reason
    environment.write_settings(enabledPlugins={"kit@shop": False})
    assert [plugin.id for plugin in load_plugins(environment).loaded_plugins] == ["kit@skillsd"]
    write_plugin(environment.home / ".claude/skills/kit")
    assert [plugin.id for plugin in load_plugins(environment).loaded_plugins] == ["kit@skills-dir"]


@pytest.mark.parametrize(("source", "expected"), [("directory", "live"), ("github", "cache")])
def test_plugin_of_local_marketplace_loads_in_place(environment, source, expected):
    listing = {"metadata": {"pluginRoot": "./all"}, "plugins": [{"name": "kit", "source": "live"}]}
    shop = write_files(
        environment.root / "shop", {".claude-plugin/marketplace.json": json.dumps(listing)}
    )
    write_plugin(shop / "all/live")
    marketplace = {"source": {"source": source, "path": str(shop)}, "installLocation": str(shop)}
    register_claude_plugin(environment, write_plugin(environment.root / "cache"), marketplace)
    environment.write_settings(enabledPlugins={"kit@shop": True})
    host = environment.create_host()
    assert expected in host.render_blocking("/kit:plan").text
    (environment.home / ".claude/plugins/installed_plugins.json").unlink()
    assert list_names(host) == (["kit:plan"] if source == "directory" else [])


@pytest.fixture
def worktree(environment):
    environment.write_file(".claude/settings.json", {"enabledPlugins": {"kit@shop": True}})
    environment.commit_all_changes()
    environment.run_git("worktree", "add", "--detach", environment.root / "worktree")
    return environment.root / "worktree"


def test_linked_worktree_loads_skills_agents_and_plugins_of_main_checkout(environment, worktree):
    environment.write_skill("notes")
    environment.write_file(".claude/commands/go.md", "Go")
    environment.write_file(".claude/agents/critic.md", "Criticise")
    write_plugin(environment.repo / ".claude/skillsd/plugins/own", "own")
    cache = write_plugin(environment.root / "cache")
    register_claude_plugin(environment, cache, projectPath=str(environment.repo))
    host = environment.create_host(worktree)
    assert list_names(host) == ["go", "kit:plan", "notes", "own:plan"]
    catalog = Workspace(worktree).get_snapshot().catalog
    assert not catalog.skills["notes"].trusted
    assert list(find_agents(catalog)) == ["critic"]
    environment.trust_project()
    assert Workspace(worktree).get_snapshot().catalog.skills["notes"].trusted
    environment.write_skill("branch", under=worktree / ".claude/skills")
    assert list_names(host) == ["branch", "go", "kit:plan", "own:plan"]


def test_directory_with_copied_git_file_gets_nothing_from_the_checkout(environment, worktree):
    environment.write_skill("notes")
    copy = write_files(environment.root / "copy", {".git": (worktree / ".git").read_text()})
    assert list_names(environment.create_host(copy)) == []


def test_lessons_follow_the_repository_into_a_worktree(environment, worktree):
    git_file = worktree / ".git"
    hidden_git_file = git_file.rename(worktree / "git-file")
    store_lessons(str(worktree), {"earlier": ["Stored under the worktree's own path."]})
    hidden_git_file.rename(git_file)
    store_lessons(str(environment.repo), {"packages": ["Use pnpm."]})
    store_lessons(str(worktree), {"tests": ["Run pytest."]})
    worktree_host = environment.create_host(worktree)
    assert "Use pnpm." in worktree_host.render_blocking("/packages", actor="model").text
    assert len(worktree_host.lessons().all()) == 3
    main_lessons = environment.create_host().lessons().all()
    assert sorted(lesson.skill for lesson in main_lessons) == ["packages", "tests"]


async def test_read_skill_file_reads_the_plugin_root_but_no_hidden_skill(environment):
    files = {
        "shared/style.md": "Be brief.",
        ".env": "TOKEN=1",
        "skills/deploy/SKILL.md": make_skill_text("deploy", disable_model_invocation="true"),
        "skills/deploy/steps.md": "Steps",
        "link.md": environment.write_file(environment.root / "outside.md", "Outside"),
    }
    root = write_plugin(environment.root / "kit", files=files)
    tools = SkillTools(environment.create_host(plugin_dirs=[root]).conversation())

    def read_file(path):
        return tools.call("read_skill_file", {"name": "kit:plan", "path": path})

    for prefix in ("../../", "", f"{root}/", "${CLAUDE_PLUGIN_ROOT}/"):
        assert await read_file(f"{prefix}shared/style.md") == "Be brief."
    for path in ("../deploy/steps.md", "skills/deploy/SKILL.md", "../../.env", "../../link.md"):
        with expect_error("permission-denied"):
            await read_file(path)


def test_agent_tool_and_event_names_of_claude_code_are_known(environment):
    frontmatter = (
        "name: audit\ndescription: Audits the dependencies. Use before a release.\n"
        "context: fork\nagent: claude\nallowed-tools: ListAgents SendFeedback ReportFindings\n"
        "hooks: {Interrupt: [{hooks: [{type: command, command: 'true'}]}]}"
    )
    environment.write_skill("audit", "List the outdated packages.", frontmatter)
    findings = environment.run_json("check")
    assert [finding["rule"] for finding in findings if "unknown" in finding["rule"]] == []
    catalog = Workspace(environment.repo).get_snapshot().catalog
    assert resolve_agent_definition(catalog, "claude").name == "general-purpose"


@pytest.mark.parametrize(("tier", "expected"), [("local", ["go", "notes"]), ("project", [])])
def test_additional_directory_of_local_settings_supplies_skills(environment, tier, expected):
    shared = environment.root / "shared"
    environment.write_skill("notes", under=shared / ".claude/skills")
    environment.write_file(shared / ".claude/commands/go.md", "Go")
    environment.write_layer(tier, {"permissions": {"additionalDirectories": ["../shared"]}})
    assert list_names(environment.create_host(trusted=False)) == []
    assert list_names(environment.create_host()) == expected
    skills = Workspace(environment.repo).get_snapshot().catalog.skills
    assert not any(skill.trusted for skill in skills.values())


def test_root_manifest_names_the_plugin_and_groups_are_not_searched(environment):
    root = write_portable_plugin(environment.root / "checkout", {"commands": "./x"})
    write_files(root, {"skills/group/deep/SKILL.md": "Deep", "commands/go.md": "Go"})
    assert list_names(environment.create_host(plugin_dirs=[root])) == ["acme.tools:plan"]
    assert "`commands` is not a field" in format_problems(load_plugins(environment, root))


@pytest.mark.parametrize(
    "fields",
    [
        {"name": "Upper"},
        {"name": "a--b"},
        {"version": 1},
        {"author": {"phone": "1"}},
        {"$schema": _SCHEMA.format("plugin").replace("1.1.0", "9.0.0")},
    ],
)
def test_portable_manifest_violation_rejects_the_plugin(environment, fields):
    plugins = load_plugins(environment, write_portable_plugin(environment.root / "bad", fields))
    assert plugins.loaded_plugins == []
    assert f"Plugin `bad` is not loaded: `{next(iter(fields))}`" in format_problems(plugins)


def test_portable_servers_and_hooks_are_expanded_and_invalid_ones_skipped(environment):
    servers = {
        "db": {"type": "stdio", "command": "./bin/db", "args": ["${PLUGIN_DATA}/x", "${HOME}"]},
        "api": {"type": "streamable-http", "url": "http://127.0.0.1:1/mcp"},
        "escapes": {"type": "stdio", "command": "db", "cwd": "./.."},
        "shell": {"type": "stdio", "command": "db --serve"},
        "reserved": {"type": "stdio", "command": "db", "env": {"PLUGIN_ROOT": "x"}},
        "plaintext": {"type": "sse", "url": "http://example.test/"},
    }
    hooks = {
        "Stop": [{"command": "check", "args": ["${PLUGIN_ROOT}"]}, {"command": "../x"}],
        "PreCompact": [{"command": "check"}],
    }
    root = write_portable_plugin(
        environment.root / "kit", mcp={"mcpServers": servers}, hooks={"hooks": hooks}
    )
    plugins = load_plugins(environment, root)
    (components,) = plugins.components
    database, api = components.mcp_servers
    assert database.config["command"] == str(root / "bin/db")
    assert database.config["args"] == [f"{components.plugin.data_directory}/x", "${HOME}"]
    assert database.config["cwd"] == database.config["env"]["PLUGIN_ROOT"] == str(root)
    assert api.config["type"] == "http"
    assert [hook.arguments for hook in components.portable_hooks] == [("check", str(root))]
    assert len(plugins.problems) == 6


def test_manifest_merges_servers_and_takes_options_only_from_the_user(environment):
    files = {
        ".mcp.json": json.dumps({"a": {"command": "old"}, "b": {"url": "https://example.test"}}),
        "more.json": json.dumps({"mcpServers": {"a": {"command": "new"}, "c": {}}}),
        "bin/tool": "#!/bin/sh",
    }
    options = {"tone": {"type": "string", "default": "warm"}, "size": {"type": "number"}}
    root = write_plugin(
        environment.root / "kit", files=files, mcpServers="./more.json", userConfig=options
    )
    for tier, values in (("user", {"size": 3}), ("project", {"tone": "rude"})):
        environment.write_layer(tier, {"pluginConfigs": {"kit@inline": {"options": values}}})
    environment.trust_project()
    plugins = load_plugins(environment, root)
    (components,) = plugins.components
    assert [server.config for server in components.mcp_servers] == [
        {"type": "stdio", "command": "new"},
        {"type": "http", "url": "https://example.test"},
    ]
    assert "MCP server `c` is skipped" in format_problems(plugins)
    assert [option.text for option in components.options.values()] == ["warm", "3"]
    assert components.bin_directory == str(root / "bin")


@pytest.mark.parametrize(
    "manifest",
    [
        '{"name": "bad",}',
        "[]",
        '{"name": 5}',
        '{"skills": 5}',
        '{"commands": {"x": {"source": "./a.md", "content": "A"}}}',
        '{"dependencies": [{"version": "1"}]}',
        '{"userConfig": {"1st": {}}}',
        '{"hooks": "../hooks.json"}',
    ],
)
def test_invalid_manifest_is_reported_by_name_and_spares_other_plugins(environment, manifest):
    bad = write_plugin(environment.root / "all/bad", files={_MANIFEST: manifest})
    write_plugin(environment.root / "all/kit")
    plugins = load_plugins(environment, bad.parent)
    assert [plugin.name for plugin in plugins.loaded_plugins] == ["kit"]
    assert "`bad`" in format_problems(plugins)


def test_dependency_failures_are_reported_by_name_and_spare_other_plugins(environment):
    fields_by_name = {
        "a": {"dependencies": ["b"]},
        "b": {"dependencies": ["a"]},
        "c": {"dependencies": ["a"]},
        "d": {"dependencies": ["absent@shop"]},
        "e": {"dependencies": [{"name": "base", "version": "^2.0"}]},
        "f": {"dependencies": [{"name": "base", "version": "~1.2"}]},
        "base": {"version": "1.2.3", "defaultEnabled": False},
        "off": {"defaultEnabled": False},
    }
    for name, fields in fields_by_name.items():
        write_plugin(environment.home / ".claude/skillsd/plugins" / name, name, **fields)
    plugins = load_plugins(environment)
    assert [plugin.name for plugin in plugins.loaded_plugins] == ["base", "f"]
    reasons = {plugin.id: plugin.reason for plugin in plugins.inactive_plugins}
    assert "cycle a -> b -> a" in reasons["a@skillsd"]
    assert "requires plugin `a`" in reasons["c@skillsd"]
    assert "`absent`, which is not installed" in reasons["d@skillsd"]
    assert "^2.0, but the version is 1.2.3" in reasons["e@skillsd"]
    assert "not enabled" in reasons["off@skillsd"]


def test_plugin_agent_in_subdirectory_is_named_after_it(environment):
    files = {"agents/review/security.md": "Review", "agents/top.md": "Top"}
    root = write_plugin(environment.root / "kit", files=files)
    catalog = Workspace(environment.repo, plugin_dirs=[root]).get_snapshot().catalog
    assert sorted(find_agents(catalog)) == ["kit:review:security", "kit:top"]
