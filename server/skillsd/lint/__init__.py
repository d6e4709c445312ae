"""The linter. File rules read one file's text; workspace rules check its references."""
