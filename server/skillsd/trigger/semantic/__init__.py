"""Matching by static embeddings, which needs the `semantic` extra."""
