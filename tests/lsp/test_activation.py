"""Tests of per-file activation, live reload and multi-root workspaces in `skillsd lsp`."""

import shutil
import subprocess

import pytest
from lsprotocol import types

from tests.support.environment import wait_until_async
from tests.support.lsp_client import expect_request_error, start_lsp_client

pytestmark = pytest.mark.slow


async def test_activation_follows_opening_and_closing_file(environment):
    environment.write_skill("web", under="apps/web/.claude/skills")
    environment.write_skill("ts", frontmatter="paths: '*.ts'")
    environment.write_skill("py", frontmatter="paths: '*.py'")
    path = "apps/web/a.ts"
    async with start_lsp_client(environment) as editor:

        async def list_model_skills():
            return [row["name"] for row in await editor.execute_command("list", **{"for": "model"})]

        cursor, uri = editor.open_document(path, "", "typescript"), editor.get_uri(path)
        reasons = await wait_until_async(lambda: editor.active_skills.get(uri))
        assert reasons.keys() == {"ts", "web"}
        assert path in reasons["ts"] and "*.ts" in reasons["ts"]
        assert "apps/web" in reasons["web"]
        assert await list_model_skills() == ["ts", "web"]
        actions = await editor.get_code_actions(cursor)
        for name, action in zip(["ts", "web"], actions, strict=True):
            assert action.arguments[0]["invocation"] == f"/{name}"
            assert f"/{name}" in action.title and reasons[name] in action.title
        editor.close_document(path)
        assert await list_model_skills() == []
        assert editor.active_skills[uri] == {}


async def test_reload_picks_up_changed_skills_settings_and_plugins(environment):
    async with start_lsp_client(environment) as editor:
        cursor = editor.open_document("a.md", "/<|>")

        async def wait_for_completions(*expected):
            async def has_expected_items():
                items = await editor.get_completion_items(cursor)
                return [(item.label, item.documentation) for item in items] == list(expected)

            await wait_until_async(has_expected_items)

        await wait_for_completions()
        environment.write_skill("a", frontmatter="description: one")
        await wait_for_completions(("a", "one"))
        environment.write_skill("a", frontmatter="description: two\npaths: '*.md'")
        await wait_for_completions(("a", "two"))
        await wait_until_async(lambda: editor.active_skills.get(editor.get_uri("a.md")))
        environment.write_settings(skillOverrides={"a": "off"})
        await wait_for_completions()
        environment.write_skill("b", under=environment.root / "kit/skills")
        plugins = {"kit@m": [{"installPath": str(environment.root / "kit")}]}
        environment.write_file("~/.claude/plugins/installed_plugins.json", {"plugins": plugins})
        environment.write_settings(enabledPlugins={"kit@m": True})
        await wait_for_completions(("a", "two"), ("kit:b", "About b"))
        shutil.rmtree(environment.repo / ".claude")
        await wait_for_completions(("kit:b", "About b"))
        environment.write_file("~/.claude/settings.json", '{\n"a": 1,\n// note\n}')
        await wait_until_async(
            lambda: any("settings.json:3" in message for message in editor.displayed_messages)
        )
        assert editor.skill_change_count > 0


async def test_workspace_folders_have_separate_skills_and_trust(environment):
    untrusted_root = environment.root / "other"
    subprocess.run(["git", "init", "-q", untrusted_root], check=True)
    environment.write_skill("first", "!`pwd`")
    environment.write_skill("second", "!`pwd`", under=untrusted_root / ".claude/skills")
    environment.trust_project()
    roots = [environment.repo, untrusted_root]
    async with start_lsp_client(environment, workspace_folders=roots) as editor:
        trusted_cursor, untrusted_cursor = (
            editor.open_document(root / "a.md", "/<|>") for root in roots
        )
        trusted_uri, untrusted_uri = (editor.get_uri(root / "a.md") for root in roots)
        assert await editor.get_completion_labels(trusted_cursor) == ["first"]
        assert await editor.get_completion_labels(untrusted_cursor) == ["second"]
        rendered = await editor.execute_command("render", invocation="/first", uri=trusted_uri)
        assert (rendered["text"], editor.dialogs) == (f"{environment.repo}\n", [])
        request = editor.execute_command("render", invocation="/second", uri=untrusted_uri)
        await expect_request_error(request, "permission-denied")
        [trust_dialog] = editor.dialogs
        assert str(untrusted_root) in trust_dialog.message

        removed = [types.WorkspaceFolder(untrusted_root.as_uri(), "other")]
        editor.client.workspace_did_change_workspace_folders(
            types.DidChangeWorkspaceFoldersParams(types.WorkspaceFoldersChangeEvent([], removed))
        )
        assert await editor.get_completion_labels(untrusted_cursor) == ["first"]
