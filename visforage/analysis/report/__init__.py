"""One HTML page on one agent."""
