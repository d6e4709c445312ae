"""Finds evaluation cases, and reads the formats that other tools define."""
