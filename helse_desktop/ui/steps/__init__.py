"""Runs as steps.

`state` follows the project's steps and decides which one the next run builds on. The `strip` always shows that, the
`timeline` lists the steps, the `page` shows one or compares two, and `pending_file` is a file as a step has it.
"""
