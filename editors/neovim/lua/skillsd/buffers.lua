--- Keeps buffers and files consistent during a run and a rename.
local M = {}

local function list_file_buffers()
  return vim.tbl_filter(function(buffer)
    return vim.api.nvim_buf_is_loaded(buffer) and vim.bo[buffer].buftype == '' and vim.api.nvim_buf_get_name(buffer) ~= ''
  end, vim.api.nvim_list_bufs())
end

--- Reload each unmodified buffer whose file has changed, including hidden ones.
function M.reload_buffers()
  for _, buffer in ipairs(list_file_buffers()) do
    if not vim.bo[buffer].modified then
      vim.cmd('silent! checktime ' .. buffer)
    end
  end
end

--- Return the text of the modified buffer of `path`, or nil if there is none.
function M.get_unsaved_text(path)
  local real_path = vim.uv.fs_realpath(path)
  for _, buffer in ipairs(list_file_buffers()) do
    if real_path and vim.bo[buffer].modified and vim.uv.fs_realpath(vim.api.nvim_buf_get_name(buffer)) == real_path then
      return table.concat(vim.api.nvim_buf_get_lines(buffer, 0, -1, true), '\n')
    end
  end
end

--- Apply the workspace `edit`. If it moves a skill on disk, also save the buffers that it changes.
function M.apply_rename(edit, client_id)
  local edited_buffers, has_move = {}, false
  for _, change in ipairs(edit.documentChanges or {}) do
    if change.textDocument then
      edited_buffers[vim.uri_to_bufnr(change.textDocument.uri)] = true
    end
    has_move = has_move or change.kind == 'rename'
  end
  vim.lsp.util.apply_workspace_edit(edit, vim.lsp.get_client_by_id(client_id).offset_encoding)
  for _, buffer in ipairs(has_move and list_file_buffers() or {}) do
    if edited_buffers[buffer] then
      vim.api.nvim_buf_call(buffer, function()
        vim.cmd('silent update')
      end)
    end
  end
end

return M
