"""What Helse keeps on disk for every face at once: one SQLite database, and blobs named by their content."""
