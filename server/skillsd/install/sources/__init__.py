"""Skill sources, and readers for their files that execute no code from the source."""
