"""Tests that the Helix configuration installs correctly and enables skillsd in real Helix."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.support.environment import REPOSITORY_ROOT, require_program, wait_until

pytestmark = [pytest.mark.editors, pytest.mark.usefixtures("sample_project")]

HELIX_DIRECTORY = REPOSITORY_ROOT / "editors/helix"
CONFIG_PATH = "~/.config/helix/languages.toml"
USER_CONFIG = f"""\
use-grammars = {{ except = ["wren"] }}

# My Python server
[language-server.other]
command = "{sys.executable}"
args = ["{Path(__file__).parent / "hover_server.py"}"]

[[language]]
name = "python"
language-servers = ["other"]  # and no others

[[language]]
name = "rust"
auto-format = false
"""


class HelixSession:
    """A Helix process in a private tmux server."""

    def __init__(self, environment):
        self.environment = environment
        self._tmux_command = [require_program("tmux"), "-u", "-S", "tmux.socket", "-f", os.devnull]

    def run_tmux(self, *arguments, check=True):
        options = {"cwd": self.environment.root, "capture_output": True, "encoding": "utf-8"}
        return subprocess.run([*self._tmux_command, *arguments], check=check, **options).stdout

    def start_editor(self, path):
        size_options = ["-x", "140", "-y", "30"]
        self.run_tmux(
            "new", "-d", *size_options, "-c", self.environment.repo, require_program("hx"), path
        )
        self.wait_for_text("NOR")

    def send_keys(self, *keys):
        self.run_tmux("send-keys", *keys)

    def capture_screen(self):
        return self.run_tmux("capture-pane", "-p")

    def wait_for_text(self, pattern):
        try:
            wait_until(lambda: re.search(pattern, self.capture_screen()), 60)
        except AssertionError:
            pytest.fail(
                f"Timed out waiting for {pattern!r} on the screen:\n{self.capture_screen()}"
            )

    def enter_normal_mode(self):
        self.send_keys("Escape")
        self.wait_for_text("NOR")

    def run_command(self, line):
        self.send_keys(f":{line}", "Enter")

    def send_keys_until(self, keys, pattern):
        """Send `keys` repeatedly until the screen matches `pattern`.

        Helix drops a request made before a server is initialized, and does not show that state.
        """
        for _ in range(30):
            self.send_keys(*keys)
            try:
                return wait_until(lambda: re.search(pattern, self.capture_screen()), 2)
            except AssertionError:
                continue
        return pytest.fail(
            f"Timed out waiting for {pattern!r} on the screen:\n{self.capture_screen()}"
        )


@pytest.fixture
def helix(environment):
    session = HelixSession(environment)
    yield session
    session.run_tmux("kill-server", check=False)


def run_installer(*arguments):
    require_program("hx")
    command = [sys.executable, HELIX_DIRECTORY / "install.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=180)


def list_servers(language):
    """Return the servers that `hx --health` lists for `language`."""
    health = subprocess.run(
        [require_program("hx"), "--health", language], capture_output=True, text=True
    )
    section = health.stdout.partition("debug adapter")[0]
    return re.findall(r" ([\w.-]+): \x1b", section)


def test_helix_after_install_supports_diagnostics_completion_expansion_and_activation(
    environment, helix
):
    config_path = environment.write_file(CONFIG_PATH, USER_CONFIG)
    original_servers = {
        language: list_servers(language) for language in ("python", "rust", "markdown", "gjs")
    }
    assert all(original_servers.values())
    assert run_installer().returncode == 0
    assert {language: list_servers(language) for language in original_servers} == {
        language: [*names, "skillsd"] for language, names in original_servers.items()
    }

    helix.start_editor(".claude/skills/invalid/SKILL.md")
    helix.wait_for_text("● 1")
    helix.send_keys("3G", "gl")
    helix.wait_for_text("fork")

    helix.run_command("open prompt.md")
    helix.wait_for_text(r"NOR +prompt\.md")
    helix.send_keys("i", "/shi")
    helix.send_keys_until(["C-x"], r"ship +function")
    helix.send_keys("Tab", "Enter", " v2 beta")
    helix.wait_for_text("/ship v2 beta")
    helix.enter_normal_mode()
    helix.send_keys("Space", "a")
    helix.wait_for_text("Expand /ship")
    helix.send_keys("Enter")
    helix.wait_for_text("Ship v2 to beta")
    helix.run_command("write")
    wait_until(lambda: (environment.repo / "prompt.md").read_text() == "Ship v2 to beta 🚀\n")

    helix.send_keys("o", "/stamp ")
    helix.wait_for_text("/stamp")
    helix.enter_normal_mode()
    helix.send_keys("Space", "a")
    helix.wait_for_text("Expand /stamp")
    helix.send_keys("Enter")
    helix.wait_for_text("Answer with a code action.*Trust the project")
    helix.send_keys("Space", "a")
    helix.wait_for_text("(?s)Don't trust: .*Trust: ")
    helix.send_keys("Down", "Enter")
    helix.wait_for_text("Answer with a code action.*touch stamped")
    helix.send_keys("Space", "a")
    helix.wait_for_text("(?s)Deny: touch stamped && echo yes.*Allow once: touch stamped")
    assert not (environment.repo / "stamped").exists()
    helix.send_keys("Down", "Enter")
    helix.wait_for_text("Stamped: yes")

    environment.write_skill("failing", "!`ls no-such-file`", under="~/.claude/skills")
    helix.send_keys("o", "/failing ")
    helix.wait_for_text("/failing")
    helix.enter_normal_mode()
    helix.send_keys_until(["Space", "a"], "Expand /failing")
    helix.send_keys("Enter")
    helix.wait_for_text("skillsd: .*no-such-file")

    helix.run_command("open src/app.py")
    helix.wait_for_text(r"NOR +src/app\.py")
    helix.send_keys_until(["Space", "a"], r"/py-style.*src/app\.py")
    helix.send_keys("Enter")
    helix.wait_for_text("Use type hints")
    helix.run_command("open src/app.py")
    helix.wait_for_text(r"NOR +src/app\.py")
    helix.send_keys_until(["Space", "k"], "From the other server")

    assert run_installer("--remove").returncode == 0
    assert config_path.read_text() == USER_CONFIG


def test_helix_install_covers_every_language_and_later_user_entry_overrides_it():
    assert run_installer().returncode == 0
    config_path = Path(CONFIG_PATH).expanduser()
    installed_text = config_path.read_text()
    assert len(tomllib.loads(installed_text)["language"]) > 200
    config_path.write_text(
        installed_text + '[[language]]\nname = "python"\nlanguage-servers = ["ruff"]\n'
    )
    assert list_servers("python") == ["ruff"]


def test_helix_install_invalid_toml_leaves_file_unchanged(environment):
    config_path = environment.write_file(CONFIG_PATH, "[[language]\n")
    result = run_installer()
    assert result.returncode == 1
    assert str(config_path) in result.stderr
    assert "Traceback" not in result.stderr
    assert config_path.read_text() == "[[language]\n"


def test_helix_sample_config_keeps_default_servers(environment):
    original_servers = list_servers("markdown")
    environment.write_file(CONFIG_PATH, (HELIX_DIRECTORY / "languages.toml").read_text())
    assert list_servers("markdown") == [*original_servers, "skillsd"]
