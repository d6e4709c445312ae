"""Renders `/name args` to text: arguments, variables, commands and attachments."""
