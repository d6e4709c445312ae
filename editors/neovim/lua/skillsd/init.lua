--- Agent Skills in Neovim. See `:help skillsd`.
local client = require('skillsd.client')
local view = require('skillsd.view')

local M = {}

local extmark_namespace = vim.api.nvim_create_namespace('skillsd')

local function normalize_invocation(input)
  return '/' .. vim.trim(input):gsub('^/', '')
end

--- Override the default configuration with `options`. Calling this is optional.
function M.setup(options)
  local config = require('skillsd.config')
  for key, value in pairs(options or {}) do
    config[key] = value
  end
end

--- Render `input` (`name args`) and insert it below the cursor's line, or on it if that is empty.
function M.insert_skill(input)
  local buffer = vim.api.nvim_get_current_buf()
  -- An extmark tracks the line, because the user may keep editing while commands run.
  local extmark_id = vim.api.nvim_buf_set_extmark(buffer, extmark_namespace, vim.fn.line('.') - 1, 0, {})
  client.execute_command('render', { invocation = normalize_invocation(input) }, function(rendered)
    if not (vim.api.nvim_buf_is_loaded(buffer) and vim.bo[buffer].modifiable) then
      return view.open_float('/' .. rendered.name, rendered.full_text)
    end
    local extmark_row = vim.api.nvim_buf_get_extmark_by_id(buffer, extmark_namespace, extmark_id, {})[1] or math.huge
    local row = math.min(extmark_row, vim.api.nvim_buf_line_count(buffer) - 1)
    vim.api.nvim_buf_del_extmark(buffer, extmark_namespace, extmark_id)
    local is_line_empty = vim.api.nvim_buf_get_lines(buffer, row, row + 1, true)[1] == ''
    local start_row = is_line_empty and row or row + 1
    vim.api.nvim_buf_set_lines(buffer, start_row, row + 1, true, vim.split(rendered.full_text, '\n'))
  end)
end

--- Show `input` (`name args`) as rendered for `actor` in a floating window, running no command.
function M.preview_skill(input, actor)
  client.execute_command('preview', { invocation = normalize_invocation(input), actor = actor }, function(rendered)
    view.open_float(('/%s (no commands were run)'):format(rendered.name), rendered.text)
  end)
end

--- Start a conversation with `input` (`name args`). `range` holds the first and last selected line.
function M.run_skill(input, range)
  require('skillsd.conversation').start_conversation(normalize_invocation(input), range)
end

--- Send `text` and the lines in `range` to the latest conversation. Prompt if `text` is empty.
function M.send_reply(text, range)
  require('skillsd.conversation').send_reply(text, range)
end

--- Prompt for an action on `skill` and for its arguments, then perform the action.
local function pick_action(skill)
  local handlers = { insert = M.insert_skill, preview = M.preview_skill, run = M.run_skill }
  vim.ui.select({ 'insert', 'preview', 'run', 'open' }, { prompt = '/' .. skill.name }, function(action)
    if action == 'open' then
      vim.cmd.edit(vim.fn.fnameescape(skill.path))
    elseif action and skill.argument_hint == '' then
      handlers[action](skill.name)
    elseif action then
      vim.ui.input({ prompt = ('/%s %s: '):format(skill.name, skill.argument_hint) }, function(arguments)
        if arguments then
          handlers[action](skill.name .. ' ' .. arguments)
        end
      end)
    end
  end)
end

--- Prompt for a user-invocable skill, then for an action on it.
function M.pick_skill()
  client.execute_command('list', { ['for'] = 'user' }, function(skills)
    vim.ui.select(skills, {
      prompt = 'Skills',
      format_item = function(skill)
        return ('/%-22s %-10s %s'):format(skill.name, skill.scope, vim.fn.strcharpart(skill.description, 0, 80))
      end,
    }, function(skill)
      if skill then
        pick_action(skill)
      end
    end)
  end)
end

--- Return the completions of `prefix`: skill names for the first argument, file names after it.
function M.complete_argument(prefix, command_line)
  if command_line:match('^%s*%S+%s+%S+%s') then
    return vim.fn.getcompletion(prefix, 'file')
  end
  local names = {}
  for _, skill in ipairs(client.execute_command_sync('list', { ['for'] = 'user' }) or {}) do
    if vim.startswith(skill.name, (prefix:gsub('^/', ''))) then
      table.insert(names, skill.name)
    end
  end
  return names
end

--- Return the names of the skills that the file in `buffer` activates, formatted for a status line.
function M.status(buffer)
  local names = vim.tbl_map(function(skill)
    return '/' .. skill.name
  end, vim.b[buffer or 0].skillsd_active or {})
  return table.concat(vim.list_slice(names, 1, 3), ' ') .. (#names > 3 and (' +%d'):format(#names - 3) or '')
end

return M
