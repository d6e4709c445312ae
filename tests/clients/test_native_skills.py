"""Tests that a skill is listed once and delivered by name, however its file is written."""

import json
import subprocess

import pytest

from skillsd.clients.hook import HookOptions, answer_hook
from skillsd.clients.setup import set_up_clients
from tests.support.clients import write_named_skill

USER_ONLY = "disable-model-invocation: true"
CLIENTS = ("codex", "gemini", "copilot", "opencode")
HEADER = "---\nname: odd\ndescription: About it\n"
#: The text of a skill file, and the clients that omit it from their own listing.
REJECTIONS = {
    "plain": (f"{HEADER}---\nBody", ""),
    "crlf": (f"{HEADER}---\nBody".replace("\n", "\r\n"), ""),
    "bom": (f"\ufeff{HEADER}---\nBody", "codex"),
    "leading-line": (f"\n{HEADER}---\nBody", "codex gemini copilot opencode"),
    "no-frontmatter": ("Body", "codex gemini copilot opencode"),
    "no-name": ("---\ndescription: About it\n---\nBody", "gemini opencode"),
    "no-description": ("---\nname: odd\n---\nBody", "codex gemini opencode"),
    "list-description": ("---\nname: odd\ndescription: [TODO]\n---\nB", "codex copilot opencode"),
    "long-description": (f"---\nname: odd\ndescription: {'word ' * 250}\n---\nB", "copilot"),
    "long-name": (f"---\nname: {'n' * 65}\ndescription: About it\n---\nB", "codex copilot"),
    "colon": ("---\nname: odd\ndescription: Use when: it fits\n---\nBody", "copilot"),
    "brackets": (f"{HEADER}argument-hint: [a] [b]\n---\nBody", "copilot opencode"),
    "alias": (f"{HEADER}pattern: *.ts\n---\nBody", "codex copilot opencode"),
    "duplicate-key": (f"{HEADER}license: a\nlicense: b\n---\nBody", "copilot opencode"),
}


def send_event(directory, client, event_name, **fields):
    """Return the JSON text of the hook's output for one event of `client`."""
    payload = {"cwd": str(directory), "session_id": client, "sessionId": client, **fields}
    return json.dumps(answer_hook(json.dumps(payload).encode(), HookOptions(client, event_name)))


def send_prompt(directory, client, prompt="hello"):
    event_names = {
        "gemini": "BeforeAgent",
        "copilot": "userPromptTransformed",
        "opencode": "prompt",
    }
    return send_event(directory, client, event_names.get(client, "UserPromptSubmit"), prompt=prompt)


def call_skill_tool(environment, name):
    """Return the hook's outputs before and after OpenCode's `skill` tool loads `name`."""
    call = {"tool": "skill", "arguments": {"name": name}}
    before = send_event(environment.repo, "opencode", "before_tool", **call)
    if "denial" in before:
        return before, ""
    return before, send_event(environment.repo, "opencode", "after_tool", **call)


def write_renamed_skill(environment, directory_name, name, body, frontmatter=""):
    text = f"---\nname: {name}\ndescription: About {directory_name}\n{frontmatter}\n---\n{body}"
    return environment.write_file(f".agents/skills/{directory_name}/SKILL.md", text)


def read_gemini_hidden_names(environment):
    settings = json.loads((environment.home / ".gemini/settings.json").read_text())
    return settings.get("skills", {}).get("disabled", [])


@pytest.mark.parametrize("case", REJECTIONS)
def test_skill_is_listed_only_to_the_clients_that_reject_its_file(environment, case):
    text, expected_clients = REJECTIONS[case]
    environment.write_file(".agents/skills/odd/SKILL.md").write_bytes(text.encode())
    clients = [client for client in CLIENTS if "- odd (" in send_prompt(environment.repo, client)]
    assert clients == expected_clients.split()


def test_only_a_grouped_command_is_listed_to_copilot(environment):
    environment.write_file(".claude/commands/plain.md", "Body")
    environment.write_file(".claude/commands/git/sync.md", "Body")
    context = send_prompt(environment.repo, "copilot")
    assert ("- plain (" in context, "- git:sync (" in context) == (False, True)


def test_main_checkouts_skill_is_listed_in_a_linked_worktree(environment):
    worktree = environment.root / "worktree"
    git = ["git", "-C", str(environment.repo), "-c", "user.name=t", "-c", "user.email=t@t"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "Start"], check=True)
    subprocess.run([*git, "worktree", "add", "-q", str(worktree)], check=True)
    write_named_skill(environment, "untracked", under=".agents/skills")
    clients = [client for client in CLIENTS if "- untracked (" in send_prompt(worktree, client)]
    assert clients == list(CLIENTS)


def test_declared_name_delivers_its_skill_and_not_a_bundled_one(environment, hook):
    environment.write_settings(disableBundledSkills=False)
    write_renamed_skill(environment, "code-review", "review", "OWN !`echo OUTPUT`")
    assert "- review (" not in send_prompt(environment.repo, "opencode")
    assert "OWN OUTPUT" in call_skill_tool(environment, "review")[1]
    assert "OWN OUTPUT" in hook.send_prompt("$review")


def test_directory_name_that_the_client_does_not_know_delivers_the_skill(environment):
    write_renamed_skill(environment, "pdf", "pdf-tools", "PDF-BODY")
    assert "PDF-BODY" in call_skill_tool(environment, "pdf")[0]
    set_up_clients(environment.create_host().get_snapshot(), ["copilot"])
    assert (environment.home / ".copilot/skillsd-commands/pdf/SKILL.md").exists()


def test_copied_skill_that_keeps_the_originals_name_is_listed_and_delivered(environment):
    write_renamed_skill(environment, "deploy", "deploy", "FIRST-BODY")
    write_renamed_skill(environment, "deploy-v2", "deploy", "SECOND-BODY")
    assert "- deploy-v2 (" in send_prompt(environment.repo, "opencode")
    assert "SECOND-BODY" in call_skill_tool(environment, "deploy-v2")[0]
    assert "FIRST-BODY" in call_skill_tool(environment, "deploy")[1]


def test_skill_with_precedence_is_delivered_if_the_client_has_two_of_its_name(environment):
    write_named_skill(environment, "style", "PERSONAL-BODY", under="~/.agents/skills")
    write_named_skill(environment, "style", "PROJECT-BODY", under=".agents/skills")
    assert "PERSONAL-BODY" in call_skill_tool(environment, "style")[1]


def test_shadowed_user_only_copy_is_hidden_and_the_other_is_listed(environment):
    write_named_skill(environment, "deploy", under="~/.claude/skills")
    write_named_skill(environment, "deploy", frontmatter=USER_ONLY, under=".agents/skills")
    set_up_clients(environment.create_host().get_snapshot(), ["gemini"])
    assert read_gemini_hidden_names(environment) == ["deploy"]
    assert "- deploy (" in send_prompt(environment.repo, "gemini")


def test_name_with_a_colon_is_hidden_and_refused_as_gemini_spells_it(environment):
    write_renamed_skill(environment, "ship", "team:ship", "Body", USER_ONLY)
    set_up_clients(environment.create_host().get_snapshot(), ["gemini"])
    assert read_gemini_hidden_names(environment) == ["team-ship"]
    call = {"tool_name": "activate_skill", "tool_input": {"name": "team-ship"}}
    assert '"deny"' in send_event(environment.repo, "gemini", "BeforeTool", **call)


def test_name_stays_hidden_while_another_project_has_a_skill_of_that_name(environment):
    write_named_skill(environment, "deploy", frontmatter=USER_ONLY, under=".agents/skills")
    set_up_clients(environment.create_host().get_snapshot(), ["gemini"])
    project = environment.root / "other"
    write_named_skill(environment, "deploy", under=str(project / ".agents/skills"))
    assert "- deploy (" in send_prompt(project, "gemini")
    assert read_gemini_hidden_names(environment) == ["deploy"]


def test_manual_hook_entry_is_silent_only_in_claude_code_after_setup(
    environment, hook, monkeypatch
):
    hook.client = ""
    write_named_skill(environment, "tuning", frontmatter="description: Tune PostgreSQL queries.")
    assert "- tuning" in hook.send_prompt("tune my PostgreSQL queries")
    set_up_clients(environment.create_host().get_snapshot(), ["claude-code"])
    assert "- tuning" in hook.send_prompt("tune my PostgreSQL queries")
    monkeypatch.setenv("CLAUDE_CODE_ENTRYPOINT", "cli")
    assert hook.send_prompt("tune my PostgreSQL queries") == ""
