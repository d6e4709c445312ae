"""Conversation state and skill tools that need no model."""
