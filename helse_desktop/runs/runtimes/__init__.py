"""How each language is run. `base` has what they all offer, and a language's record names its module."""
