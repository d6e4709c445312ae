"""Claude Code's layered settings, skillsd's configuration, and project trust."""
