"""Margins (section 4.4) and certificates."""
