"""The images that the Docker level runs in.

`manager` decides which image a run needs and provides it. `recipes` finds a Dockerfile (ours or a project's), and
`context` the files that it copies; `building` and `pulling` do the slow work as cancellable jobs. `catalog` lists and
removes images, `contents` looks inside one, and `containers` looks after those that runs were told to keep.
"""
