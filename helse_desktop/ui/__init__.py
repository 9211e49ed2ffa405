"""The window. It is the only part of Helse that imports Qt, and it reaches the core only through the service.

`theme` and `widgets` are the kit that every panel is made of. Each other sub-package is one panel, and `shell`
arranges them.
"""
