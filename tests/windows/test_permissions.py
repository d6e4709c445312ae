"""Rules and commands with drive letters, Git Bash paths and Windows' aliases of a file name.

The cases of a test share one environment, which is slow to create under Wine.
"""

import os
import sys
import tempfile

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows or Wine")


@pytest.fixture
def spellings(environment):
    """Create `secret/key.txt` and `notes.txt`, and return the spellings of the project's path."""
    environment.write_file("secret/key.txt")
    environment.write_file("notes.txt")
    drive, rest = environment.repo.as_posix().split(":")
    return {
        "native": str(environment.repo),
        "slashed": f"{drive}:{rest}",
        "bash": f"/{drive.lower()}{rest}",
        "rest": rest,
        "temporary": "/tmp/" + environment.repo.relative_to(tempfile.gettempdir()).as_posix(),
    }


def create_gate(environment, **permissions):
    environment.write_settings(permissions=permissions)
    return environment.create_host().conversation().gate()


def test_deny_rule_matches_in_each_spelling(environment, spellings):
    host = environment.create_host()
    for specifier in (
        "/{bash}/secret/**",
        "{bash}/secret/**",
        "{slashed}/secret/**",
        "//{slashed}/secret/**",
        r"{native}\secret\**",
        "//*{rest}/secret/**",
        "//**/secret/**",
        r"secret\**",
        "key.txt",
    ):
        environment.write_settings(permissions={"deny": [f"Read({specifier.format(**spellings)})"]})
        gate = host.conversation().gate()
        verdicts = gate.read("secret/key.txt").verdict, gate.read("notes.txt").verdict
        assert verdicts == ("deny", "allow"), specifier


def test_rule_with_a_drive_applies_to_that_drive_only(environment):
    gate = create_gate(environment, deny=["Read(//d/data/**)"], allow=["Read(//e/data/**)"])
    verdicts = [gate.read(rf"{drive}:\data\a.txt").verdict for drive in "DdEF"]
    assert verdicts == ["deny", "deny", "allow", "ask"]


@pytest.mark.parametrize("specifier", [".env", "//**/.env"])
def test_rule_without_a_drive_applies_to_every_drive(environment, specifier):
    gate = create_gate(environment, deny=[f"Read({specifier})"])
    assert gate.read(r"D:\code\project\.env").verdict == "deny"


def test_alias_of_a_denied_file_is_denied(environment, spellings):
    gate = create_gate(environment, allow=["Read"], deny=["Read(/secret/key.txt)"])
    for path in (
        r"SECRET\Key.txt",
        "secret./key.txt. ",
        "secret/key.txt::$DATA",
        r"\\?\{native}\secret\key.txt",
        r"\\.\{native}\secret\key.txt",
    ):
        assert gate.read(path.format(**spellings)).verdict == "deny", path


def test_alias_of_a_protected_file_requires_approval(environment):
    gate = create_gate(environment, allow=["Edit"])
    paths = (".mcp.json.", ".git./config", ".MCP.json::$DATA", "a.json")
    assert [gate.write(path).verdict for path in paths] == ["ask", "ask", "ask", "allow"]


def test_command_cannot_evade_a_deny_rule(environment, spellings):
    gate = create_gate(environment, allow=["Bash"], deny=["Read(/secret/**)", "Bash(rm *)"])
    for command in (
        "cat {bash}/secret/key.txt",
        "cat {slashed}/secret/key.txt",
        r"cat '{native}\secret\key.txt'",
        "cat /proc/cygdrive{bash}/secret/key.txt",
        "cat /usr/..{bash}/secret/key.txt",
        "cat {temporary}/secret/key.txt",
        "cat {bash}/sec*/*.txt",
        "cat < {bash}/secret/key.txt",
        "cd {bash}/secret && cat key.txt",
        "git -C {bash}/secret blame key.txt",
        "echo text > {bash}/secret/key.txt",
        "CAT.exe secret/key.txt",
        "RM.exe notes.txt",
    ):
        assert gate.command(command.format(**spellings)).verdict == "deny", command


def test_read_only_command_is_allowed_only_in_the_project(environment, spellings):
    gate = create_gate(environment)
    for command, expected in {
        "cat {bash}/notes.txt": "allow",
        "diff notes.txt /dev/null": "allow",
        "cat {rest}/notes.txt": "ask",  # below Git's installation, not in the project
        "cat /d{rest}/notes.txt": "ask",
    }.items():
        assert gate.command(command.format(**spellings)).verdict == expected, command


def test_data_directory_is_protected_in_any_case(environment):
    gate = create_gate(environment, allow=["Edit(//**)"])
    directory = os.environ["LOCALAPPDATA"].swapcase()
    assert gate.write(rf"{directory}\SKILLSD\trust.json").verdict == "ask"
    assert gate.write(rf"{directory}\other\trust.json").verdict == "allow"
