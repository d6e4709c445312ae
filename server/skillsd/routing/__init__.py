"""Routing of a task to the agents that a handbook rates highest for it."""
