"""The language server. Handlers convert positions, call the API, and convert the result."""
