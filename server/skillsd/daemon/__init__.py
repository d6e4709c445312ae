"""The resident process, which keeps catalogs and indexes in memory, and its client."""
