"""Networks that others have trained and published."""
