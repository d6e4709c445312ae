"""Tests of the features of `skillsd lsp` for editing skill, command and agent files."""

import re

import pytest
from lsprotocol import types

from tests.support.environment import wait_until_async
from tests.support.lint_cases import (
    AGENT_FILES,
    REFERENCE_FILES,
    make_body_case,
    make_other_skill,
    make_skill_case,
)
from tests.support.lint_helpers import SKILL_PATH, write_case_files
from tests.support.lsp_client import start_lsp_client

pytestmark = pytest.mark.slow

AGENT_PATH = ".claude/agents/b.md"
MENU_PATH = "references/menu.md"

#: The path, the text, and the expected item's label, inserted text and start column.
COMPLETION_CASES = [
    (SKILL_PATH, make_skill_case("allo<|>"), "allowed-tools", "allowed-tools: ", 0),
    (SKILL_PATH, "---\nname: tea\ncon<|>", "context", "context: ", 0),
    (SKILL_PATH, make_skill_case("cont<|>: fork"), "context", "context", 0),
    (SKILL_PATH, make_skill_case("context: <|>"), "fork", "fork", 9),
    (SKILL_PATH, make_skill_case("context:<|>"), "fork", " fork", 8),
    (SKILL_PATH, make_skill_case("user-invocable: f<|>"), "false", "false", 16),
    (SKILL_PATH, make_skill_case("agent: ta<|>"), "taster", "taster", 7),
    (SKILL_PATH, make_skill_case("agent: kit:<|>"), "taster", "taster", 7),
    (SKILL_PATH, make_skill_case("allowed-tools: Bash(git *), Gr<|>"), "Grep", "Grep", 28),
    (SKILL_PATH, make_skill_case("allowed-tools:\n  - We<|>"), "WebFetch", "WebFetch", 4),
    (SKILL_PATH, make_skill_case("hooks:\n  Pre<|>"), "PreToolUse", "PreToolUse", 2),
    (SKILL_PATH, make_body_case("😀 $k<|>", "arguments: kind"), "$kind", "$kind", 3),
    (SKILL_PATH, make_body_case("${<|>}"), "${CLAUDE_SKILL_DIR}", "${CLAUDE_SKILL_DIR}", 0),
    (SKILL_PATH, make_body_case("[a](<|>)"), MENU_PATH, MENU_PATH, 4),
    (SKILL_PATH, make_body_case("${CLAUDE_SKILL_DIR}/r<|>"), MENU_PATH, MENU_PATH, 20),
    (SKILL_PATH, make_body_case("Use /br<|>"), "bread", "/bread", 4),
    (AGENT_PATH, make_skill_case("max<|>"), "maxTurns", "maxTurns: ", 0),
    (AGENT_PATH, make_skill_case("skills: [br<|>]"), "bread", "bread", 9),
]
NO_COMPLETION_CASES = [
    make_body_case("plain <|>"),
    make_skill_case("allowed-tools: Bash(g<|>)"),
    make_skill_case("license: <|>"),
]

#: The text, and a value or keyword that distinguishes its hover from the others.
HOVER_CASES = {
    make_skill_case("allowed-<|>tools: Read"): "`allowed-tools`",
    make_skill_case("allowed-tools: Read, Ba<|>sh(ls)"): "shell",
    make_skill_case("context: fo<|>rk"): "`fork`, `inline`",
    make_skill_case("context: fork\nagent: Exp<|>lore"): "search",
    make_skill_case("context: fork\nagent: tas<|>ter"): r"See \[x\](command:y)",
    make_body_case("$0 $<|>1"): "2",
    make_body_case("$<|>1.50"): "price",
    make_body_case("$ARGUMENTS $<|>20"): "digit",
    make_body_case("$ARGUMENTS ID$<|>1"): "capital",
    make_body_case("${CLAUDE_<|>SKILL_DIR}"): "/.claude/skills/tea",
    make_body_case("Read references/me<|>nu.md"): "5 bytes",
    make_body_case("Use /br<|>ead"): "Bakes bread",
}


def get_problems(editor, path=SKILL_PATH):
    """Return the errors and warnings published for `path`, or None if nothing was published."""
    diagnostics = editor.client.diagnostics.get(editor.get_uri(path))
    if diagnostics is None:
        return None
    return [
        diagnostic
        for diagnostic in diagnostics
        if diagnostic.severity <= types.DiagnosticSeverity.Warning
    ]


async def wait_for_rules(editor, expected_rules, path=SKILL_PATH):
    """Wait until the errors and warnings for `path` have exactly the codes `expected_rules`."""

    def has_expected_rules():
        problems = get_problems(editor, path)
        return problems is not None and [problem.code for problem in problems] == expected_rules

    await wait_until_async(has_expected_rules)


def get_range_tuple(text_range):
    """Return `(line, start column, end column)` for the single-line `text_range`."""
    return text_range.start.line, text_range.start.character, text_range.end.character


def build_symbol_tree(symbols):
    """Return the names in `symbols`, as `(name, subtree)` for each symbol that has children."""
    return [
        (symbol.name, build_symbol_tree(symbol.children)) if symbol.children else symbol.name
        for symbol in symbols
    ]


async def test_diagnostics_follow_unsaved_text_and_disk_changes(environment):
    write_case_files(
        environment, {"@": make_skill_case(), "src/a.py": "", **make_other_skill("bread")}
    )
    async with start_lsp_client(environment) as editor:
        text = make_body_case("😀 Use /braed.", "context: forked").replace("\n", "\r\n")
        editor.open_document(SKILL_PATH, text)
        await wait_for_rules(editor, ["bad-value", "unknown-skill"])
        ranges = [get_range_tuple(problem.range) for problem in get_problems(editor)]
        assert ranges == [(3, 9, 15), (5, 8, 13)]
        editor.change_document(SKILL_PATH, make_skill_case("paths: lib/*.py"))
        await wait_for_rules(editor, ["dead-glob"])
        saved_document = types.TextDocumentIdentifier(environment.write_file("lib/b.py").as_uri())
        editor.client.text_document_did_save(types.DidSaveTextDocumentParams(saved_document))
        await wait_for_rules(editor, [])
        environment.write_skill("tea", under="~/.claude/skills")
        await wait_for_rules(editor, ["shadowed-skill"])
        editor.close_document(SKILL_PATH)
        await wait_until_async(lambda: not editor.client.diagnostics[editor.get_uri(SKILL_PATH)])


async def test_diagnostics_cover_commands_agents_and_uninstalled_skills(environment):
    environment.write_file("skillsd.toml", '[check]\nignore = ["duplicate-key"]\n')
    environment.write_skill("bread", under="pack/skills")
    command_text = make_body_case("Fix $ARGUMENT", "a: 1\na: 2")
    skill_text = make_body_case("Use /bread, then read [a](a.md).")
    async with start_lsp_client(environment) as editor:
        editor.open_document("notes.md", make_body_case("[a](a.md)"))
        for path, text, rule in [
            (".claude/commands/go.md", command_text, "misspelt-placeholder"),
            (".claude/agents/a.md", make_skill_case("tools: Raed"), "unknown-tool"),
            ("pack/skills/tea/SKILL.md", skill_text, "dead-link"),
        ]:
            environment.write_file(path, text)
            editor.open_document(path, text)
            await wait_for_rules(editor, [rule], path)
        assert get_problems(editor, "notes.md") is None


async def test_diagnostics_update_when_only_line_endings_change(environment):
    environment.write_file("skillsd.toml", '[check]\ntarget = "claude-code"\n')
    async with start_lsp_client(environment) as editor:
        editor.open_document(SKILL_PATH, make_skill_case().replace("\n", "\r\n"))
        await wait_for_rules(editor, ["crlf-line-ends"])
        editor.change_document(SKILL_PATH, make_skill_case(), (0, 0), (5, 0))
        await wait_for_rules(editor, [])


async def test_completion_in_skill_file_depends_on_cursor_context(environment, subtests):
    write_case_files(
        environment,
        {"@": make_skill_case(), **AGENT_FILES, **REFERENCE_FILES, **make_other_skill("bread")},
    )
    async with start_lsp_client(environment) as editor:
        for path, text, label, new_text, column in COMPLETION_CASES:
            with subtests.test(text=text):
                items = await editor.get_completion_items(editor.open_document(path, text))
                edit = {item.label: item.text_edit for item in items}[label]
                assert (edit.new_text, edit.range.start.character) == (new_text, column)
        for text in NO_COMPLETION_CASES:
            with subtests.test(text=text):
                assert (
                    await editor.get_completion_labels(editor.open_document(SKILL_PATH, text)) == []
                )
        cursor = editor.open_document(SKILL_PATH, make_skill_case("<|>"))
        labels = await editor.get_completion_labels(cursor)
        assert "context" in labels and "description" not in labels


async def test_hover_in_skill_file_describes_element_at_cursor(environment, subtests):
    write_case_files(
        environment, {"@": make_skill_case(), **REFERENCE_FILES, **make_other_skill("bread")}
    )
    environment.write_file(
        ".claude/agents/taster.md", "---\ndescription: See [x](command:y)\n---\nGo."
    )
    async with start_lsp_client(environment) as editor:

        async def get_hover_text(text):
            return await editor.get_hover_text(editor.open_document(SKILL_PATH, text))

        for text, expected in HOVER_CASES.items():
            with subtests.test(text=text):
                assert expected in await get_hover_text(text)
        command = "!`gh <|>pr view`"
        assert "gh" in await get_hover_text(make_body_case(command))
        assert "gh" not in await get_hover_text(make_body_case(command, "allowed-tools: Bash"))


async def test_document_links_symbols_tokens_and_lens_reflect_skill_structure(environment):
    text = make_body_case(
        "# Brew\n[a](references/menu.md) [b](gone.md) /bread\n## Boil\n😀 $0 !`ls $0 -l`\n"
        "```\n# no heading\n```\n# Serve ${CLAUDE_SKILL_DIR}",
        "context: fork\nagent: taster",
    )
    linked_files = {**AGENT_FILES, **REFERENCE_FILES, **make_other_skill("bread")}
    write_case_files(environment, {"@": text, **linked_files})
    async with start_lsp_client(environment) as editor:
        client, document = editor.client, editor.open_document(SKILL_PATH, text)["text_document"]
        links = await client.text_document_document_link_async(types.DocumentLinkParams(document))
        assert {link.target for link in links} == set(map(editor.get_uri, linked_files))

        params = types.DocumentSymbolParams(document)
        assert build_symbol_tree(await client.text_document_document_symbol_async(params)) == [
            *("name", "description", "context", "agent"),
            ("Brew", [("Boil", ["ls $0 -l"])]),
            "Serve ${CLAUDE_SKILL_DIR}",
        ]
        workspace_symbols = await client.workspace_symbol_async(types.WorkspaceSymbolParams("te"))
        assert [symbol.name for symbol in workspace_symbols] == ["taster", "tea"]

        params = types.SemanticTokensParams(document)
        data = (await client.text_document_semantic_tokens_full_async(params)).data
        assert [tuple(data[index : index + 4]) for index in range(0, len(data), 5)] == [
            (9, 3, 2, 0), (0, 3, 5, 2), (0, 5, 2, 0), (0, 2, 4, 2), (4, 8, 19, 1),
        ]  # fmt: skip

        [lens] = await client.text_document_code_lens_async(types.CodeLensParams(document))
        # The token estimates for the body and for the listing entry.
        assert re.findall(r"\d+", lens.command.title) == ["32", "4"]
        assert lens.command.command == "skillsd.showPreview"
        preview = await editor.execute_command("preview", **lens.command.arguments[0])
        assert preview["text"].startswith("# Brew")


async def test_quick_fix_offers_edit_suppression_and_file_rename(environment):
    write_case_files(environment, make_skill_case())
    async with start_lsp_client(environment) as editor:
        text = make_skill_case("agent: Pl<|>an").replace("\n", "\r\n")
        fix, suppression = (
            action
            for action in await editor.get_code_actions(editor.open_document(SKILL_PATH, text))
            if action.diagnostics[0].code == "agent-without-fork"
        )
        assert fix.is_preferred and "context: fork" in fix.title
        [edit] = fix.edit.document_changes[0].edits
        assert (get_range_tuple(edit.range), edit.new_text) == ((3, 0, 0), "context: fork\r\n")
        [edit] = suppression.edit.document_changes[0].edits
        assert "agent-without-fork" in suppression.title and "agent-without-fork" in edit.new_text

        path = environment.write_file(".claude/skills/b/skill.md", make_skill_case())
        cursor = editor.open_document(path, "<|>" + make_skill_case())
        [file_rename] = (await editor.get_code_actions(cursor))[0].edit.document_changes
        assert file_rename.new_uri == editor.get_uri(".claude/skills/b/SKILL.md")
