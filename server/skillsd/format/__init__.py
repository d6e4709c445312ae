"""Parser for skill, command and agent files. It does no I/O and reports errors as findings."""
