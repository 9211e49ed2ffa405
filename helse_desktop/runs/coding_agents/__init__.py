"""Coding agents, such as Codex, that run inside a box. An agent that calls Helse over MCP is another thing.

One is a command with a preset (`presets`, `planning`), in a session of its own (`box`). That adds a `home` that is
kept, and `checkpoints`, which make a step of each turn on its `copy`. Other processes reach it through `rewinds`, and
`rescue` stores its last work if its Helse dies.
"""
