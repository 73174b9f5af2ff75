"""Threat models, attacks and the evaluation that combines them."""
