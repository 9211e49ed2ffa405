"""What stands behind a page that the window shows: a stored one, or that of a live run's server.

A `site` is all that one run's pages can reach: its `own_servers` or `files`, and hosts through a gateway.
The web engine sends every request to one `entrance`, which tells the sites apart.
"""
