"""Skill installation and publishing: sources, transactions and the lock file."""
