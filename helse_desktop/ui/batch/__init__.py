"""One script over many files: `dialog` chooses and approves them, and `page` follows their runs."""
