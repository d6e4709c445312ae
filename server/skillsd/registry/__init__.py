"""The registry of published, immutable skill versions, in a database or served over HTTP."""
