"""Figures, tables and claims, made from stored measurements. Nothing here imports torch."""
