"""The README's test command is the one that CI runs, and its example is what Codex sends."""

import re

import pytest

from tests.support.clients import connect_client, run_client, write_client_configs
from tests.support.environment import REPOSITORY_ROOT


def list_readme_blocks(language):
    readme = (REPOSITORY_ROOT / "README.md").read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)\n```$", readme, re.MULTILINE | re.DOTALL)


def test_ci_runs_the_readme_test_command():
    [command] = (block for block in list_readme_blocks("sh") if "pytest" in block)
    assert command in (REPOSITORY_ROOT / ".ci/run").read_text()


@pytest.mark.clients
def test_codex_sends_the_readme_texts_before_and_after_setup(environment):
    raw_text, rendered_text = list_readme_blocks("text")
    environment.write_skill(
        "release-notes", raw_text, "name: release-notes", under=".agents/skills"
    )
    for subject in ("Add CSV export", "Fix the login timeout"):
        environment.run_git("commit", "--allow-empty", "-m", subject)
    write_client_configs(environment)

    request_text = run_client(environment, "codex", "$release-notes 1.2").texts[0]
    assert raw_text in request_text
    assert rendered_text not in request_text

    connect_client(environment, "codex")
    request_text = run_client(environment, "codex", "$release-notes 1.2").texts[0]
    assert rendered_text in request_text
    assert "Follow it in place of the unrendered text" in request_text
