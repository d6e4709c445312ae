"""`skillsd mcp`: skills as tools, prompts and resources of the Model Context Protocol."""
