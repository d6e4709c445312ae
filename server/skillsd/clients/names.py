"""The names of the agent clients."""

#: The clients that `skillsd setup` configures.
CLIENT_NAMES = ("claude-code", "codex", "gemini", "copilot", "opencode", "cursor", "zed")
#: The clients whose protocol `skillsd hook` speaks.
HOOK_CLIENT_NAMES = (*CLIENT_NAMES[:-1], "agent-plugins")
