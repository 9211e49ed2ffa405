"""What a run made for people to look at: figures, tables and other new files."""
