"""The main window: its frame, its actions, and the wiring between the panels and the controller."""
