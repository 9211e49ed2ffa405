"""Follow-ups and notebooks: `continuing` decides what a tab runs and offers the next step, and `bar` runs one cell."""
