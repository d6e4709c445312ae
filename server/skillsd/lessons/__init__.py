"""Lessons: their file format, storage, retention rules and management."""
