"""The fixtures shared by the editor tests."""

import os
import sysconfig

import pytest

lazy from tests.editors.vscode_driver import build_vsix


@pytest.fixture(scope="session")
def vsix(tmp_path_factory):
    return build_vsix(tmp_path_factory.mktemp("extension"))


@pytest.fixture
def sample_project(environment, monkeypatch):
    """Write the sample skills and files to the project, and put `skillsd` on PATH."""
    # The location that pipx uses. VS Code reads PATH from a login shell, not from this process.
    link = environment.home / ".local/bin/skillsd"
    link.parent.mkdir(parents=True)
    link.symlink_to(os.path.join(sysconfig.get_path("scripts"), "skillsd"))
    monkeypatch.setenv("PATH", str(link.parent), prepend=os.pathsep)
    hint = "argument-hint: <version> [channel]"
    environment.write_skill("ship", "Ship $0 to $1 🚀", f"description: Publish a release\n{hint}")
    environment.write_skill("stamp", "Stamped: !`touch stamped && echo yes`")
    environment.write_skill("py-style", "Use type hints.", "paths: '**/*.py'")
    environment.write_skill("invalid", "Body", "context: spoon")
    environment.write_file("src/app.py", "print('hello')\n")
    environment.write_file("prompt.md", "\n")
