"""Settings: which there are, where they come from, and what a project may say about itself.

`options` is the one table of them and `values` reads what people type. `envfile` and `sources` read the places that
hold settings, and `configuration` lays those over each other, under the rule in `trust`.
"""
