"""Plugins: where they are installed, their manifests, and the components that they declare."""
