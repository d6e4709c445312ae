"""Tests of the Neovim plugin's activation, completion and expansion in headless Neovim."""

import pytest

from tests.editors.neovim_driver import run_neovim

pytestmark = pytest.mark.editors

COMPLETION_FUNCTIONS = """
function request_completions()
  local client = wait_for_client()
  local params = vim.lsp.util.make_position_params(0, client.offset_encoding)
  local items = client:request_sync('textDocument/completion', params, 60000, 0).result.items
  return vim.tbl_map(function(item) return item.label end, items)
end
function set_lines(lines)
  vim.api.nvim_buf_set_lines(0, 0, -1, true, lines)
  vim.o.virtualedit = 'onemore'
  vim.api.nvim_win_set_cursor(0, { #lines, #lines[#lines] })
end
"""


def test_neovim_nested_skill_activates_completes_and_expands_after_approval(environment):
    body = "Ship $0 🚀: !`touch shipped && echo done`"
    environment.write_skill("ship", body, under="apps/web/.claude/skills")
    environment.write_file("apps/web/src/app.ts", "export {}\n")
    result = run_neovim(
        environment,
        COMPLETION_FUNCTIONS
        + """
        vim.cmd.edit('prompt.md')
        set_lines({ '/' })
        result.before = request_completions()
        vim.cmd('split apps/web/src/app.ts')
        wait_until('activation', function() return require('skillsd').status() ~= '' end)
        result.active, result.omnifunc = vim.b.skillsd_active, vim.bo.omnifunc
        vim.cmd.wincmd('p')
        result.after = request_completions()
        set_lines({ 'Notes é😀', '/ship "v2 😀"' })
        script_selections('Expand /ship', 'Trust', 'Allow once')
        vim.lsp.buf.code_action()
        wait_until('expansion', function() return get_lines()[2]:sub(1, 1) ~= '/' end)
        result.lines = get_lines()
        """,
    )
    assert not result["before"]
    [activation] = result["active"]
    assert activation["name"] == "ship"
    assert "apps/web" in activation["reason"]
    assert "lsp" not in result["omnifunc"]
    assert result["after"] == ["ship"]
    assert str(environment.repo) in result["prompts"][1]
    assert "touch shipped && echo done" in result["prompts"][2]
    assert result["lines"] == ["Notes é😀", "Ship v2 😀 🚀: done"]
    assert (environment.repo / "shipped").exists()


def test_neovim_commands_status_line_health_and_help_work_in_trusted_project(environment):
    environment.write_skill("fix", "Fix $0: !`echo live`", "argument-hint: <issue>")
    environment.write_skill("go-style", frontmatter="paths: '*.go'")
    environment.write_file("main.go", "package main\n")
    environment.trust_project()
    result = run_neovim(
        environment,
        """
        vim.cmd.edit('main.go')
        wait_until('activation', function() return require('skillsd').status() ~= '' end)
        result.status = vim.api.nvim_eval_statusline("%{v:lua.require'skillsd'.status()}", {}).str
        vim.cmd('new notes.md')
        wait_for_client()
        result.names = vim.fn.getcompletion('Skill f', 'cmdline')
        vim.cmd('Skill fix 7')
        wait_until('insertion', function() return get_lines()[1] ~= '' end)
        script_selections('/fix', 'insert')
        vim.ui.input = function(options, on_confirm)
          result.hint = options.prompt
          on_confirm('8')
        end
        vim.cmd('Skills')
        wait_until('second insertion', function() return #get_lines() == 2 end)
        result.lines = get_lines()
        vim.cmd('SkillPreview fix 9')
        wait_until('preview', function() return vim.api.nvim_win_get_config(0).relative ~= '' end)
        result.preview = get_lines()
        vim.cmd.close()
        vim.cmd('checkhealth skillsd')
        wait_until('health', function() return table.concat(get_lines()):find('trusted') end)
        result.health = table.concat(get_lines(), '\\n')
        local help_path = vim.api.nvim_get_runtime_file('doc/skillsd.txt', false)[1]
        vim.fn.mkdir('doc')
        vim.uv.fs_copyfile(help_path, 'doc/skillsd.txt')
        vim.cmd.helptags('doc')
        result.tags = table.concat(vim.fn.readfile('doc/tags'), '\\n')
        """,
    )
    assert result["status"] == "/go-style"
    assert result["names"] == ["fix"]
    assert result["hint"] == "/fix <issue>: "
    assert result["lines"] == ["Fix 7: live", "Fix 8: live"]
    assert result["preview"] == ["Fix 9: !`echo live`"]
    assert "2 project skills" in result["health"]
    assert ":SkillRun\t" in result["tags"]


def test_neovim_unnamed_chat_buffer_supports_completion_and_expansion(environment):
    environment.write_skill("greet", "Hello $0")
    result = run_neovim(
        environment,
        COMPLETION_FUNCTIONS
        + """
        vim.api.nvim_set_current_buf(vim.api.nvim_create_buf(false, true))
        vim.bo.filetype = 'AvanteInput'
        set_lines({ '/gr' })
        result.names = request_completions()
        set_lines({ '/greet you' })
        script_selections('Expand /greet')
        vim.lsp.buf.code_action()
        wait_until('expansion', function() return get_lines()[1] == 'Hello you' end)
        """,
    )
    assert result["names"] == ["greet"]


def test_neovim_missing_executable_is_reported_once(environment):
    result = run_neovim(
        environment,
        """
        require('skillsd').setup({ cmd = { 'no-such-skillsd' } })
        result.messages = {}
        vim.notify = function(message) table.insert(result.messages, message) end
        vim.cmd.edit('a.md')
        vim.cmd.edit('b.md')
        """,
    )
    [message] = result["messages"]
    assert "no-such-skillsd" in message
    assert "pipx install" in message


def test_neovim_run_streams_output_to_window(environment, model):
    environment.write_skill("greet", "Greet $0")
    model.enqueue_responses("Hello\nthere")
    result = run_neovim(
        environment,
        """
        vim.cmd('SkillRun greet you')
        wait_until('the run to end', function() return get_lines()[#get_lines()] == '(done)' end)
        result.lines = get_lines()
        """,
    )
    assert result["lines"] == ["# /greet you", "", "Hello", "there", "", "(done)"]


def test_neovim_invalid_frontmatter_value_produces_diagnostic(environment):
    environment.write_skill("s", frontmatter="context: forked")
    result = run_neovim(
        environment,
        """
        vim.cmd.edit('.claude/skills/s/SKILL.md')
        wait_until('a diagnostic', function() return vim.diagnostic.get(0)[1] end)
        local diagnostic = vim.diagnostic.get(0)[1]
        result.line, result.message = diagnostic.lnum, diagnostic.message
        result.rule = diagnostic.code
        """,
    )
    assert (result["line"], result["rule"]) == (2, "bad-value")
    assert "forked" in result["message"]
