"""The project's own Python: finding it, and making it work in a box.

`environment` finds the project's environment, and `installation` the interpreter behind it. A project is untrusted, so
both only read links, names and small files. Nothing here runs anything of a project's on this machine.
"""
