"""The front end for agent clients: each client's config files and hook protocol."""
