--- Answers `skillsd/question` through `vim.ui.select()`.
--- A conversation's question stays open if its prompt is dismissed, so that the user can read first.
local view = require('skillsd.view')

local M = {}

local OWN_ANSWER = { label = 'Type an answer…', detail = '' }
local SUBMIT_ANSWERS = { label = 'Send the marked answers', detail = '' }
--- The open questions by id, each with the functions `show_prompt` and `finish`.
local open_questions = {}

--- Return the text of `question` on one line, marking the line breaks inside a command.
local function format_prompt(question)
  local lines = vim.split(question.text, '\n')
  if question.kind ~= 'approval' or #lines < 3 then
    return table.concat(lines, ' ')
  end
  return ('%s %s %s'):format(lines[1], table.concat(lines, ' ⏎ ', 2, #lines - 1), lines[#lines])
end

--- Prompt for the choices of `question`. `on_answers` receives their labels, or nil if dismissed.
local function select_choices(question, marked_labels, on_answers)
  local items = vim.list_slice(question.choices)
  vim.list_extend(items, question.kind == 'question' and { OWN_ANSWER } or {})
  vim.list_extend(items, #marked_labels > 0 and { SUBMIT_ANSWERS } or {})
  vim.ui.select(items, {
    prompt = format_prompt(question),
    format_item = function(item)
      local mark = vim.list_contains(marked_labels, item.label) and '[x] ' or ''
      return mark .. item.label .. (item.detail ~= '' and ': ' .. item.detail or '')
    end,
  }, function(item)
    if item == OWN_ANSWER then
      vim.ui.input({ prompt = 'Answer: ' }, function(text)
        on_answers(text and text ~= '' and vim.list_extend(marked_labels, { text }) or nil)
      end)
    elseif item == SUBMIT_ANSWERS then
      on_answers(marked_labels)
    elseif item and question.multiple then
      local labels = vim.tbl_filter(function(label)
        return label ~= item.label
      end, marked_labels)
      vim.cmd.redraw()
      select_choices(question, vim.list_extend(labels, #labels == #marked_labels and { item.label } or {}), on_answers)
    else
      on_answers(item and { item.label })
    end
  end)
end

--- Show `question`, and return the answers. Neovim calls a request's handler in a coroutine.
function M.ask_question(question)
  local thread, origin_window = coroutine.running(), vim.api.nvim_get_current_win()
  local diff_buffers, is_prompting = {}, false

  function question.finish(answers)
    if not open_questions[question.id] then
      return
    end
    open_questions[question.id] = nil
    vim.schedule(function()
      for _, buffer in ipairs(diff_buffers) do
        pcall(vim.api.nvim_buf_delete, buffer, { force = true })
      end
      if #diff_buffers > 0 then
        pcall(vim.api.nvim_set_current_win, origin_window)
      end
      coroutine.resume(thread, answers)
    end)
  end

  function question.show_prompt()
    if is_prompting or not open_questions[question.id] then
      return
    end
    is_prompting = true
    vim.cmd.redraw()
    select_choices(question, {}, function(answers)
      is_prompting = false
      if answers and question.kind == 'question' then
        view.append_run_paragraph(question.conversation, '# ' .. table.concat(answers, ', ') .. '\n\n')
      end
      if answers or question.conversation == '' then
        question.finish(answers or {})
      elseif open_questions[question.id] then
        view.append_run_paragraph(question.conversation, '(waiting for your answer: press <CR>)\n\n')
      end
    end)
  end

  open_questions[question.id] = question
  if type(question.diff) == 'table' then
    question.diff.old = question.diff.old ~= vim.NIL and question.diff.old or nil
    diff_buffers = view.open_diff_tab(question.diff, question.show_prompt)
    for _, buffer in ipairs(diff_buffers) do
      vim.api.nvim_create_autocmd('BufWipeout', {
        buffer = buffer,
        callback = function()
          question.finish({})
        end,
      })
    end
  elseif question.conversation ~= '' then
    -- The line of the tool call above it already shows a model's question.
    if question.kind == 'approval' then
      view.append_run_paragraph(question.conversation, question.text .. '\n\n')
    end
  elseif question.report ~= '' or vim.fn.strdisplaywidth(question.text) > 3 * vim.o.columns then
    view.open_float('skillsd', question.report ~= '' and question.report or question.text)
  end
  vim.schedule(question.show_prompt)
  return coroutine.yield()
end

--- Close the question `id` without an answer.
function M.withdraw_question(id)
  if open_questions[id] then
    open_questions[id].finish({})
  end
end

--- Prompt again for an open question of `conversation_id`, and return whether there is one.
function M.repeat_question(conversation_id)
  for _, question in pairs(open_questions) do
    if question.conversation == conversation_id then
      question.show_prompt()
      return true
    end
  end
  return false
end

return M
