"""The images that the Docker level runs in.

`manager` decides which image a run needs and provides it. `recipes` finds a Dockerfile (ours, a project's, or one
made from its `devcontainer`), and `context` the files that it copies; `building` and `pulling` do the slow work as
cancellable jobs, and `python_layer` completes an image without Python. `catalog` lists and removes images, `contents`
looks inside one, `containers` looks after those that runs were told to keep, and `kept_packages` extends a Dockerfile.
"""
