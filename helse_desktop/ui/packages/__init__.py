"""Packages in the window: the strip that suggests missing ones, and the Settings page of those that are kept."""
