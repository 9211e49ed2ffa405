"""Coding agents in a box, from the window: `dialogs` picks one and takes its key, and `page` is its tab."""
