"""The project's own Python: finding it, and making it work in a box.

`environment` finds the project's environment, `installation` the interpreter behind it, and `contents` its packages.
A project is untrusted, so they only read links, names and small files.

Jail and Host use the environment as it is. For a box with an image, `need` holds the ways to get it there, `trial`
finds out which of them works, `mounts` says what a container must see, and `in_box` sets it up.
"""
