"""The cloud level in the window: its key, what would be uploaded, its templates and its live sandboxes."""
