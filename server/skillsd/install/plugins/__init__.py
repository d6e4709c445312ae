"""Installs whole plugins, through the same transactions and lock file as skills."""
