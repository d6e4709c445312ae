--- The options of `setup()`, with their defaults.
return {
  cmd = { 'skillsd', 'lsp' },
  --- Additional skill directories, and plugin directories to load without installing.
  dirs = {},
  plugin_dirs = {},
  --- The filetypes of chat plugins' prompt buffers, which have no file.
  chat_filetypes = { 'codecompanion', 'AvanteInput', 'copilot-chat' },
  --- Whether `/` opens the built-in completion menu. If nil, it does unless a completion plugin is loaded.
  completion = nil,
}
