"""File, directory and process utilities, with the limits that the other packages rely on."""
