"""Tests of `SkillsExtension`, which exposes skills as unrendered `skill://` MCP resources."""

from hashlib import sha256

import pytest
from mcp.extensions.skills.client import SkillsClientExtension, verify_file
from mcp.extensions.skills.types import MAX_RESOURCES_PER_SKILL

from skillsd import Host
from skillsd.api.model_session import ModelSession
from skillsd.mcp.skills_extension import SkillsExtension
from skillsd.system.files import read_fingerprint
from tests.support.environment import wait_until
from tests.support.mcp_client import STATELESS_VERSION, create_mcp_client, expect_protocol_error


@pytest.mark.slow
async def test_extension_files_pass_sdk_verification(environment):
    text = "\ufeff---\r\nname: tea\r\ndescription: Brew\r\nlicense: MIT\r\n---\r\nCosts $1.50\r\n"
    files = {"refs/a b#é%20.md": b"menu", "cup.png": b"\x89PNG\0\xff"}
    environment.write_file(".claude/skills/tea/skill.md", text)
    for path, data in {**files, ".env": b"KEY=1"}.items():
        environment.write_file(f".claude/skills/tea/{path}", data)
    environment.write_skill("tea", "From the plugin", "name: tea", under="~/shop/skills")
    async with create_mcp_client(
        environment, STATELESS_VERSION, "--plugin-dir", environment.home / "shop"
    ) as client:
        extension = client.extension(SkillsClientExtension)
        plugin_tea, tea = (await extension.list_skills()).skills
        assert (plugin_tea.uri, tea.uri) == (
            "skill://shop.plugin/tea/SKILL.md",
            "skill://tea/SKILL.md",
        )
        assert tea.frontmatter == {"name": "tea", "description": "Brew", "license": "MIT"}
        assert (await extension.get_skill(tea.uri)).skill == tea
        assert len(tea.resources) == 3
        for path, data in {"SKILL.md": text.encode(), **files}.items():
            assert (await extension.read_file(tea, path)).content == data
        assert "From the plugin" in (await extension.read_file(plugin_tea)).text
        resources = (await client.list_resources()).resources
        assert [resource.uri for resource in resources] == [plugin_tea.uri, tea.uri]
        await expect_protocol_error(client.read_resource("skill://tea/.env"))
        await expect_protocol_error(extension.get_skill("skill://tea/cup.png"))

        environment.write_file(".claude/skills/tea/cup.png", b"new")
        edited = (await extension.get_skill(tea.uri)).skill
        assert (await extension.read_file(edited, "cup.png")).content == b"new"


def list_entries(host):
    """Return the skill entries that a new server would list, reusing the cache on disk."""
    return SkillsExtension(ModelSession(host)).list_skills(host.get_snapshot(), None).skills


def list_exposed_names(host):
    return [skill.name for skill in list_entries(host)]


def test_extension_exposes_only_skills_that_need_no_rendering(environment):
    environment.write_file("README.md")
    cases = {
        "plain": ("Mail @someone about $5", ""),
        "grants": ("Body", "allowed-tools: Read Grep"),
        "x-arguments": ("Fix $ARGUMENTS", ""),
        "x-variable": ("Run ${CLAUDE_SKILL_DIR}/go.sh", ""),
        "x-escape": (r"Write \$ARGUMENTS", ""),
        "x-command": ("!`date`", ""),
        "x-attachment": ("Read @README.md", ""),
        "x-fork": ("Body", "context: fork"),
        "x-hooks": ("Body", "hooks:\n  Stop: []"),
        "x-removes": ("Body", "disallowed-tools: Bash"),
        "x-model-only": ("Body", "user-invocable: false"),
        "x-dormant": ("Body", "paths: '*.go'"),
        "x-lenient": ("Body", "description: Bake: knead, then proof"),
        "x-long": ("Body", f"description: {'x' * 1025}"),
        "x-name-only": ("Body", ""),
        "x-ask-rule": ("Body", ""),
        "x-denied-file": ("Body", ""),
        "x-secret": ("Body", ""),
        "x-too-many-files": ("Body", ""),
        "x-linked-directory": ("Body", ""),
        "x-linked-file": ("Body", ""),
    }
    for name, (body, frontmatter) in cases.items():
        environment.write_skill(name, body, f"name: {name}\n{frontmatter}")
    environment.write_skill("x-nameless")
    environment.write_file(
        ".claude/commands/x-command-file.md", "---\nname: x\ndescription: d\n---\n"
    )
    environment.write_file(".claude/skills/x-denied-file/private.txt")
    environment.write_file(
        ".claude/skills/x-secret/credentials.json", {"api_key": "k9Qz71LmXw04Rt"}
    )
    external_file = environment.write_file("shared/notes.md")
    (environment.repo / ".claude/skills/x-linked-directory/references").symlink_to(
        external_file.parent
    )
    (environment.repo / ".claude/skills/x-linked-file/notes.md").symlink_to(external_file)
    for index in range(512):
        environment.write_file(f".claude/skills/x-too-many-files/{index}.md")
    permissions = {"ask": ["Skill(x-ask-rule)"], "deny": ["Read(private.txt)"]}
    environment.write_settings(skillOverrides={"x-name-only": "name-only"}, permissions=permissions)
    assert list_exposed_names(environment.create_host()) == ["grants", "plain"]
    assert list_exposed_names(environment.create_host(trusted=False)) == ["plain"]


@pytest.mark.parametrize(
    ("matcher", "expected"),
    [("Skill", []), ("", []), ("load_skill", []), ("Skil", []), ("Bash", ["tea"])],
)
def test_extension_with_hook_on_skill_loads_exposes_no_skill(environment, matcher, expected):
    environment.write_skill("tea", "Brew", "name: tea")
    group = {"matcher": matcher, "hooks": [{"type": "command", "command": "exit 2"}]}
    environment.write_settings(hooks={"PreToolUse": [group]})
    assert list_exposed_names(environment.create_host()) == expected


def test_extension_skill_with_truncated_directory_walk_is_not_exposed(environment):
    environment.write_skill("tea", "Brew", "name: tea")
    notes = environment.write_file(".claude/skills/tea/deep/notes.md", "one")
    assert list_exposed_names(environment.create_host()) == ["tea"]
    for index in range(10 * MAX_RESOURCES_PER_SKILL - 2):
        (notes.parent.parent / f"empty-{index}").mkdir()
    assert list_exposed_names(environment.create_host()) == []


def test_extension_cache_is_invalidated_by_file_and_permission_changes(environment):
    environment.write_skill("tea", "Brew", "name: tea")
    environment.write_skill("menu", "See @MENU.md", "name: menu")
    notes = environment.write_file(".claude/skills/tea/notes.md", "one")
    # A file that was just modified has no stable fingerprint yet, so it would not be cached.
    wait_until(lambda: read_fingerprint(str(notes)) == read_fingerprint(str(notes)))
    initial_entries = list_entries(environment.create_host())
    assert [skill.name for skill in initial_entries] == ["menu", "tea"]
    assert list_entries(environment.create_host()) == initial_entries

    environment.write_settings(permissions={"deny": ["Read(notes.md)"]})
    assert list_exposed_names(environment.create_host()) == ["menu"]
    environment.write_settings()
    environment.write_file("MENU.md")
    assert list_exposed_names(environment.create_host()) == ["tea"]

    notes.write_text("two")
    [tea] = list_entries(environment.create_host())
    assert tea.resources[1].digest == f"sha256:{sha256(b'two').hexdigest()}"
    notes.rename(notes.with_name("moved.md"))
    assert list_entries(environment.create_host())[0].resources[1].uri == "skill://tea/moved.md"
    environment.write_skill("tea", "Brew $ARGUMENTS", "name: tea")
    assert list_exposed_names(environment.create_host()) == []


def test_extension_corpus_skills_pass_sdk_verification(environment, corpus):
    for file in sorted(corpus.rglob("SKILL.md"))[::20]:
        environment.write_file(f"~/.claude/skills/{file.parent.name}/SKILL.md", file.read_bytes())
    host = Host(environment.repo)
    snapshot, extension = host.get_snapshot(), SkillsExtension(ModelSession(host))
    skills = extension.list_skills(snapshot, None).skills
    assert len(skills) > 20
    for skill in skills:
        [content] = extension.read_resource(snapshot, skill.uri).contents
        verify_file(skill, "SKILL.md", content.text.encode())
