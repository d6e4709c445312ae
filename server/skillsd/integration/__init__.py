"""Gives skills the same behaviour in every agent client, from client-neutral hook events."""
