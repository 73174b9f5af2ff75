"""One module per figure: measurements in, a matplotlib figure out."""
