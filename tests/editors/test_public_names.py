"""Tests that each editor integration keeps its released command and setting names."""

import json
import re
import runpy

import pytest

from tests.support.environment import REPOSITORY_ROOT

EDITORS_DIRECTORY = REPOSITORY_ROOT / "editors"

VSCODE_COMMAND_TITLES = {
    "skillsd.runSkill": "Run Skill…",
    "skillsd.stopRun": "Stop Run",
    "skillsd.showActive": "Show Skills for This File",
    "skillsd.newSkill": "New Skill…",
    "skillsd.installSkill": "Install Skill…",
    "skillsd.filter": "Filter Skills…",
    "skillsd.clearFilter": "Clear Filter",
    "skillsd.refresh": "Refresh",
    "skillsd.trustProject": "Trust Project…",
    "skillsd.revokeTrust": "Revoke Project Trust",
    "skillsd.restart": "Restart Server",
    "skillsd.openSkill": "Open",
    "skillsd.enableSkill": "Enable",
    "skillsd.disableSkill": "Disable",
    "skillsd.removeSkill": "Remove…",
    "skillsd.retireLesson": "Retire",
    "skillsd.restoreLesson": "Restore",
}


def read_source(relative_path):
    return (EDITORS_DIRECTORY / relative_path).read_text(encoding="utf-8")


def find_names(pattern, relative_path):
    """Return the set of strings that `pattern` captures in the file at `relative_path`."""
    return set(re.findall(pattern, read_source(relative_path), re.MULTILINE))


@pytest.fixture
def manifest():
    return json.loads(read_source("vscode/package.json"))


def test_vscode_extension_and_view_ids_are_unchanged(manifest):
    assert (manifest["publisher"], manifest["name"]) == ("skillsd", "skillsd")
    assert "skillsd.skills" in [view["id"] for view in manifest["contributes"]["views"]["skillsd"]]


def test_vscode_command_ids_and_titles_are_unchanged(manifest):
    commands = manifest["contributes"]["commands"]
    titles = {command["command"]: command["title"] for command in commands}
    assert titles.items() >= VSCODE_COMMAND_TITLES.items()
    assert {command["category"] for command in commands} == {"Skills"}


def test_vscode_declared_commands_all_have_handlers(manifest):
    handler_names = find_names(r"^    (\w+)[:,]", "vscode/src/extension.ts")
    declared_ids = {command["command"] for command in manifest["contributes"]["commands"]}
    assert {f"skillsd.{name}" for name in handler_names} >= declared_ids


@pytest.mark.parametrize(
    ("key", "default"), [("path", ""), ("dirs", []), ("pluginDirs", []), ("mcp", True)]
)
def test_vscode_setting_keeps_name_default_and_machine_scope(manifest, key, default):
    setting = manifest["contributes"]["configuration"]["properties"][f"skillsd.{key}"]
    assert (setting["default"], setting["scope"]) == (default, "machine")


def test_neovim_commands_are_unchanged():
    commands = find_names(r"_command\('(\w+)'", "neovim/plugin/skillsd.lua")
    assert commands >= {"Skill", "SkillPreview", "SkillRun", "Skills"}


def test_neovim_documented_functions_are_unchanged():
    pattern = r"^function M\.(\w+)\("
    assert find_names(pattern, "neovim/lua/skillsd/init.lua") >= {"setup", "status"}
    assert "check" in find_names(pattern, "neovim/lua/skillsd/health.lua")


def test_neovim_setup_options_are_unchanged():
    options = find_names(r"^  (\w+) = ", "neovim/lua/skillsd/config.lua")
    assert options >= {"cmd", "dirs", "plugin_dirs", "chat_filetypes", "completion"}


def test_neovim_buffer_variable_and_event_are_unchanged():
    path = "neovim/lua/skillsd/client.lua"
    assert "skillsd_active" in find_names(r"vim\.b\[\w+\]\.(\w+) = ", path)
    assert "SkillsdActive" in find_names(r"'User', \{ pattern = '(\w+)'", path)


def test_neovim_keymaps_are_unchanged():
    keys = find_names(r"vim\.keymap\.set\('n', '([^']+)'", "neovim/lua/skillsd/view.lua")
    assert keys >= {"q", "<C-c>"}


def test_neovim_help_tags_are_unchanged():
    assert find_names(r"\*([^\s*]+)\*", "neovim/doc/skillsd.txt") >= {
        "skillsd",
        "skillsd.txt",
        "skillsd-commands",
        ":Skill",
        ":SkillPreview",
        ":SkillRun",
        ":Skills",
        "skillsd.status()",
        "skillsd.setup()",
        "b:skillsd_active",
        "SkillsdActive",
    }


@pytest.mark.parametrize(
    ("definition_form", "symbol"),
    [
        ("defgroup", "skillsd"),
        ("defcustom", "skillsd-program"),
        ("defcustom", "skillsd-lsp-arguments"),
        ("defcustom", "skillsd-prose-files"),
        ("define-minor-mode", "skillsd-mode"),
        ("define-derived-mode", "skillsd-run-mode"),
        ("defvar-keymap", "skillsd-run-mode-map"),
        ("defclass", "skillsd-server"),
        ("defun", "skillsd-active-skills"),
        ("defun", "skillsd-insert"),
        ("defun", "skillsd-preview"),
        ("defun", "skillsd-run"),
        ("defun", "skillsd-stop"),
    ],
)
def test_emacs_public_symbol_is_defined(definition_form, symbol):
    assert symbol in find_names(rf"^\({definition_form} (\S+)", "emacs/skillsd.el")


def test_emacs_stop_key_is_unchanged():
    assert find_names(r'"([^"]+)" #\'skillsd-stop', "emacs/skillsd.el") == {"C-c C-k"}


def test_helix_installer_remove_option_is_unchanged():
    assert "--remove" in find_names(r'add_argument\("([^"]+)"', "helix/install.py")


def test_helix_installer_markers_match_those_in_users_files():
    script_globals = runpy.run_path(str(EDITORS_DIRECTORY / "helix/install.py"))
    strings = {value for value in script_globals.values() if isinstance(value, str)}
    assert strings >= {
        "# Begin skillsd. Its install.py rewrites this part; your entries below override it.\n",
        "# End skillsd\n",
    }


def test_zed_settings_keep_server_names_and_arguments():
    settings = json.loads(read_source("zed/settings.json"))
    assert settings["agent_servers"]["skillsd"]["args"] == ["acp"]
    assert settings["context_servers"]["skillsd"]["args"] == ["mcp"]
