"""Renders the result of an evaluation as HTML and as JUnit XML."""
