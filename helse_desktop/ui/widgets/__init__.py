"""The small parts that panels are made of.

Each shows the text that it is given as plain text, takes its colours from the theme and has an accessible name.
"""
