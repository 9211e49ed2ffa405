"""Settings: which there are, where they come from, and what a project may say about itself.

`options` finds them by name. `envfile` and `sources` read the places that hold settings, and `configuration` lays
those over each other, leaving out what a project loosens without consent.
"""
