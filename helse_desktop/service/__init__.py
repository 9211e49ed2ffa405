"""The one door that the window, the command line, the MCP server and the Python API use.

`core.Service` prepares and starts runs, and leads to a smaller service for each other subject.
"""
