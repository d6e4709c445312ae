"""The built-in agent's tools, and the dispatcher through which every call passes."""
