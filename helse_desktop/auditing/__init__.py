"""Reads a script and says what it will do. The audit is advice: the level does the protecting."""
