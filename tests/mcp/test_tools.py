"""Tests of the tools and prompts that `skillsd mcp` serves."""

import asyncio
import json
import os
import re
import subprocess
import sys

import pytest
from mcp.extensions.skills.types import GET_SKILL, LIST_SKILLS, GetSkillRequestParams

from skillsd.mcp.server import serve_mcp
from tests.support.environment import require_program
from tests.support.mcp_client import (
    LEGACY_VERSION,
    STATELESS_VERSION,
    call_tool,
    create_mcp_client,
    each_protocol_version,
    expect_protocol_error,
    expect_tool_error,
    get_prompt_text,
    get_skill_listing,
)

pytestmark = pytest.mark.slow

INVALID_PARAMS, RESOURCE_NOT_FOUND = -32602, -32002


@pytest.fixture
def sample_skills(environment):
    """A trusted project with the skills `tea`, `bread` and the model-only `lore`."""
    frontmatter = "description: Brew green tea for guests\narguments: [kind, cups]"
    body = "Brew $cups of $kind in !`echo a pot`. See menu.md"
    environment.write_skill("tea", body, frontmatter)
    environment.write_file(".claude/skills/tea/menu.md", "Sencha")
    environment.write_skill(
        "bread", "Bake $ARGUMENTS", "description: Knead dough\nargument-hint: <loaf>"
    )
    environment.write_skill("lore", frontmatter="user-invocable: false")
    environment.trust_project()


@each_protocol_version
async def test_tools_search_load_read_and_validate_arguments(environment, sample_skills, version):
    async with create_mcp_client(environment, version) as client:
        assert client.protocol_version == version
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert list(tools) == ["search_skills", "load_skill", "read_skill_file", "run_skill_script"]
        assert tools["load_skill"].annotations is None
        assert "Brew green tea for guests" in tools["load_skill"].description

        results = await call_tool(client, "search_skills", query="brew some tea")
        assert results == "- tea: Brew green tea for guests"
        loaded_text = await call_tool(client, "load_skill", name="tea", arguments="'earl grey' 2")
        assert "Brew 2 of earl grey in a pot." in loaded_text
        assert f"- {environment.repo}/.claude/skills/tea/menu.md" in loaded_text
        # A repeated load returns the full text, since the client may have compacted its context.
        repeated_text = await call_tool(client, "load_skill", name="tea", arguments="'earl grey' 2")
        assert repeated_text == loaded_text
        assert await call_tool(client, "read_skill_file", name="tea", path="menu.md") == "Sencha"

        for arguments, invalid_name in [({}, "name"), ({"name": "tea", "actor": "user"}, "actor")]:
            assert f"`{invalid_name}`" in await expect_tool_error(client, "load_skill", **arguments)
        for tool, expected_name in [
            ("load_skills", "load_skill"),
            ("create_skill", "create_skill"),
        ]:
            error = await expect_protocol_error(client.call_tool(tool, {}))
            assert (error.code, error.data["code"]) == (INVALID_PARAMS, "unknown-tool")
            assert f"`{expected_name}`" in error.message


@each_protocol_version
async def test_prompts_expand_and_validate_arguments(environment, sample_skills, version):
    async with create_mcp_client(environment, version) as client:
        result = await client.list_prompts()
        prompts = {prompt.name: prompt.arguments for prompt in result.prompts}
        assert list(prompts) == ["bread", "tea"]
        assert [argument.name for argument in prompts["tea"]] == ["kind", "cups", "arguments"]
        assert [argument.description for argument in prompts["bread"]] == ["<loaf>"]
        for name, arguments, expected in [
            ("tea", {"kind": '"o\'s" x', "cups": "2"}, 'Brew 2 of "o\'s" x in'),
            ("tea", {"cups": "3"}, "Brew 3 of  in"),
            ("tea", {"kind": "a", "cups": "1", "arguments": "hot"}, "ARGUMENTS: a 1 hot"),
            ("bread", {"arguments": "rye  twice"}, "Bake rye  twice"),
        ]:
            assert expected in await get_prompt_text(client, name, **arguments)

        for name, arguments, code, expected_values in [
            ("lore", {}, "not-invocable", ["user-invocable"]),
            ("teaa", {}, "unknown-skill", ["`tea`"]),
            ("tea", {"size": "1"}, "invalid-argument", ["size", "kind", "cups"]),
        ]:
            error = await expect_protocol_error(client.get_prompt(name, arguments))
            assert (error.code, error.data["code"]) == (INVALID_PARAMS, code)
            assert all(value in error.message for value in expected_values), error.message
        error = await expect_protocol_error(client.list_prompts(cursor="12"))
        assert error.code == INVALID_PARAMS and "cursor" in error.message


@each_protocol_version
async def test_user_only_skill_is_reachable_only_as_prompt(environment, version):
    frontmatter = "name: deploy\ndescription: Launch the zeppelin\ndisable-model-invocation: true"
    user_only_directory = environment.write_skill("deploy", "zeppelin steps", frontmatter).parent
    (user_only_directory / "notes.md").write_text("zeppelin notes")
    (user_only_directory / "go.sh").write_text("echo zeppelin")
    visible_directory = environment.write_skill("open", frontmatter="name: open").parent
    (visible_directory / "peek.md").symlink_to(user_only_directory / "SKILL.md")
    environment.write_skill("plain", frontmatter="name: plain")
    # A user-only skill whose real path is inside the directory of a model-invocable skill.
    outer_directory = environment.write_skill("outer", frontmatter="name: outer").parent
    inner_directory = environment.write_skill(
        "inner", "zeppelin", frontmatter.replace("deploy", "inner"), under=outer_directory
    ).parent
    (inner_directory / "go.sh").write_text("echo zeppelin")
    (outer_directory.parent / "inner").symlink_to(inner_directory)
    environment.trust_project()
    async with create_mcp_client(environment, version) as client:
        assert "zeppelin steps" in await get_prompt_text(client, "deploy")
        list_results = await asyncio.gather(
            client.list_tools(),
            client.list_resources(),
            client.list_resource_templates(),
            client.request(LIST_SKILLS, LIST_SKILLS.params_type()),
        )
        responses = [result.model_dump_json() for result in list_results]
        responses += [await call_tool(client, "search_skills", query="deploy launch zeppelin")]
        responses += [await expect_tool_error(client, "load_skill", name="deplo")]
        assert not re.search("deploy|inner", "".join(responses))
        assert "skill://plain/SKILL.md" in responses[3]

        for name in ("deploy", "/deploy", "inner", "open/../deploy"):
            responses += [
                await expect_tool_error(
                    client, "load_skill", name=name, files=[str(user_only_directory / "SKILL.md")]
                ),
                await expect_tool_error(client, "read_skill_file", name=name, path="SKILL.md"),
                await expect_tool_error(client, "run_skill_script", name=name, script="go.sh"),
            ]
        for name, path in [
            ("open", "../deploy/notes.md"),
            ("open", str(user_only_directory / "notes.md")),
            ("open", "peek.md"),
            ("outer", "inner/SKILL.md"),
            ("outer", "inner/go.sh"),
        ]:
            responses += [await expect_tool_error(client, "read_skill_file", name=name, path=path)]
        responses += [
            await expect_tool_error(client, "run_skill_script", name="outer", script="inner/go.sh")
        ]
        for path in [
            "deploy/SKILL.md",
            "deploy/notes.md",
            "open/../deploy/SKILL.md",
            "open/%2e%2e/deploy/SKILL.md",
            f"open/{user_only_directory}/SKILL.md",
            "open/peek.md",
            "inner/SKILL.md",
            "outer/inner/SKILL.md",
        ]:
            uri = f"skill://{path}"
            errors = [
                await expect_protocol_error(client.read_resource(uri)),
                await expect_protocol_error(
                    client.request(GET_SKILL, GetSkillRequestParams(uri=uri))
                ),
            ]
            not_found_code = INVALID_PARAMS if version == STATELESS_VERSION else RESOURCE_NOT_FOUND
            assert [error.code for error in errors] == [not_found_code, INVALID_PARAMS]
            responses += map(str, errors)
        assert "zeppelin" not in "".join(responses)


async def test_invalid_skills_and_config_do_not_affect_valid_skills(environment):
    environment.write_file(".claude/skills/latin/SKILL.md", b"---\ndescription: caf\xe9\n---\n")
    environment.write_file(".claude/skills/open/SKILL.md", "---\ndescription: never closes\n")
    environment.write_skill(
        "escape", frontmatter='name: escape\ndescription: "half \\ud800 a pair"'
    )
    environment.write_skill("fails", "!`exit $((70 + 3))`", "allowed-tools: Bash")
    valid_directory = environment.write_skill("good", frontmatter="name: good").parent
    if sys.platform == "linux":
        (valid_directory / os.fsdecode(b"caf\xe9.md")).write_text("")
    environment.trust_project()
    async with create_mcp_client(environment) as client:
        assert "About good" in await get_skill_listing(client)
        assert "good" in [prompt.name for prompt in (await client.list_prompts()).prompts]
        await client.list_resources()
        assert "UTF-8" in await expect_tool_error(client, "load_skill", name="latin")
        assert "73" in await expect_tool_error(client, "load_skill", name="fails")
        error = await expect_protocol_error(client.get_prompt("fails"))
        assert error.data["code"] == "command-failed"
        assert "Body" in await call_tool(client, "load_skill", name="good")
        config_path = environment.write_config("[prompt\n")
        assert f"{config_path}:1" in await get_skill_listing(client)
        assert "Body" in await call_tool(client, "load_skill", name="good")


async def test_large_catalog_is_listed_within_size_and_page_limits(environment):
    names = [f"s{index:04}" for index in range(1100)]
    for name in names[1:]:
        environment.write_skill(name, frontmatter=f"description: {name} {'茶を淹れる' * 60}")
    environment.write_skill(names[0], frontmatter="disable-model-invocation: true")
    environment.write_config(
        '[library]\nmodel_tools = ["create_skill", "install_skill", "remove_skill"]\n'
        "[prompt]\nbudget = 100000"
    )
    async with create_mcp_client(environment, LEGACY_VERSION) as client:
        for files in ([], ["a.py"]):
            results = await call_tool(client, "search_skills", query="s1099", files=files)
            assert results.startswith("- s1099")
            tools = await client.list_tools()
            assert len(tools.tools) == 7
            assert len(tools.model_dump_json(exclude_none=True).encode()) < 16_000
            text = await get_skill_listing(client)
            listed_names = re.findall(r"^- (s\d+)", text, re.M)
            assert len(listed_names) > 5 and listed_names == names[1 : len(listed_names) + 1]
            # Without `files` the count is an upper bound, which includes the user-only skill.
            total_count = 1099 if files else 1100
            [omitted_count] = re.findall(r"\b\d+\b", text.splitlines()[-1])
            assert int(omitted_count) == total_count - len(listed_names)
        pages = [await client.list_prompts()]
        while cursor := pages[-1].next_cursor:
            pages.append(await client.list_prompts(cursor=cursor))
        assert len(pages) == 3
        assert [prompt.name for page in pages for prompt in page.prompts] == names
        for method in (client.list_prompts, client.list_tools, client.list_resources):
            assert (await expect_protocol_error(method(cursor="invalid"))).code == INVALID_PARAMS


async def test_files_argument_activates_path_skill_for_legacy_client(environment):
    environment.write_skill("gofmt", frontmatter='paths: ["**/*.go"]')
    environment.write_skill("cart", under="app/shop/.claude/skills")
    options = ("--project", environment.repo / "app", "--file", "shop/a.py")
    async with create_mcp_client(environment, LEGACY_VERSION, *options) as client:
        listing = await get_skill_listing(client)
        assert "cart" in listing and "gofmt" not in listing
        assert "**/*.go" in await expect_tool_error(client, "load_skill", name="gofmt")
        assert "Body" in await call_tool(client, "load_skill", name="gofmt", files=["cmd/x.go"])
        assert "gofmt" in await get_skill_listing(client)


async def test_lists_for_stateless_client_ignore_earlier_calls(environment):
    environment.write_skill("gofmt", frontmatter='name: gofmt\npaths: ["**/*.go"]')
    environment.write_skill("cart", frontmatter="name: cart", under="shop/.claude/skills")
    environment.write_file("shop/.claude/skills/cart/notes.md", "Wheels")
    async with create_mcp_client(environment) as client:

        async def fetch_lists():
            skills = client.request(LIST_SKILLS, LIST_SKILLS.params_type())
            other_lists = (client.list_tools(), client.list_prompts(), client.list_resources())
            return await asyncio.gather(skills, *other_lists)

        initial_lists = await fetch_lists()
        assert "- cart" in await call_tool(client, "load_skill", name="gofmt", files=["shop/x.go"])
        assert await call_tool(client, "read_skill_file", name="cart", path="notes.md") == "Wheels"
        assert await fetch_lists() == initial_lists


async def test_run_skill_script_returns_sandbox_output(environment):
    require_program("sandbox-exec" if sys.platform == "darwin" else "bwrap")
    environment.write_skill("count")
    environment.write_file(".claude/skills/count/go.sh", 'echo "got $1"; echo output > out.txt')
    environment.trust_project()
    async with create_mcp_client(environment) as client:
        text = await call_tool(
            client, "run_skill_script", name="count", script="go.sh", args=["a b"]
        )
    result = json.loads(text)
    assert (result["exit_code"], result["stdout"]) == (0, "got a b\n")
    assert [os.path.basename(path) for path in result["output_files"]] == ["out.txt"]


def test_mcp_startup_imports_no_model_sdk_and_restores_pydantic_config(environment):
    code = (
        "import sys, pydantic; from skillsd import Host\n"
        f"from {serve_mcp.__module__} import {serve_mcp.__name__} as serve\n"
        "serve(Host())\n"
        "assert not {'pydantic_ai', 'openai', 'anthropic', 'sqlalchemy'} & set(sys.modules)\n"
        "assert pydantic.BaseModel.model_config == {}"
    )
    subprocess.run(
        [sys.executable, "-c", code], input=b"", cwd=environment.repo, check=True, timeout=60
    )
