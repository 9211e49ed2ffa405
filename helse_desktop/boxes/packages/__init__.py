"""Packages for a run: which ones were asked for, installing them in a box of their own, and keeping the result.

`requirements`, `inline` and `requirements_file` read what was asked for. `pip_sources` and `npm_sources` read where
the person gets packages from. `manager` joins `installing` to the `cache`, and `inventory` tells what is missing.
`checking` tells what a package is before that, from `pip_index`, `npm_index` and `lookalikes`.
"""
