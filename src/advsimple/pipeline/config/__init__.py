"""The config: merged, checked, and resolved for each model. Imports no numpy."""
