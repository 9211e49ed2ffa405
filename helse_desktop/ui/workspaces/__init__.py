"""Workspaces and workflows in the window. `desk` ties their sidebar pane and their pages to the rest of it."""
