"""The commands of the tutorial and the guides print what those pages show."""

import os
import socket
import sys

import pytest

from tests.support.environment import REPOSITORY_ROOT, require_program
from tests.support.model_server import ModelServer, make_tool_call
from tests.support.transcripts import (
    Step,
    matches_output,
    normalize_output,
    parse_steps,
    run_steps,
)

PAGES = (
    "tutorial.md",
    "troubleshooting.md",
    "guides/allow-a-command.md",
    "guides/check-in-ci.md",
    "guides/fix-triggering.md",
    "guides/run-a-registry.md",
    "guides/share-with-a-team.md",
    "guides/use-a-local-model.md",
)
DISPLAYED_HOME = "/home/you"
MODEL_PORT, REGISTRY_PORT = "8080", "8765"


def choose_reply(request):
    """Script a model that loads `release-notes` if it is listed, and then follows it."""
    if "Add CSV export" in request.text:
        return "Added\n- CSV export\n\nFixed\n- The login timeout"
    if "Writes release notes" in request.system and not request.tool_results:
        return make_tool_call("load_skill", name="release-notes", arguments="1.2")
    return "Hello." if "Say hello" in request.text else "This release has several improvements."


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES)
def test_page_commands_print_the_documented_output(environment, page):
    (environment.home / ".claude/settings.json").unlink()
    directory = environment.home
    if page == "tutorial.md":
        require_program("bwrap")
    else:
        directory = environment.repo.rename(environment.home / "project")
    variables = os.environ | {
        "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]),
        "TERM": "dumb",
        "COLUMNS": "100",
        "NO_PROXY": "127.0.0.1",
    }
    with ModelServer() as model:
        model.default_response = choose_reply
        if page == "tutorial.md":
            variables |= model.environment
        markdown = (REPOSITORY_ROOT / "docs" / page).read_text(encoding="utf-8")
        markdown = markdown.replace(REGISTRY_PORT, str(find_free_port()))
        steps = parse_steps(markdown.replace(f":{MODEL_PORT}", f":{model.server_port}"))
        results = run_steps(steps, directory, variables)

    assert any(step.expected_output for step in steps)
    failures = []
    for step, (output, exit_code) in zip(steps, results, strict=True):
        output = normalize_output(output).replace(str(environment.home), DISPLAYED_HOME)
        expected = step.expected_output
        expects_failure = any(word in (expected or "") for word in ("error", "FAIL"))
        if bool(exit_code) != expects_failure or not matches_output(
            "…" if expected is None else expected, output
        ):
            failures.append(f"$ {step.command}\n{output}[exit code {exit_code}]")
    assert not failures, "The page differs from:\n" + "\n".join(failures)


def test_parse_steps_rejects_a_shell_block_without_a_marker():
    block = "```sh\nskillsd list\n```\n"
    assert parse_steps(f"<!-- not tested: needs a network -->\n{block}") == []
    with pytest.raises(ValueError, match="skillsd list"):
        parse_steps(f"<!-- not tested: needs a network -->\n{block}{block}")


def test_parse_steps_pairs_each_command_with_its_output():
    assert parse_steps("```console\n$ a\n$ b\nc\n```") == [Step("a", ""), Step("b", "c\n")]


@pytest.mark.parametrize(
    ("expected", "actual", "is_match"),
    [
        ("took … s", "took 1.5 s  \r\n", True),
        ("a\n…\nd", "a\nb\nc\nd", True),
        ("a…d", "a\nd", False),
        ("a", "a\nb", False),
        ("", "warning", False),
        ("1.2", "132", False),
    ],
)
def test_matches_output_ignores_only_wildcards_and_trailing_spaces(expected, actual, is_match):
    assert matches_output(expected, actual) is is_match
