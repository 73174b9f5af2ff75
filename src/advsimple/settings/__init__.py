"""The config: read as people type it, checked, and resolved for each job. Imports no numpy."""
