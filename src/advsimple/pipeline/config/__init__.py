"""The config: merged, checked, and resolved for each model. It loads no torch."""
