"""Tests of the commands that install and manage skills, in an editor that has only dialogs."""

import pytest

from tests.support.lsp_client import expect_request_error, start_lsp_client

pytestmark = pytest.mark.slow


async def test_install_writes_only_what_the_user_accepts(environment):
    source = environment.write_skill("tool", under=environment.root / "source").parent
    environment.write_file(source / "scripts/run.py", "print(1)\n")
    installed_directory = environment.repo / ".claude/skills/tool"
    async with start_lsp_client(environment) as editor:
        for responses in ([], ["Cancel"], ["No such button"]):
            editor.dialog_responses = responses
            assert await editor.execute_command("install", source=str(source)) == {"skills": []}
        assert "script: scripts/run.py" in editor.displayed_paths[0].read_text()
        assert not installed_directory.exists()

        editor.dialog_responses = ["Leave Out Scripts and Binaries", "Install"]
        await editor.execute_command("install", source=str(source))
        assert [path.name for path in installed_directory.iterdir()] == ["SKILL.md"]
        [package] = await editor.execute_command("installed")
        assert (package["name"], package["scope"]) == ("tool", "project")

        environment.write_skill("tool", "!`touch marker`", under=source.parent)
        assert [row["status"] for row in await editor.execute_command("outdated")] == ["outdated"]
        assert await editor.execute_command("update", name="tool") == {"skills": []}
        assert "+!`touch marker`" in editor.displayed_paths[-1].read_text()


async def test_disable_after_setup_deletes_the_command_of_the_client(environment):
    environment.write_skill("tool", under="~/.agents/skills")
    async with start_lsp_client(environment) as editor:
        await expect_request_error(editor.execute_command("setup", client="x"), "invalid-argument")
        await editor.execute_command("setup", client="claude-code")
        [entry_path] = (environment.home / ".claude").rglob("tool*.md")
        await editor.execute_command("disable", name="tool", **{"global": True})
        assert not entry_path.exists()


async def test_management_commands_in_untrusted_editor_workspace_are_refused(environment):
    commands = (
        "new install update outdated remove plugin.install plugin.remove plugin.enable "
        "lessons.retire setup conversation.send"
    )
    argument = {"name": "s", "source": ".", "id": "1", "client": "codex", "text": "Hello"}
    async with start_lsp_client(environment, options={"workspaceTrusted": False}) as editor:
        for command in commands.split():
            request = editor.execute_command(command, **argument)
            await expect_request_error(request, "permission-denied")
