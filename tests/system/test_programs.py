"""Program lookup, which must ignore the working directory."""

import os
import sys

import pytest

from skillsd.errors import SkillsdError
from skillsd.system.programs import find_bash, find_program, require_bash, resolve_program

SUFFIX = ".bat" if sys.platform == "win32" else ""


def create_program(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize("entry", ["", ".", "tools", os.path.join(".", "tools")])
def test_find_program_skips_the_working_directory(tmp_path, monkeypatch, entry):
    for directory in ("cloned", "cloned/tools", "installed"):
        create_program(tmp_path / directory / f"git{SUFFIX}")
    monkeypatch.chdir(tmp_path / "cloned")
    monkeypatch.setenv("PATH", entry + os.pathsep)
    assert find_program("git") is None
    with pytest.raises(FileNotFoundError):
        resolve_program("git")
    monkeypatch.setenv("PATH", f"{entry}{os.pathsep}{tmp_path / 'installed'}")
    assert (tmp_path / "installed" / f"git{SUFFIX}").samefile(find_program("git"))


def test_find_program_accepts_an_absolute_path_but_no_relative_path(tmp_path, monkeypatch):
    program = create_program(tmp_path / "tools" / f"run{SUFFIX}")
    monkeypatch.chdir(tmp_path)
    assert program.samefile(find_program(str(program)))
    assert find_program(os.path.join("tools", program.name)) is None


def test_configured_bash_overrides_the_lookup(tmp_path, monkeypatch):
    program = create_program(tmp_path / "my tools" / "bash.exe")
    monkeypatch.setenv("SKILLSD_BASH", str(program))
    assert program.samefile(find_bash())
    program.unlink()
    with pytest.raises(SkillsdError, match=r"SKILLSD_BASH .* not an installed program"):
        require_bash()


@pytest.mark.skipif(sys.platform != "win32", reason="Git Bash exists only on Windows")
class TestGitBash:
    @pytest.fixture(autouse=True)
    def create_decoy_programs(self, tmp_path, monkeypatch):
        for path in ("System32/bash.exe", "cloned/bash.bat", "cloned/Git/bin/bash.exe"):
            create_program(tmp_path / path)
        monkeypatch.chdir(tmp_path / "cloned")
        monkeypatch.setenv("PATH", str(tmp_path / "System32"))
        monkeypatch.setenv("ProgramFiles", str(tmp_path / "Program Files"))
        monkeypatch.delenv("ProgramFiles(x86)", raising=False)

    def test_wsl_launcher_and_project_files_are_not_used(self):
        with pytest.raises(SkillsdError, match="Install Git for Windows"):
            require_bash()

    @pytest.mark.parametrize("git_directory", ["cmd", "bin", "mingw64/bin"])
    def test_bash_is_found_beside_git(self, tmp_path, monkeypatch, git_directory):
        git = create_program(tmp_path / "My Git" / git_directory / "git.exe")
        bash = create_program(tmp_path / "My Git/bin/bash.exe")
        monkeypatch.setenv("PATH", f"{tmp_path / 'System32'};{git.parent}")
        assert bash.samefile(find_bash())

    def test_bash_is_found_in_the_default_installation(self, tmp_path):
        assert create_program(tmp_path / "Program Files/Git/bin/bash.exe").samefile(find_bash())

    def test_claude_code_variable_must_name_bash(self, tmp_path, monkeypatch):
        for name, is_accepted in (("git-bash.exe", False), ("bash.exe", True)):
            path = str(create_program(tmp_path / "custom" / name))
            monkeypatch.setenv("CLAUDE_CODE_GIT_BASH_PATH", path)
            assert find_bash() == (path if is_accepted else None)
