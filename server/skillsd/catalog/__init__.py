"""Skill discovery, scope precedence and activation."""
