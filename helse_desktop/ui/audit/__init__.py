"""The "Before you run" panel, and the picker for the blocks of a pasted chat answer."""
