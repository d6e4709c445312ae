"""Tests of references and rename in `skillsd lsp`, with the edits applied to real files."""

import shutil
from pathlib import Path

import pytest
from lsprotocol import types
from pygls.uris import to_fs_path

from tests.support.lint_cases import make_body_case, make_other_skill, make_skill_case
from tests.support.lint_helpers import SKILL_PATH, write_case_files
from tests.support.lsp_client import expect_request_error, start_lsp_client

pytestmark = pytest.mark.slow

USER_SETTINGS_PATH = "~/.claude/settings.json"

#: `@` marks each occurrence of the skill name that a rename must change.
PROJECT_TEMPLATE = {
    ".claude/skills/@/SKILL.md": "---\nname: @\ndescription: Brews tea\n---\nA cup of tea: /@\n",
    ".claude/skills/bread/SKILL.md": (
        "é😀 /@. Or `/@ green`, the `@` skill, [it](../@/SKILL.md), .claude/skills/@/a.md\r\n"
        "Not /tea-time, /tea/cup, GET /tea, shop/tea or other:tea\r\n```js\nget('/tea')\n/@\n```\n"
    ),
    ".claude/skills/bread/references/more.md": "See /@",
    ".claude/commands/go.md": "---\nallowed-tools: Skill(@ *)\n---\nGo",
    ".claude/agents/taster.md": "---\nname: taster\nskills:\n  - bread\n  - @\n---\nTaste tea.",
    "CLAUDE.md": "Use /@ daily",
    "shop/AGENTS.md": "Use /@",
    ".claude/settings.json": '{"permissions": {"deny": ["Skill(@)", "Skill(teapot)"]}, "tea": "x"}',
    ".claude/settings.local.json": '{"skillOverrides": {"bread": "on", "@": "name-only"}}',
    ".gitignore": "settings.local.json\nbuild/\n",
    "build/CLAUDE.md": "Use /tea",
    ".claude/worktrees/other/.git": "gitdir: elsewhere",
    ".claude/worktrees/other/CLAUDE.md": "Use /tea",
    "pack/skills/tea/SKILL.md": "---\nname: tea\n---\nAnother /tea",
    "~/.claude/CLAUDE.md": "Use /tea",
}


def fill_template(files, name):
    """Return `files` with `name` substituted for each `@` in the paths and contents."""
    return {path.replace("@", name): text.replace("@", name) for path, text in files.items()}


def read_files(environment, paths):
    """Return `{path: content}` for `paths`, with line endings unchanged."""
    return {
        path: (environment.repo / Path(path).expanduser()).read_bytes().decode() for path in paths
    }


def apply_workspace_edit(workspace_edit):
    """Apply `workspace_edit` to the files on disk. Its positions must be in UTF-32."""
    for change in workspace_edit.document_changes:
        if isinstance(change, types.RenameFile):
            Path(to_fs_path(change.old_uri)).rename(to_fs_path(change.new_uri))
            continue
        path = Path(to_fs_path(change.text_document.uri))
        lines = path.read_bytes().decode().split("\n")
        for edit in sorted(change.edits, key=lambda edit: edit.range.start, reverse=True):
            start, end = edit.range.start, edit.range.end
            line = lines[start.line]
            lines[start.line] = line[: start.character] + edit.new_text + line[end.character :]
        path.write_bytes("\n".join(lines).encode())


async def request_rename(editor, path, text, new_name):
    """Open `text` as `path` and return the edit that renames the symbol at `<|>` to `new_name`."""
    params = types.RenameParams(new_name=new_name, **editor.open_document(path, text))
    return await editor.client.text_document_rename_async(params)


async def rename_tea_to_chai(environment, **client_options):
    """Request the rename from a new server, and return the edit and the displayed messages."""
    environment.write_file("notes.md", "Run /tea")
    async with start_lsp_client(environment, encoding="utf-32", **client_options) as editor:
        edit = await request_rename(editor, "notes.md", "Run /t<|>ea", "chai")
        return edit, editor.displayed_messages


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("CLAUDE.md", "Use /t<|>ea daily"),
        (
            SKILL_PATH,
            fill_template(PROJECT_TEMPLATE, "tea")[SKILL_PATH].replace("name: t", "name: t<|>"),
        ),
    ],
    ids=["from-reference", "from-declaration"],
)
async def test_rename_skill_updates_all_references_and_moves_directory(environment, path, text):
    write_case_files(environment, fill_template(PROJECT_TEMPLATE, "tea"))
    async with start_lsp_client(environment, encoding="utf-32") as editor:
        context = types.ReferenceContext(include_declaration=False)
        params = types.ReferenceParams(context, **editor.open_document(path, text))
        references = await editor.client.text_document_references_async(params)
        assert len(references) == "".join(PROJECT_TEMPLATE.values()).count("@") - 1
        apply_workspace_edit(await request_rename(editor, path, text, "chai"))
    expected = fill_template(PROJECT_TEMPLATE, "chai")
    assert read_files(environment, expected) == expected
    assert not (environment.repo / SKILL_PATH).exists()


async def test_rename_plugin_skill_keeps_prefix(environment):
    template = {
        "kit/.claude-plugin/plugin.json": '{"name": "kit"}',
        "kit/skills/@/SKILL.md": "Brew.",
        "kit/agents/a.md": "---\nskills: kit:@\n---\nUse kit:@ or /@, not /box:tea.",
        "CLAUDE.md": "Use /kit:@",
        ".claude/settings.json": '{"permissions": {"allow": ["Skill(kit:@ *)"]}}',
        "skillsd.toml": '[skills]\ndisabled = ["kit:@"]\n',
    }
    write_case_files(environment, fill_template(template, "tea"))
    options = {"pluginDirs": [str(environment.repo / "kit")]}
    async with start_lsp_client(environment, encoding="utf-32", options=options) as editor:
        edit = await request_rename(editor, "CLAUDE.md", "Use /k<|>it:tea", "kit:chai")
    apply_workspace_edit(edit)
    expected = fill_template(template, "chai")
    assert read_files(environment, expected) == expected


async def test_rename_command_file_and_named_argument_updates_only_references(environment):
    path = ".claude/commands/db/seed.md"
    text = make_body_case("$kind, $kindness, !`ls $kind`", "arguments: [kind, cups]")
    write_case_files(environment, {path: text, "CLAUDE.md": "/db:seed, not npm run db:seed"})
    async with start_lsp_client(environment, encoding="utf-32") as editor:
        edit = await request_rename(editor, path, text.replace("$kind,", "$k<|>ind,"), "leaf")
        apply_workspace_edit(edit)
        edit = await request_rename(editor, "CLAUDE.md", "/db:se<|>ed, not npm run db:seed", "fill")
        apply_workspace_edit(edit)
    expected = {
        ".claude/commands/db/fill.md": make_body_case(
            "$leaf, $kindness, !`ls $leaf`", "arguments: [leaf, cups]"
        ),
        "CLAUDE.md": "/db:fill, not npm run db:seed",
    }
    assert read_files(environment, expected) == expected


@pytest.mark.parametrize("options", [[], ["--global"]], ids=["project", "global"])
async def test_rename_from_or_to_name_in_lock_file_is_refused(environment, options):
    skills_directory = (environment.home if options else environment.repo) / ".claude/skills"
    for name in ("tea", "chai"):
        source = environment.write_skill(name, under=environment.root / "source").parent
        assert environment.run_cli("install", source, *options).returncode == 0
    shutil.rmtree(skills_directory / "chai")
    environment.write_skill("bread", under=skills_directory)
    async with start_lsp_client(environment) as editor:
        for text, new_name, locked_name in [
            ("/t<|>ea", "cha", "tea"),
            ("/br<|>ead", "chai", "chai"),
        ]:
            request = request_rename(editor, "CLAUDE.md", text, new_name)
            error = await expect_request_error(request, "installed")
            assert "skillsd.lock" in error.message and f"`{locked_name}`" in error.message
        assert await request_rename(editor, "CLAUDE.md", "/br<|>ead", "loaf")


async def test_rename_skill_in_package_lock_file_is_refused(environment):
    source = environment.write_skill("tea", under=environment.root / "source").parent
    assert environment.run_cli("install", source).returncode == 0
    package = environment.repo / "package"
    package.mkdir()
    for name in (".claude", "skillsd.lock"):
        (environment.repo / name).rename(package / name)
    async with start_lsp_client(environment) as editor:
        request = request_rename(editor, "package/CLAUDE.md", "Run /t<|>ea", "chai")
        error = await expect_request_error(request, "installed")
    assert str(package / "skillsd.lock") in error.message


async def test_rename_imported_skill_in_other_client_directory_is_refused(environment):
    environment.write_skill("tea", under=environment.repo / ".github/skills")
    skills = {"tea": {"source": "./source", "digest": f"sha256:{'0' * 64}"}}
    imports = {"tea": {"directory": ".github/skills"}}
    environment.write_file("skillsd.lock", {"version": 2, "skills": skills, "imports": imports})
    async with start_lsp_client(environment) as editor:
        request = request_rename(editor, "CLAUDE.md", "Run /t<|>ea", "chai")
        assert "`tea`" in (await expect_request_error(request, "installed")).message


async def test_rename_invalid_name_or_target_is_refused(environment, subtests):
    write_case_files(
        environment,
        {"@": make_skill_case(), ".claude/skills/spare/notes.txt": "", **make_other_skill("bread")},
    )
    environment.write_skill("policy", under=environment.managed / ".claude/skills")
    async with start_lsp_client(environment) as editor:
        for text, new_name, code, expected_value in [
            ("/t<|>ea", "bread", "already-exists", "bread/SKILL.md"),
            ("/t<|>ea", "spare", "already-exists", "skills/spare"),
            ("/t<|>ea", "../out", "invalid-argument", "../out"),
            ("/t<|>ea", "My_Skill", "invalid-argument", "My_Skill"),
            ("/t<|>ea", "green--tea", "invalid-argument", "green--tea"),
            ("/pol<|>icy", "mine", "permission-denied", str(environment.managed)),
        ]:
            with subtests.test(new_name=new_name):
                request = request_rename(editor, "CLAUDE.md", text, new_name)
                assert expected_value in (await expect_request_error(request, code)).message
        params = types.PrepareRenameParams(**editor.open_document("CLAUDE.md", "plain t<|>ea"))
        assert await editor.client.text_document_prepare_rename_async(params) is None


async def test_rename_http_route_is_unchanged_and_reported(environment):
    text = "Run /%s first.\nGET /health\nThe `/health` endpoint.\nWatch /health closely.\n"
    environment.write_skill("health")
    path = environment.write_file("CLAUDE.md", text % "health")
    async with start_lsp_client(environment, encoding="utf-32") as editor:
        apply_workspace_edit(await request_rename(editor, path, text % "he<|>alth", "checkup"))
        [message] = editor.displayed_messages
    assert f"{path}:4" in message
    assert path.read_text() == text % "checkup"


def list_instruction_file_edits(workspace_edit):
    return [
        text_edit
        for change in workspace_edit.document_changes
        if isinstance(change, types.TextDocumentEdit)
        and change.text_document.uri.endswith("CLAUDE.md")
        for text_edit in change.edits
    ]


async def test_rename_ambiguous_reference_with_annotations_needs_confirmation(environment):
    environment.write_skill("tea")
    environment.write_file("CLAUDE.md", "It lives at /tea.")
    edit, messages = await rename_tea_to_chai(environment)
    [text_edit] = list_instruction_file_edits(edit)
    assert edit.change_annotations[text_edit.annotation_id].needs_confirmation
    assert messages == []


async def test_rename_ambiguous_reference_without_annotations_is_skipped(environment):
    environment.write_skill("tea")
    path = environment.write_file("CLAUDE.md", "It lives at /tea.")
    edit, [message] = await rename_tea_to_chai(environment, supports_annotations=False)
    assert list_instruction_file_edits(edit) == []
    assert f"{path}:1" in message


@pytest.mark.parametrize(
    ("path", "content"),
    [
        (USER_SETTINGS_PATH, {"permissions": {"deny": ["Skill(tea)"]}}),
        (USER_SETTINGS_PATH, {"permissions": {"ask": ["Skill(tea prod*)"]}}),
        (USER_SETTINGS_PATH, {"permissions": {"deny": ["Read(.claude/skills/tea/private/**)"]}}),
        (USER_SETTINGS_PATH, {"skillOverrides": {"tea": "user-invocable-only"}}),
        ("../managed/managed-settings.json", {"permissions": {"deny": ["Skill(tea *)"]}}),
        ("../managed/managed-settings.json", {"skillOverrides": {"tea": "off"}}),
        (".claude/settings.json", {"permissions": {"deny": ["Skill(te*)"]}}),
        (".claude/settings.json", '{"skillOverrides": {"t\\u0065a": "off"}}'),
        (".claude/settings.json", {"skillOverrides": {"tea": "off", "chai": "on"}}),
        ("~/.claude/agents/a.md", "---\nname: a\ndisallowedTools: Skill(tea)\n---\nGo."),
    ],
)
async def test_rename_restriction_not_updated_is_refused(environment, path, content):
    environment.write_skill("tea")
    file = environment.write_file(path, content)
    error = await expect_request_error(rename_tea_to_chai(environment), "restriction-lost")
    assert str(file.resolve()) in error.message


@pytest.mark.parametrize(
    "settings",
    [
        {
            "permissions": {
                "deny": ["Skill", "Skill(*a*)", "Skill(teapot)"],
                "allow": ["Skill(tea)"],
            }
        },
        {"permissions": {"deny": ["Skill(tea)", "Skill(chai)"]}},
        {"skillOverrides": {"tea": "off", "chai": "off"}},
        {"skillOverrides": {"tea": "on"}},
    ],
)
async def test_rename_restriction_covers_new_name_succeeds(environment, settings):
    environment.write_skill("tea")
    environment.write_settings(**settings)
    edit, _ = await rename_tea_to_chai(environment)
    apply_workspace_edit(edit)
    assert (environment.repo / ".claude/skills/chai/SKILL.md").exists()


@pytest.mark.parametrize("path", [USER_SETTINGS_PATH, ".claude/settings.local.json"])
async def test_rename_override_masked_by_disable_is_refused(environment, path):
    environment.write_skill("tea")
    file = environment.write_file(path, {"skillOverrides": {"tea": "user-invocable-only"}})
    environment.create_host().set_enabled("tea", False)
    error = await expect_request_error(rename_tea_to_chai(environment), "restriction-lost")
    assert error.data["path"] == str(file)


async def test_rename_personal_skill_disabled_in_other_project_is_refused(environment):
    environment.write_skill("tea", under="~/.claude/skills")
    other_project = environment.root / "other"
    other_project.mkdir()
    path = environment.create_host(other_project, trusted=False).set_enabled("tea", False)
    error = await expect_request_error(rename_tea_to_chai(environment), "restriction-lost")
    assert error.data["path"] == path


async def test_rename_plugin_skill_disabled_in_user_config_is_refused(environment):
    environment.write_skill("tea", under="kit/skills")
    environment.write_file("kit/.claude-plugin/plugin.json", {"name": "kit"})
    config_path = environment.write_config('[skills]\ndisabled = ["kit:tea"]\n')
    options = {"pluginDirs": [str(environment.repo / "kit")]}
    request = rename_tea_to_chai(environment, options=options)
    error = await expect_request_error(request, "restriction-lost")
    assert error.data["path"] == str(config_path)


async def test_rename_personal_skill_changes_only_name_in_settings(environment):
    text = (
        '{\r\n\t"n": 1.10, "n": 1e400, "e": "\\u00e9",\r\n\t"permissions": {"deny": ["skill(@)"]},'
        '\r\n\t"skillOverrides": {"@": "name-only"}\r\n}'
    )
    environment.write_skill("tea", under="~/.claude/skills")
    path = environment.write_file(USER_SETTINGS_PATH, text.replace("@", "tea").encode("utf-8-sig"))
    edit, _ = await rename_tea_to_chai(environment)
    apply_workspace_edit(edit)
    assert path.read_bytes() == text.replace("@", "chai").encode("utf-8-sig")


async def test_rename_incomplete_search_is_refused(environment):
    environment.write_skill("tea")
    path = environment.write_file("CLAUDE.md", "Run /tea".encode("utf-16"))
    error = await expect_request_error(rename_tea_to_chai(environment), "incomplete-search")
    assert error.data["path"] == str(path)


async def test_rename_argument_to_existing_shell_variable_is_refused(environment):
    text = make_body_case("$k<|>ind !`for leaf in a b; do echo $leaf; done`", "arguments: [kind]")
    async with start_lsp_client(environment) as editor:
        await expect_request_error(
            request_rename(editor, SKILL_PATH, text, "leaf"), "invalid-argument"
        )
