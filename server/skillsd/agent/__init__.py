"""The built-in agent: sessions, the model loop, tools, forks and lesson reviews."""
