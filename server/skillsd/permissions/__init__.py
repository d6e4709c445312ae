"""The permission gate that decides on every side effect, and the shell analysis that it uses."""
