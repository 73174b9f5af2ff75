"""Tables: exact values for CSV, and rounded ones for reading."""
