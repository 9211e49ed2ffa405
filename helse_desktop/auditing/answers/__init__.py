"""Chat answers. Start at `reading`, which finds the blocks, and `changes`, which makes a project's files of them.

Nothing here writes a file or runs anything.
"""
