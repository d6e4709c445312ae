--- The floating preview window, the output window of a run, and the tab of a proposed edit.
local M = {}

local buffer_by_run_id = {}

local function create_scratch_buffer(lines, filetype)
  local buffer = vim.api.nvim_create_buf(false, true)
  vim.api.nvim_buf_set_lines(buffer, 0, -1, false, lines)
  vim.bo[buffer].modifiable = false
  vim.bo[buffer].bufhidden = 'wipe'
  vim.bo[buffer].modeline = false
  vim.bo[buffer].filetype = filetype or 'markdown'
  vim.keymap.set('n', 'q', '<Cmd>close<CR>', { buffer = buffer, nowait = true })
  return buffer
end

--- Show `text` in a centered floating window that is sized to fit it.
function M.open_float(title, text)
  local buffer = create_scratch_buffer(vim.split(vim.trim(text), '\n'))
  local width = math.max(math.min(100, vim.o.columns - 8), 1)
  local geometry = { relative = 'editor', width = width, height = 1, row = 0, col = (vim.o.columns - width) / 2 - 1 }
  local appearance = { style = 'minimal', border = 'rounded', title = (' %s '):format(title), footer = ' q closes ' }
  local window = vim.api.nvim_open_win(buffer, true, vim.tbl_extend('error', geometry, appearance))
  vim.wo[window].wrap = true
  vim.wo[window].linebreak = true
  geometry.height = math.max(math.min(vim.api.nvim_win_text_height(window, {}).all, vim.o.lines - 6), 1)
  geometry.row = (vim.o.lines - geometry.height) / 2 - 2
  vim.api.nvim_win_set_config(window, geometry)
end

--- Show `diff` side by side in a new tab, and return its two buffers. <CR> calls `on_enter`.
function M.open_diff_tab(diff, on_enter)
  local buffers = {}
  local name = vim.fn.fnamemodify(diff.path, ':~:.'):gsub('%%', '%%%%')
  local titles = { old = name .. (diff.old and '' or ' (new file)'), new = 'Proposed  <CR> answers  q denies' }
  for _, side in ipairs({ 'old', 'new' }) do
    local lines = vim.split((diff[side] or ''):gsub('\r?\n$', ''), '\r?\n')
    local buffer = create_scratch_buffer(lines, '')
    vim.api.nvim_buf_set_name(buffer, ('skillsd://%d/%s'):format(buffer, vim.fs.basename(diff.path)))
    -- Setting `filetype` would run the plugins of that language in a buffer that has no file.
    vim.bo[buffer].syntax = vim.filetype.match({ filename = diff.path }) or ''
    vim.cmd(('%s sbuffer %d'):format(side == 'old' and 'tab' or 'vertical rightbelow', buffer))
    vim.cmd.diffthis()
    vim.wo.winbar, vim.wo.wrap = titles[side], true
    vim.keymap.set('n', '<CR>', on_enter, { buffer = buffer })
    table.insert(buffers, buffer)
  end
  vim.cmd('silent! normal! gg]c')
  return buffers
end

--- Open the output window for `run_id`, and return its buffer.
--- `actions` has the functions `on_enter` (<CR>), `on_cancel` (CTRL-C) and `on_close`.
function M.open_run_window(run_id, actions)
  local buffer = create_scratch_buffer({ '' })
  buffer_by_run_id[run_id] = buffer
  local window = vim.api.nvim_open_win(buffer, true, { split = 'below', height = math.min(15, math.floor(vim.o.lines / 2)) })
  vim.wo[window][0].linebreak = true
  vim.wo[window][0].winbar = 'Skill run  <CR> replies  CTRL-C stops  q closes'
  vim.keymap.set('n', '<CR>', actions.on_enter, { buffer = buffer })
  vim.keymap.set('n', '<C-c>', actions.on_cancel, { buffer = buffer })
  vim.api.nvim_create_autocmd('BufWipeout', {
    buffer = buffer,
    callback = function()
      buffer_by_run_id[run_id] = nil
      actions.on_close()
    end,
  })
  return buffer
end

--- Append `text` to the output window of `run_id` as a new paragraph.
function M.append_run_paragraph(run_id, text)
  local buffer = buffer_by_run_id[run_id]
  if buffer then
    local tail = table.concat(vim.api.nvim_buf_get_lines(buffer, -3, -1, false), '\n')
    local separator = (tail == '' or tail == '\n') and '' or vim.endswith(tail, '\n') and '\n' or '\n\n'
    M.append_run_output(run_id, separator .. text)
  end
end

--- Append `text` to the output window of `run_id`, if it is open, and scroll to the end.
function M.append_run_output(run_id, text)
  local buffer = buffer_by_run_id[run_id]
  if not buffer then
    return
  end
  vim.bo[buffer].modifiable = true
  vim.api.nvim_buf_set_text(buffer, -1, -1, -1, -1, vim.split(text, '\n'))
  vim.bo[buffer].modifiable = false
  for _, window in ipairs(vim.fn.win_findbuf(buffer)) do
    vim.api.nvim_win_set_cursor(window, { vim.api.nvim_buf_line_count(buffer), 0 })
  end
end

return M
