"""The renderers of the generated reference pages, one module for each source of definitions."""
