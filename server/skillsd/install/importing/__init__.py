"""Adoption of the skills that another installer has installed."""
