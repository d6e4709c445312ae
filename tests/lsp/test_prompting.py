"""Tests of the features of `skillsd lsp` for typing `/name arguments` in a prompt."""

import pytest
from lsprotocol import types

from tests.support.lsp_client import start_lsp_client

pytestmark = pytest.mark.slow


async def test_completion_of_skill_name_is_offered_only_in_prose(environment, subtests):
    environment.write_skill("fix-issue", frontmatter="description: Fix it\nargument-hint: <number>")
    environment.write_skill("prefix")
    environment.write_skill("fixed-lore", frontmatter="user-invocable: false")
    environment.write_skill("other")
    matches = ["fix-issue", "prefix"]
    async with start_lsp_client(environment) as editor:
        item, _ = await editor.get_completion_items(editor.open_document("a.md", "Please /FIX<|>"))
        assert (item.detail, item.documentation) == ("<number> (project)", "Fix it")
        assert (item.text_edit.new_text, item.text_edit.range.start.character) == ("/fix-issue", 7)
        for path, language, text, expected in [
            ("untitled:Untitled-1", "python", "/fix<|>", matches),
            ("a.txt", "plaintext", "- /fix<|>", matches),
            ("a.prompt.md", "prompt", "/fix<|> 12", matches),
            (".claude/skills/other/SKILL.md", "skill", "---\nname: a\n---\n/fix<|>", matches),
            ("a.py", "python", "x = 1 /fix<|>", []),
            ("a.zig", "plaintext", "/fix<|>", []),
            ("a.md", "markdown", "src/fix<|>", []),
            ("a.md", "markdown", "https://<|>", []),
            ("a.md", "markdown", "/fix<|>/bin", []),
            ("a.md", "markdown", "/usr/fix<|>", []),
            ("a.md", "markdown", "[a](/fix<|>)", []),
            ("a.md", "markdown", "```sh\ncd /fix<|>\n```", []),
        ]:
            with subtests.test(path=path, text=text):
                cursor = editor.open_document(path, text, language)
                assert await editor.get_completion_labels(cursor) == expected


async def test_completion_over_limit_is_truncated_but_finds_any_name(environment):
    for index in range(120):
        environment.write_skill(f"s{index:03}")
    async with start_lsp_client(environment) as editor:
        assert len(await editor.get_completion_items(editor.open_document("a.md", "/<|>"))) == 50
        cursor = editor.open_document("a.md", "/s119<|>")
        assert await editor.get_completion_labels(cursor) == ["s119"]


@pytest.mark.parametrize(("encoding", "column"), [("utf-8", 7), ("utf-16", 4), ("utf-32", 3)])
async def test_positions_use_negotiated_encoding(environment, encoding, column):
    environment.write_skill("fix", "Fixing\n$ARGUMENTS")
    async with start_lsp_client(environment, encoding=encoding) as editor:
        assert editor.initialize_result.capabilities.position_encoding == encoding
        cursor = editor.open_document("a.md", "page\fbreak\u2028here\r\né😀 /fi<|>\r\n")
        [item] = await editor.get_completion_items(cursor)
        assert item.text_edit.range == types.Range(types.Position(1, column), cursor["position"])
        editor.change_document("a.md", "x 7", (1, column + 3))
        expand_action = (await editor.get_code_actions(cursor))[0]
        await editor.execute_command("expand", **expand_action.arguments[0])
        [edit] = editor.applied_edits[0].edits
        assert edit.new_text == "Fixing\r\n7"
        assert (edit.range.start.character, edit.range.end.character) == (column, column + 6)


async def test_invocation_has_hover_definition_signature_and_lenses(environment):
    frontmatter = "description: '![x](http://a.test/x) <b>'\nargument-hint: <from file> [to]"
    path = environment.write_skill("move", "!`date`", frontmatter + "\nallowed-tools: Read")
    async with start_lsp_client(environment) as editor:
        client, cursor = editor.client, editor.open_document("a.md", "See /mo<|>ve.\n/move 'a b' ")
        document = cursor["text_document"]
        hover_text = await editor.get_hover_text(cursor)
        assert r"\!\[x\](http://a.test/x) \<b\>" in hover_text
        assert "`date`" in hover_text and "`Read`" in hover_text
        # The hover must say that `allowed-tools` does not restrict other tools.
        assert "restrict" in hover_text

        definition = await client.text_document_definition_async(types.DefinitionParams(**cursor))
        assert definition.uri == path.as_uri()

        for column, parameter_index in [(6, 0), (9, 0), (12, 1)]:
            params = types.SignatureHelpParams(document, types.Position(1, column))
            signature_help = await client.text_document_signature_help_async(params)
            assert signature_help.active_parameter == parameter_index
        [signature] = signature_help.signatures
        labels = [signature.label[slice(*parameter.label)] for parameter in signature.parameters]
        assert labels == ["<from file>", "[to]"]

        lenses = await client.text_document_code_lens_async(types.CodeLensParams(document))
        commands = [(lens.range.start.line, lens.command.command) for lens in lenses]
        assert commands == [(1, "skillsd.expand"), (1, "skillsd.showPreview")]
        assert all("/move" in lens.command.title for lens in lenses)


async def test_code_action_on_prompt_line_suggests_matching_skill(environment):
    environment.write_skill(
        "sql-tuning", frontmatter="description: Tune slow SQL queries with indexes"
    )
    environment.write_skill("baking", frontmatter="description: Bake sourdough bread")
    async with start_lsp_client(environment) as editor:
        cursor = editor.open_document("a.md", "- why is this SQL query <|>slow?")
        [action] = await editor.get_code_actions(cursor)
        [edit] = action.edit.changes[editor.get_uri("a.md")]
        assert (edit.new_text, edit.range.start.character) == ("/sql-tuning ", 2)
        [match] = await editor.execute_command("match", task="bake bread")
        assert match["name"] == "baking"
