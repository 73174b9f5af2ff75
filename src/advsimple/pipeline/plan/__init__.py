"""The plan of jobs, their keys and their store. Imports no numpy."""
