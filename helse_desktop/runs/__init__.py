"""A run's life.

`planning` turns a request into a `plan`, and `approval` says whether a person must be asked about it. `run` is the
handle that the faces hold, and `pipeline` takes it through its five stages, with a `lease` on its files and its box.
The deadline, the output cap and the ending are decided here, once, for every level.
"""
