"""Lint rules, grouped by the part of a file that they check."""
