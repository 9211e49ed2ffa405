"""Past runs.

`history` keeps and finds them, in the form that `records` gives and with the matching in `search`. `retention` decides
what may go, `comparison` sets two runs side by side, and `report` writes one as Markdown.
"""
