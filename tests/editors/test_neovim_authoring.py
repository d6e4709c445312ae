"""Tests that quick fixes and rename edit skill files correctly in headless Neovim."""

import pytest

from tests.editors.neovim_driver import run_neovim

pytestmark = pytest.mark.editors


def encode_with_crlf(text):
    return text.replace("\n", "\r\n").encode()


def test_neovim_quick_fix_and_rename_preserve_emoji_and_crlf(environment):
    template = "---\nname: {0}\ndescription: {1}\n---\n🍵é Again with /{0}, then 😀 /{0}.\n"
    environment.write_file(
        ".claude/skills/tea/SKILL.md",
        encode_with_crlf(template.format("tea", "🍵 Brew: then pour 😀")),
    )
    notes_path = environment.write_file(
        "CLAUDE.md", encode_with_crlf("# Notes\n😀😀 Use /tea at four.\n")
    )
    result = run_neovim(
        environment,
        """
        vim.cmd.edit('.claude/skills/tea/SKILL.md')
        local function get_warnings()
          return vim.diagnostic.get(0, { severity = { min = vim.diagnostic.severity.WARN } })
        end
        wait_until('a diagnostic', function() return get_warnings()[1] end)
        local diagnostic = get_warnings()[1]
        local line = get_lines()[diagnostic.lnum + 1]
        result.underlined_text = line:sub(diagnostic.col + 1, diagnostic.end_col)
        vim.api.nvim_win_set_cursor(0, { 3, 20 })
        script_selections('Quote')
        vim.lsp.buf.code_action()
        wait_until('the fix', function() return #get_warnings() == 0 end)
        vim.cmd.write()
        vim.api.nvim_win_set_cursor(0, { 5, #get_lines()[5] - 3 })
        vim.lsp.buf.rename('chai')
        wait_until('the rename', function() return vim.api.nvim_buf_get_name(0):find('chai') end)
        vim.cmd('silent! wall')
        """,
    )
    assert result["underlined_text"] == "🍵 Brew: then pour 😀"
    assert [path.name for path in (environment.repo / ".claude/skills").iterdir()] == ["chai"]
    renamed_path = environment.repo / ".claude/skills/chai/SKILL.md"
    assert renamed_path.read_bytes() == encode_with_crlf(
        template.format("chai", '"🍵 Brew: then pour 😀"')
    )
    assert notes_path.read_bytes() == encode_with_crlf("# Notes\n😀😀 Use /chai at four.\n")
