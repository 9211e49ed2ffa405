"""The Outputs gallery: the figures, tables, pages and other files that a run made."""
