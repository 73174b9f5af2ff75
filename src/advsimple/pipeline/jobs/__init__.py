"""The per-example measurements from which every table and figure is drawn."""
