"""The list of live sessions in the window."""
