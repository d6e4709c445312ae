"""Matching of skills to tasks: the search index, the ranking and the size-limited listing."""
