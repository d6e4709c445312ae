"""The Agent Client Protocol front end: the built-in agent in an editor's chat panel."""
