"""Tests of a run as a conversation, and of repeated and renaming actions, in headless Neovim."""

import re

import pytest

from tests.editors.neovim_driver import run_neovim
from tests.support.builders import make_skill_text
from tests.support.model_server import Fault, make_tool_call

pytestmark = pytest.mark.editors


def test_neovim_conversation_shows_diff_reloads_buffer_and_takes_replies(environment, model):
    environment.write_skill("fix", "Fix it")
    path = str(environment.write_file("app.py", "first\nhello\nlast\n"))
    question = {"question": "Which name?", "options": [{"label": "Ada"}, {"label": "Bo"}]}
    model.enqueue_responses(
        make_tool_call("Read", file_path=path),
        make_tool_call("Edit", file_path=path, old_string="hello", new_string="goodbye"),
        make_tool_call("AskUserQuestion", questions=[question]),
        "Anything else?",
        make_tool_call("Read", file_path=path),
        Fault("length", "Half a sen"),
        make_tool_call("Write", file_path=str(environment.repo / "new.py"), content="x\n"),
    )
    result = run_neovim(
        environment,
        """
        vim.cmd.edit('app.py')
        local file_buffer = vim.fn.bufnr()
        vim.ui.select = function(_, _, on_choice) on_choice(nil) end
        vim.cmd('2SkillRun fix')
        local run_buffer = vim.fn.bufnr()
        local function wait_for_output(pattern)
          wait_until(pattern, function()
            return table.concat(get_lines(run_buffer), ' '):find(pattern)
          end)
        end
        wait_for_output('waiting for your answer')
        result.diff = vim.tbl_map(function(window)
          return vim.wo[window].diff and get_lines(vim.fn.winbufnr(window))[2]
        end, vim.api.nvim_tabpage_list_wins(0))
        script_selections('Allow once', 'Type an answer')
        vim.ui.input = function(options, on_confirm)
          on_confirm(options.prompt == 'Reply: ' and 'Say more' or 'Cy')
        end
        vim.cmd.normal('\\r')
        wait_for_output('Anything else.*done')
        result.reloaded_line = get_lines(file_buffer)[2]

        vim.api.nvim_buf_set_lines(file_buffer, 0, 1, true, { 'unsaved' })
        vim.cmd.normal('\\r')
        wait_for_output('Half a sen.*%(cut short%)')

        vim.ui.select = function(_, _, on_choice) on_choice(nil) end
        vim.cmd('SkillReply Add a file')
        wait_for_output('Add a file.*waiting for your answer')
        vim.api.nvim_buf_call(run_buffer, function()
          vim.fn.maparg('<C-c>', 'n', 0, 1).callback()
        end)
        wait_until('the diff to close', function() return vim.fn.tabpagenr('$') == 1 end)
        vim.cmd.normal('q')
        result.state = { vim.api.nvim_buf_is_valid(run_buffer), vim.v.errmsg }
        """,
    )
    assert (result["diff"], result["reloaded_line"]) == (["hello", "goodbye"], "goodbye")
    assert re.search(r"app\.py\. Lines 2 to 2.*\\nhello\\n", model.requests[0].text)
    assert re.search("Cy.*Anything else.*Say more.*unsaved", model.requests[-1].text)
    assert not (environment.repo / "new.py").exists()
    assert result["state"] == [False, ""]


def test_neovim_repeated_expand_runs_once_and_renames_are_saved(environment):
    environment.write_skill("count", "Counted !`echo run >> runs`", "allowed-tools: Bash")
    environment.write_file(".claude/skills/tea/SKILL.md", make_skill_text("tea"))
    notes_path = environment.write_file("notes.md", "/tea\n/count\n")
    instructions_path = environment.write_file("AGENTS.md", "Run /tea now\n")
    environment.trust_project()
    run_neovim(
        environment,
        """
        vim.cmd('edit +2 notes.md')
        wait_for_client()
        script_selections('Expand /count', 'Expand /count', 'Rename the skill to /mate')
        vim.lsp.buf.code_action()
        vim.lsp.buf.code_action()
        wait_until('expansion', function() return get_lines()[2]:find('Counted') end)
        vim.api.nvim_win_set_cursor(0, { 1, 1 })
        vim.lsp.buf.rename('chai')
        wait_until('the rename', function() return vim.uv.fs_stat('.claude/skills/chai') end)
        vim.cmd('edit +2 .claude/skills/chai/SKILL.md')
        wait_for_client()
        vim.api.nvim_set_current_line('name: mate')
        vim.lsp.buf.code_action()
        wait_until('the second rename', function() return vim.uv.fs_stat('.claude/skills/mate') end)
        """,
    )
    assert (environment.repo / "runs").read_text() == "run\n"
    assert notes_path.read_text().startswith("/chai\n")
    assert instructions_path.read_text() == "Run /mate now\n"
    assert "name: mate\n" in (environment.repo / ".claude/skills/mate/SKILL.md").read_text()
