"""The toolchains on the person's PATH, as a jail has them: read-only, and without their credentials.

`search` is the way in. `programs` goes through PATH, `installations` knows which folders belong to a program,
`downloads` adds the dependencies that are already on this machine, and `cargo_config` rewrites the one settings file
that those cannot do without. `mounts` puts those in the jail. Nothing here runs a program.
"""
