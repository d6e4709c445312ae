"""A skill's files as an in-memory value, with its digest, capabilities and audit."""
