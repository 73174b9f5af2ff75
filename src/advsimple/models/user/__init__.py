"""Building a user's own network from the file that defines it."""
