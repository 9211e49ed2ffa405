"""The Images page, and the consent that a project's Dockerfile needs before it is built.

`page` arranges the parts and calls the service. `rows` decides what is listed and which actions apply.
"""
