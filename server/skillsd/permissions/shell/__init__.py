"""Bash parsing: grammar, words, options, path expansion and known programs."""
