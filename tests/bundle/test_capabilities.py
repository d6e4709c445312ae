"""Tests that `skillsd install` reports the grants, hooks, commands and scripts of a bundle."""

from tests.support.builders import PLUGIN_FILES, make_skill_files, write_files


def test_capabilities_plugin_manifest_lists_hooks_and_servers(cli, source_directory):
    write_files(source_directory, make_skill_files() | PLUGIN_FILES)
    output = cli.run_text("install", source_directory, "--dry-run")
    for fragment in (".claude-plugin/plugin.json", "touch x", "touch y", "serve-db"):
        assert fragment in output


def test_capabilities_text_only_excludes_plugin_manifest(cli, source_directory):
    write_files(source_directory, make_skill_files() | PLUGIN_FILES)
    [skill] = cli.run_json("install", source_directory, "--text-only")["skills"]
    assert list(skill["left_out"]) == [".claude-plugin/plugin.json"]
    assert not any(skill["may_run"].values())


def test_capabilities_duplicate_key_lists_both_values(cli, source_directory):
    text = "---\nallowed-tools: Bash\nallowed_tools: Read\nhooks: {Stop: a}\nHooks: {}\n---\nGo.\n"
    [skill] = cli.run_json("install", write_files(source_directory, {"SKILL.md": text}))["skills"]
    assert skill["may_run"]["grants"] == ["Bash", "Read"]
    assert skill["may_run"]["hooks"] == ["Stop: a"]


def test_capabilities_command_file_is_listed_only_in_plugin(cli, source_directory):
    write_files(source_directory, make_skill_files() | {"commands/go.md": "!`id`"})
    [skill] = cli.run_json("install", source_directory)["skills"]
    assert skill["may_run"]["commands"] == []
    [plugin] = cli.run_json("install", write_files(source_directory, PLUGIN_FILES))["skills"]
    assert plugin["may_run"]["commands"] == ["commands/go.md: id"]


def test_capabilities_text_summary_lists_each_with_escapes(cli, source_directory):
    hooks = '{Stop: [{hooks: [{type: command, command: "make \\e[2J"}]}]}'
    files = make_skill_files(body="!`git status`", allowed_tools="Bash, Read", hooks=hooks)
    write_files(source_directory, files | {"a.py": "", "b.png": b"\0", ".env": ""})
    lines = cli.run_text("install", source_directory).splitlines()
    *capabilities, warning, exclusion = [line for line in lines if line.startswith("  ")]
    assert capabilities == [
        "  grant: Bash",
        "  grant: Read",
        "  hook: Stop: make \\x1b[2J",
        "  command: git status",
        "  script: a.py",
        "  binary: b.png",
    ]
    assert warning.startswith("  warning: SKILL.md:4: ")
    assert warning.endswith("[blanket-grant] Bash")
    assert ".env" in exclusion
