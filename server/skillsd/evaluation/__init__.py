"""Measures whether a skill improves answers: case formats, runners, graders and reports."""
