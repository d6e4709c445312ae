--- The report of `:checkhealth skillsd`.
local M = {}

local DOCTOR_TIMEOUT_MS = 30000

function M.check()
  vim.health.start('skillsd')
  if vim.fn.has('nvim-0.11') == 0 then
    return vim.health.error(('skillsd requires Neovim 0.11; got %s. Upgrade Neovim.'):format(tostring(vim.version())))
  end
  local command = require('skillsd.config').cmd
  if vim.fn.executable(command[1]) == 0 then
    return vim.health.error(require('skillsd.client').format_missing_executable_error())
  end
  -- Replace `lsp` and the arguments after it. The index is zero-based, and -1 if `lsp` is absent.
  local lsp_index = vim.fn.index(command, 'lsp')
  local doctor_command = vim.list_slice(command, 1, lsp_index >= 0 and lsp_index or #command)
  vim.list_extend(doctor_command, { 'doctor', '--json' })
  local result = vim.system(doctor_command, { text = true }):wait(DOCTOR_TIMEOUT_MS)
  local is_valid_json, report = pcall(vim.json.decode, result.stdout or '')
  if not is_valid_json or report.error then
    return vim.health.error('`skillsd doctor` failed: ' .. (result.stdout or '') .. (result.stderr or ''))
  end
  vim.health.ok('skillsd ' .. report.version)
  for _, location in ipairs(report.locations) do
    if location.exists then
      vim.health.ok(('%d %s skills in %s'):format(location.skills, location.scope, location.path))
    end
  end
  if report.trusted then
    vim.health.ok(report.project .. ' is trusted')
  else
    vim.health.info(report.project .. ' is not trusted. skillsd will prompt before its skills run a command.')
  end
  for _, problem in ipairs(report.problems) do
    vim.health.warn(('%s:%d: %s'):format(problem.path, problem.line, problem.message))
  end
end

return M
