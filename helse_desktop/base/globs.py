"""Matching a path against a shell's pattern."""

from fnmatch import fnmatchcase


def matches(pattern: list[str], path: list[str]) -> bool:
    """As a shell with globstar: `**` is any number of folders, and no wildcard stands for a leading dot."""
    reached = {0}  # how many of the path's parts the pattern so far can have used
    for position, wanted in enumerate(pattern, 1):
        if wanted != "**":
            visible = (n for n in reached if n < len(path) and (wanted.startswith(".") or path[n][:1] != "."))
            reached = {n + 1 for n in visible if fnmatchcase(path[n], wanted)}
            continue
        if position == len(pattern):
            reached.discard(len(path))
        for number, name in enumerate(path):
            if number in reached and not name.startswith("."):
                reached.add(number + 1)
    return len(path) in reached
