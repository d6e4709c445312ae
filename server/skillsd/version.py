"""The version of skillsd."""

__version__ = "0.1.0"
