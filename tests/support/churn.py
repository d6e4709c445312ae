"""Continuous changes to a project's skills, and varied LSP requests to send concurrently."""

import itertools
import random
import shutil
import threading

from tests.support.raw_lsp_client import make_command_request

REQUEST_COUNT = 10_000

_BATCH_SIZE = 50
_SKILL_NAME_COUNT = 30
_BRANCHES = ("first", "second")
_STEPS_PER_CHECKOUT = 40
_STEP_INTERVAL_SECONDS = 0.01
_REQUEST_FAILED = -32803


def start_churn(environment):
    """Start a thread that keeps changing the project's skills. Return a function that stops it."""
    for branch in _BRANCHES:
        environment.run_git("checkout", "-b", branch)
        for index in range(10):
            environment.write_skill(f"s{index}", frontmatter=f"description: On {branch}")
        environment.commit_all_changes()
    environment.write_skill("nested", under="pkg/.claude/skills")
    stop_event = threading.Event()
    thread = threading.Thread(target=_mutate_skills, args=(environment, stop_event), daemon=True)
    thread.start()

    def stop_churn():
        stop_event.set()
        thread.join()

    return stop_churn


def send_mixed_requests(environment, lsp_client, count):
    """Send `count` requests in batches through `lsp_client`, and check every reply id.

    Return the set of errors in the replies: a skillsd error code, or else the full error as text.
    """
    rng, errors = random.Random(2), set()
    document = {"uri": (environment.repo / "a.md").as_uri()}
    source_file = {"uri": (environment.repo / "pkg/a.ts").as_uri()}
    position = {"line": 0, "character": 2}
    position_params = {"textDocument": document, "position": position}
    action_params = {
        "textDocument": document,
        "range": {"start": position, "end": position},
        "context": {"diagnostics": []},
    }
    for version in range(count // _BATCH_SIZE):
        invocation = f"/{_choose_skill_name(rng)} x"
        content = {"version": version, "languageId": "markdown", "text": invocation}
        lsp_client.send_notification("textDocument/didOpen", {"textDocument": document | content})
        if version % 2:
            lsp_client.send_notification("textDocument/didClose", {"textDocument": source_file})
        else:
            lsp_client.send_notification(
                "textDocument/didOpen", {"textDocument": source_file | content}
            )
        requests, weights = zip(
            (("textDocument/completion", position_params), 20),
            (("textDocument/hover", position_params), 10),
            (("textDocument/definition", position_params), 10),
            (("textDocument/codeLens", {"textDocument": document}), 10),
            (("textDocument/codeAction", action_params), 5),
            (make_command_request("skillsd.list", {}), 2),
            (make_command_request("skillsd.preview", {"invocation": invocation}), 2),
            (make_command_request("skillsd.render", {"invocation": invocation}), 1),
            (make_command_request("skillsd.match", {"task": "the next step"}), 1),
            strict=True,
        )
        batch = rng.choices(requests, weights, k=_BATCH_SIZE)
        request_ids = {lsp_client.send_request(*request) for request in batch}
        responses = [lsp_client.read_response() for _ in request_ids]
        assert {response["id"] for response in responses} == request_ids
        for error in (response["error"] for response in responses if "error" in response):
            errors.add(error["data"]["code"] if error["code"] == _REQUEST_FAILED else str(error))
    return errors


def _choose_skill_name(rng):
    return f"s{rng.randrange(_SKILL_NAME_COUNT)}"


def _mutate_skills(environment, stop_event):
    """Write, rename and delete skills and switch branches until `stop_event` is set."""
    rng, skills_directory = random.Random(1), environment.repo / ".claude/skills"
    for step in itertools.count(1):
        source, target = (skills_directory / _choose_skill_name(rng) for _ in range(2))
        action = rng.choice(["write", "write", "rename", "delete"])
        if step % _STEPS_PER_CHECKOUT == 0:
            environment.run_git("checkout", "-f", rng.choice(_BRANCHES))
        elif action == "write":
            frontmatter = f"description: Step {step}\npaths: '*.ts'"
            environment.write_skill(source.name, "Do $0", frontmatter)
        elif action == "rename" and source.exists() and not target.exists():
            source.rename(target)
        else:
            shutil.rmtree(source, ignore_errors=True)
        if stop_event.wait(_STEP_INTERVAL_SECONDS):
            return
