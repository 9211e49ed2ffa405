"""A run's life.

`planning` turns a request into a plan that a person can approve. `run` is the handle that the faces hold, and
`pipeline` takes it through its five stages. The deadline, the output cap and the ending are decided here, once,
for every level.
"""
