"""Scans for known attack patterns. The security boundary is the permission gate and the sandbox."""
