"""What a run made for people to look at: figures, tables and other new files.

`keeping` stores them with the run, within bounds and without secrets, and `saving` copies them out. `tables` and
`pages` turn their untrusted content into something that is safe to show.
"""
