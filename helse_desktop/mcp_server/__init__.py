"""The MCP server: the face of Helse that an agent uses, with a person in charge.

`protocol` speaks MCP, and `connection` takes each call to its tool. `limits` holds what the person allows,
`context` what the tools work with, and `approval` asks the person. `call` shows a step while it happens.
"""
