"""Runs a skill's scripts in a sandbox that exposes only the skill and its approved inputs."""
