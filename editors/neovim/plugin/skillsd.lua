if vim.g.loaded_skillsd or vim.fn.has('nvim-0.11') == 0 then
  return
end
vim.g.loaded_skillsd = true

local group = vim.api.nvim_create_augroup('skillsd', {})

vim.api.nvim_create_autocmd({ 'FileType', 'BufWinEnter', 'BufFilePost', 'InsertEnter' }, {
  group = group,
  callback = function(event)
    require('skillsd.client').attach_buffer(event.buf, event.event)
  end,
})

local function get_range(command)
  return command.range > 0 and { command.line1, command.line2 } or nil
end

local function create_invocation_command(name, function_name, description, accepts_range)
  vim.api.nvim_create_user_command(name, function(command)
    require('skillsd')[function_name](command.args, get_range(command))
  end, {
    range = accepts_range,
    nargs = '+',
    desc = description,
    complete = function(prefix, command_line)
      return require('skillsd').complete_argument(prefix, command_line)
    end,
  })
end

create_invocation_command('Skill', 'insert_skill', 'Insert a rendered skill at the cursor')
create_invocation_command('SkillPreview', 'preview_skill', 'Preview a skill without running its commands')
create_invocation_command('SkillRun', 'run_skill', 'Run a skill with the configured model', true)

vim.api.nvim_create_user_command('SkillReply', function(command)
  require('skillsd').send_reply(command.args, get_range(command))
end, { nargs = '*', range = true, desc = 'Send a follow-up to the latest run' })

vim.api.nvim_create_user_command('Skills', function()
  require('skillsd').pick_skill()
end, { desc = 'Choose a skill' })
