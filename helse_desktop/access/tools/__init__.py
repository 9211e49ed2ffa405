"""Tools that run on the host for an agent, or for code in a box: the web, databases and attached MCP servers.

`toolbox` is the one door: it checks a call's arguments, carries it out and logs it. `catalog` holds what the user has
set up, and `grants` says which of it a policy opens. `box_rpc` answers the client inside a box. Credentials are read
from the vault when a call needs them, and never reach the caller.
"""
