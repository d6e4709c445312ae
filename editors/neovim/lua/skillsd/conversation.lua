--- A conversation with the built-in agent, shown in a window of its own.
local client = require('skillsd.client')
local view = require('skillsd.view')

local M = {}

local STATUS_BY_STOP_REASON = {
  end_turn = '(done)',
  max_tokens = '(cut short)',
  refusal = '(the model declined to answer)',
}
local conversation_count = 0
local latest_conversation

--- Return the text of the lines in `range`, or only the Visual area if it spans the same lines.
local function get_selected_text(range)
  local first, last = vim.fn.getpos("'<"), vim.fn.getpos("'>")
  if first[2] == range[1] and last[2] == range[2] and vim.fn.visualmode() ~= '' then
    return table.concat(vim.fn.getregion(first, last, { type = vim.fn.visualmode() }), '\n')
  end
  return table.concat(vim.fn.getline(range[1], range[2]), '\n')
end

--- Return the `file` and `selection` of a message. From the run's window, the file is the previous window's.
local function get_editor_context(range)
  local buffer = vim.bo.buftype == '' and vim.fn.bufnr() or vim.fn.winbufnr(vim.fn.winnr('#'))
  local is_file = buffer > 0 and vim.bo[buffer].buftype == '' and vim.api.nvim_buf_get_name(buffer) ~= ''
  return {
    file = is_file and vim.uri_from_bufnr(buffer) or nil,
    selection = range and { text = get_selected_text(range), startLine = range[1], endLine = range[2] },
  }
end

local function send_message(conversation, text, context)
  local function finish_turn(status)
    conversation.cancel_turn = nil
    view.append_run_paragraph(conversation.id, status)
  end
  view.append_run_paragraph(conversation.id, '# ' .. text:gsub('\n', ' ') .. '\n\n')
  local argument = vim.tbl_extend('error', context, { id = conversation.id, text = text })
  conversation.cancel_turn = client.execute_command('conversation.send', argument, function(result)
    finish_turn(STATUS_BY_STOP_REASON[result.stop_reason] or result.stop_reason)
  end, function(message)
    finish_turn(message)
  end, conversation.client)
end

--- Send `text` as a follow-up. If it is empty, repeat the open question or prompt for a message.
local function continue_conversation(conversation, text, range)
  if conversation.cancel_turn then
    if not require('skillsd.questions').repeat_question(conversation.id) then
      vim.notify('skillsd: the model is still answering. Wait, or press CTRL-C in its window.', vim.log.levels.WARN)
    end
    return
  end
  local context = get_editor_context(range)
  if text ~= '' then
    return send_message(conversation, text, context)
  end
  vim.ui.input({ prompt = 'Reply: ' }, function(input)
    if input and vim.trim(input) ~= '' then
      send_message(conversation, input, context)
    end
  end)
end

--- Open a window, and send `text` with the current file and the lines in `range`.
function M.start_conversation(text, range)
  conversation_count = conversation_count + 1
  local conversation = { id = tostring(conversation_count), client = client.get_current_client() }
  if not conversation.client then
    return
  end
  local context = get_editor_context(range)
  latest_conversation = conversation
  view.open_run_window(conversation.id, {
    on_enter = function()
      continue_conversation(conversation, '')
    end,
    on_cancel = function()
      if conversation.cancel_turn then
        conversation.cancel_turn()
        conversation.cancel_turn = nil -- Neovim calls no handler for a cancelled request.
        view.append_run_paragraph(conversation.id, '(cancelled)')
      end
    end,
    on_close = function()
      latest_conversation = latest_conversation ~= conversation and latest_conversation or nil
      client.execute_command('conversation.end', { id = conversation.id }, function() end, nil, conversation.client)
    end,
  })
  send_message(conversation, text, context)
end

--- Continue the latest conversation, or start one with `text` if none is open.
function M.send_reply(text, range)
  if latest_conversation then
    continue_conversation(latest_conversation, text, range)
  elseif text ~= '' then
    M.start_conversation(text, range)
  else
    vim.notify('skillsd: no conversation is open. Start one with :SkillRun.', vim.log.levels.WARN)
  end
end

return M
