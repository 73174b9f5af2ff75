"""Artifacts on disk: written atomically, with a format version and their provenance."""
