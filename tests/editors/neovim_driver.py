"""Runs a Lua script in real headless Neovim, with the plugin on its runtime path."""

import json
import subprocess

from tests.support.environment import REPOSITORY_ROOT, SKILLSD, require_program

_PRELUDE = """
require('skillsd').setup({ cmd = vim.json.decode([==[%s]==]) })
vim.cmd('runtime plugin/skillsd.lua')
vim.cmd('filetype plugin on')
vim.o.swapfile = false
result = {}

function wait_until(description, condition)
  assert(vim.wait(60000, condition, 20), 'timed out waiting for ' .. description)
end

function get_lines(buffer)
  return vim.api.nvim_buf_get_lines(buffer or 0, 0, -1, true)
end

function wait_for_client()
  local filter = { bufnr = 0, name = 'skillsd' }
  wait_until('the client to attach', function() return vim.lsp.get_clients(filter)[1] end)
  return vim.lsp.get_clients(filter)[1]
end

--- Answer each later `vim.ui.select` call with the item whose text contains the next argument.
function script_selections(...)
  local selections = { ... }
  result.prompts = result.prompts or {}
  vim.ui.select = function(items, options, on_choice)
    table.insert(result.prompts, options.prompt)
    local text = table.remove(selections, 1)
    for _, item in ipairs(items) do
      local label = (options.format_item or tostring)(item)
      if label:find(text, 1, true) then return on_choice(item) end
    end
    error('no item contains ' .. text .. ': ' .. vim.inspect(items))
  end
end
"""


def run_neovim(environment, script):
    """Run the Lua `script` in Neovim, and return the contents of its global table `result`."""
    result_path = environment.root / "result.json"
    epilogue = f"\nvim.fn.writefile({{ vim.json.encode(result) }}, [[{result_path}]])\n"
    script_path = environment.root / "test.lua"
    script_path.write_text(
        _PRELUDE % json.dumps([*SKILLSD, "lsp"]) + script + epilogue, encoding="utf-8"
    )
    plugin_command = f"lua vim.opt.runtimepath:prepend([[{REPOSITORY_ROOT / 'editors/neovim'}]])"
    argv = [
        require_program("nvim"),
        "--clean",
        "--headless",
        "--cmd",
        plugin_command,
        "-l",
        script_path,
    ]
    process = subprocess.run(
        argv,
        cwd=environment.repo,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert process.returncode == 0, process.stderr + process.stdout
    return json.loads(result_path.read_text(encoding="utf-8"))
