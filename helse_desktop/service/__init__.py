"""All that the window, the command line, the MCP server and the Python API use of the core.

`core.Service` starts runs through the `door`, and leads to a smaller service for each other subject. `exports` has the
core's names that a face may import.
"""
