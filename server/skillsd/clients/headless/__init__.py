"""Runs an installed client without a terminal, as the agent of an evaluation."""
