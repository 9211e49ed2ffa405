"""The levels. A backend opens a box, and a box runs processes.

`base` has the three protocols. Every box holds the same supervisor (see `guest`), so `host`, `jail`, `docker` and
`e2b` only know how to start and stop their kind of box; `channel` and `supervised` do the rest for all of them.
"""
