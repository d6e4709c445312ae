"""Model configuration, providers, structured output and run events."""
