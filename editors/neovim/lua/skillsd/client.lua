--- The LSP client: starts the server, attaches buffers to it, and executes its commands.
local config = require('skillsd.config')

local M = {}

local INITIALIZE_TIMEOUT_MS = 10000
local REQUEST_TIMEOUT_MS = 5000

local prose_filetypes = { '', 'markdown', 'markdown.mdx', 'mdx', 'text', 'prompt' }
--- The only methods enabled in a source file. Its own language server handles all others.
local source_methods = { codeAction = true, didOpen = true, didChange = true, didClose = true }
local has_reported_missing_executable = false

local function is_chat(buffer)
  return vim.list_contains(config.chat_filetypes, vim.bo[buffer].filetype)
end

local function is_prose(buffer)
  return is_chat(buffer) or vim.list_contains(prose_filetypes, vim.bo[buffer].filetype)
end

--- Return the loaded buffer that has `uri` and is attached to the client `client_id`.
--- Unnamed buffers share one URI, which Neovim's own lookup cannot resolve.
local function find_attached_buffer(client_id, uri)
  for buffer in pairs(vim.lsp.get_client_by_id(client_id).attached_buffers) do
    if vim.api.nvim_buf_is_loaded(buffer) and vim.uri_from_bufnr(buffer) == uri then
      return buffer
    end
  end
end

local handlers = {
  ['skillsd/activeSkills'] = function(_, params, context)
    local buffer = find_attached_buffer(context.client_id, params.uri)
    if buffer then
      vim.b[buffer].skillsd_active = params.skills
      vim.api.nvim_exec_autocmds('User', { pattern = 'SkillsdActive', data = { buffer = buffer } })
      vim.cmd.redrawstatus({ bang = true })
    end
  end,
  ['skillsd/runEvent'] = function(_, params)
    local view = require('skillsd.view')
    if params.kind == 'text' then
      view.append_run_output(params.id, params.text)
    else
      view.append_run_paragraph(params.id, vim.trim(params.text) .. '\n\n')
    end
  end,
  ['skillsd/didRunTool'] = function()
    require('skillsd.buffers').reload_buffers()
  end,
  ['skillsd/readBuffer'] = function(_, params)
    local text = require('skillsd.buffers').get_unsaved_text(vim.uri_to_fname(params.uri))
    return text and { text = text } or vim.NIL
  end,
  ['skillsd/question'] = function(_, question)
    return { answers = require('skillsd.questions').ask_question(question) }
  end,
  ['skillsd/didWithdrawQuestion'] = function(_, params)
    require('skillsd.questions').withdraw_question(params.id)
  end,
  ['textDocument/rename'] = function(err, edit, context)
    if not edit then
      return vim.lsp.handlers['textDocument/rename'](err, edit, context)
    end
    require('skillsd.buffers').apply_rename(edit, context.client_id)
  end,
  -- Neovim's default handler applies a stale edit to a buffer at version 0, and reports
  -- `applied = true` for the stale edits that it discards.
  ['workspace/applyEdit'] = function(_, params, context)
    if params.label == 'Rename skill' then
      require('skillsd.buffers').apply_rename(params.edit, context.client_id)
      return { applied = true }
    end
    local change = params.edit.documentChanges[1]
    local buffer = find_attached_buffer(context.client_id, change.textDocument.uri)
    if not buffer or vim.lsp.util.buf_versions[buffer] ~= change.textDocument.version then
      return { applied = false }
    end
    local encoding = vim.lsp.get_client_by_id(context.client_id).offset_encoding
    return { applied = (pcall(vim.lsp.util.apply_text_edits, change.edits, buffer, encoding)) }
  end,
}

local function on_init(client)
  local default_supports_method = client.supports_method
  function client:supports_method(method, buffer)
    local feature = method:match('^textDocument/(%w+)')
    local target_buffer = type(buffer) == 'number' and buffer or 0
    local is_prose_only = feature and not source_methods[feature]
    if is_prose_only and vim.api.nvim_buf_is_valid(target_buffer) and not is_prose(target_buffer) then
      return false
    end
    return default_supports_method(self, method, buffer)
  end
end

local function on_attach(client, buffer)
  local use_native_completion = config.completion
  if use_native_completion == nil then
    use_native_completion = not (package.loaded['cmp'] or package.loaded['blink.cmp'])
  end
  if use_native_completion and is_prose(buffer) then
    vim.api.nvim_buf_call(buffer, function()
      -- Without `noselect`, typing a slash would insert the first skill name.
      vim.cmd('setlocal completeopt=' .. vim.o.completeopt .. ',menuone,noselect')
    end)
    vim.lsp.completion.enable(true, client.id, buffer, {
      autotrigger = true,
      convert = function()
        return { kind = '' }
      end,
    })
  end
end

function M.format_missing_executable_error()
  return ('skillsd: the executable `%s` was not found. '):format(config.cmd[1])
    .. 'Install it with `pipx install .` in a clone of skillsd, or set `cmd` in setup().'
end

--- Return the client for the project of `buffer`, starting it if necessary, or nil on failure.
--- If `should_attach` is true, attach `buffer` and report a missing executable only once.
local function start_client(buffer, should_attach)
  if vim.fn.executable(config.cmd[1]) == 0 then
    if not (should_attach and has_reported_missing_executable) then
      vim.notify(M.format_missing_executable_error(), vim.log.levels.WARN)
    end
    has_reported_missing_executable = true
    return nil
  end
  local name, cwd = vim.api.nvim_buf_get_name(buffer), vim.fn.getcwd()
  local is_file = name ~= '' and vim.bo[buffer].buftype == ''
  local client_id = vim.lsp.start({
    name = 'skillsd',
    cmd = config.cmd,
    root_dir = (is_file and vim.fs.root(name, '.git')) or vim.fs.root(cwd, '.git') or cwd,
    init_options = { dirs = config.dirs, pluginDirs = config.plugin_dirs, questions = true },
    get_language_id = function(target_buffer, filetype)
      return is_chat(target_buffer) and 'markdown' or filetype
    end,
    handlers = handlers,
    commands = {
      ['skillsd.showPreview'] = function(command)
        local request = command.arguments[1]
        require('skillsd').preview_skill(request.invocation, request.actor)
      end,
    },
    on_init = on_init,
    on_attach = on_attach,
  }, { bufnr = buffer, attach = should_attach })
  return client_id and vim.lsp.get_client_by_id(client_id)
end

--- Attach `buffer` if it is a file or chat buffer, or if it is unnamed and `event` is InsertEnter.
--- Unnamed buffers share one URI, so any other unnamed buffer is detached first.
function M.attach_buffer(buffer, event)
  local is_unnamed = vim.api.nvim_buf_get_name(buffer) == ''
  local should_attach = is_chat(buffer) or (vim.bo[buffer].buftype == '' and (not is_unnamed or event == 'InsertEnter'))
  if not should_attach or #vim.lsp.get_clients({ bufnr = buffer, name = 'skillsd' }) > 0 then
    return
  end
  for _, client in ipairs(is_unnamed and vim.lsp.get_clients({ name = 'skillsd' }) or {}) do
    local previous_buffer = find_attached_buffer(client.id, vim.uri_from_bufnr(buffer))
    if previous_buffer then
      vim.lsp.buf_detach_client(previous_buffer, client.id)
    end
  end
  start_client(buffer, true)
end

--- Return the current buffer's client once it is initialized, or nil on failure or timeout.
function M.get_current_client()
  local buffer = vim.api.nvim_get_current_buf()
  local client = vim.lsp.get_clients({ bufnr = buffer, name = 'skillsd' })[1] or start_client(buffer, false)
  local is_initialized = client and vim.wait(INITIALIZE_TIMEOUT_MS, function()
    return client.initialized
  end)
  return is_initialized and client or nil
end

local function build_command_params(name, argument)
  argument.uri = vim.uri_from_bufnr(0)
  return { command = 'skillsd.' .. name, arguments = { argument } }
end

--- Execute the server command `name` with `argument`, and return a function that cancels it.
--- `on_success` receives the result. `on_error` receives the message, and defaults to a notification.
--- `client` defaults to the current buffer's.
function M.execute_command(name, argument, on_success, on_error, client)
  client = client or M.get_current_client()
  if not client then
    return function() end
  end
  local is_finished = false
  local params = build_command_params(name, argument)
  local _, request_id = client:request('workspace/executeCommand', params, function(err, result)
    is_finished = true
    if not err then
      on_success(result)
    elseif on_error then
      on_error(err.message)
    else
      vim.notify('skillsd: ' .. err.message, vim.log.levels.ERROR)
    end
  end, 0)
  return function()
    if not is_finished then
      client:cancel_request(request_id)
    end
  end
end

--- Execute the server command `name` with `argument`, and return its result, or nil on failure.
function M.execute_command_sync(name, argument)
  local client = M.get_current_client()
  local params = build_command_params(name, argument)
  local response = client and client:request_sync('workspace/executeCommand', params, REQUEST_TIMEOUT_MS, 0)
  return response and response.result
end

return M
