"""The Activity tab: what a run was seen to do. `tab` follows the run, and `view` is made once somebody looks."""
