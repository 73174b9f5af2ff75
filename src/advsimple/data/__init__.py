"""Loading, checking, splitting and binarizing data sets."""
