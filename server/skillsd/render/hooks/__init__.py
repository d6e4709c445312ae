"""Hooks that use Claude Code's protocol: loading, selection, execution and results."""
