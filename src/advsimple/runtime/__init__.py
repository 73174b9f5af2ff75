"""Devices, block sizes, progress and other things that any computation needs."""
