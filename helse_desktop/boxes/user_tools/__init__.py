"""The toolchains on the person's PATH, as a box has them: read-only, and without their credentials.

`search` is the way in. `programs` goes through PATH, `installations` knows which folders belong to a program,
`downloads` adds the dependencies that are already on this machine, and `cargo_config` rewrites the one settings file
that those cannot do without. A jail gets all of them. A container borrows only those that `wanted` names.
Nothing here runs a program.
"""
