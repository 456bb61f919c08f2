"""A node and its scheduler in memory, on which thousands of rolls take seconds."""
