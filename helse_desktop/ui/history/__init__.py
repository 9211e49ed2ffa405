"""Past runs in the window: the list in the sidebar, and two runs compared."""
