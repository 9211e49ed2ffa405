"""`fetch_url`, `web_search` and `http_request`.

`client` sends every request, and every redirect, through the gateway, which decides, adds secrets and logs. `pages`
turns HTML into Markdown in a worker. `provider` and `search` know the search services, and `offers` makes the tools.
"""
