"""Other MCP servers, whose chosen tools are offered on under a prefix.

`server` is what the user set up, `link` the connection to one, and `offers` makes tools of it. A tool's description is
kept from when it was chosen, so listing starts no server, and a server cannot reword a tool behind the user's back.
"""
