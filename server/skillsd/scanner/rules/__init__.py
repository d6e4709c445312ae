"""Security scan rules, grouped by threat."""
