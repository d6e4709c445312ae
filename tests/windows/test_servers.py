"""The language server and the hook, each in a new process of Windows CPython."""

import json
import sys

import pytest

from tests.support.raw_lsp_client import make_command_request, start_raw_lsp_client

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows or Wine")


def make_vscode_uri(path):
    """Return the URI of `path` as in VS Code, with a lower-case drive and an escaped colon."""
    drive, _, rest = path.as_uri().removeprefix("file:///").partition(":")
    return f"file:///{drive.lower()}%3A{rest}"


def test_language_server_completes_previews_unsaved_text_and_sees_an_edit(environment):
    path = environment.write_skill("deploy", "saved")
    other_path = environment.write_skill("review")
    document = {"uri": make_vscode_uri(path)}
    text = "---\ndescription: Deploys\n---\nunsaved\n/rev"
    with start_raw_lsp_client(environment.repo) as client:
        root_uri = make_vscode_uri(environment.repo)
        client.call_method("initialize", {"rootUri": root_uri, "capabilities": {}})
        client.send_notification("initialized", {})
        item = document | {"languageId": "markdown", "version": 1, "text": text}
        client.send_notification("textDocument/didOpen", {"textDocument": item})
        params = {"textDocument": document, "position": {"line": 4, "character": 4}}
        completions = client.call_method("textDocument/completion", params)["result"]["items"]
        assert "review" in completions[0]["label"]
        request = make_command_request("skillsd.preview", {"invocation": "/deploy"})
        assert "unsaved" in client.call_method(*request)["result"]["text"]
        other_path.write_text("---\ndescription: Changed\n---\n")
        while client.read_message().get("method") != "skillsd/didChangeSkills":
            pass
        assert "Changed" in json.dumps(client.call_method("textDocument/completion", params))


def test_hook_suggests_a_skill_for_a_prompt_that_is_not_ascii(environment):
    environment.write_skill("cafe", frontmatter="description: Brews café crème for the office")
    event = {
        "hook_event_name": "UserPromptSubmit",
        "session_id": "1",
        "cwd": str(environment.repo),
        "prompt": "brew café crème for the office",
    }
    result = environment.run_cli("hook", stdin=json.dumps(event, ensure_ascii=False))
    assert "cafe" in result.stdout, result.stderr


def test_batch_file_in_the_project_is_not_run_as_bash(environment):
    for name in ("bash.bat", "git.bat"):
        environment.write_file(name, "@echo run > marker\r\n")
    environment.write_skill("s", "!`echo text`")
    environment.trust_project()
    environment.run_cli("render", "/s")
    assert not (environment.repo / "marker").exists()
