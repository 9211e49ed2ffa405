"""Follows a Python script with `ast`."""
