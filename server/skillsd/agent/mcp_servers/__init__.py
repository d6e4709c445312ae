"""The MCP servers of the built-in agent: their configuration, clients and connections."""
