"""What an MCP server and the window share, each in a process of its own.

`steps` describes what an agent does, `step_log` keeps that and carries the person's answers back, and `clients` words
the configuration of the common MCP clients.
"""
