"""Reviews finished turns for lessons, and retrieves stored lessons for later turns."""
