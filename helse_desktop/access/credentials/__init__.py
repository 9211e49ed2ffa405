"""The user's secrets: how they are kept, how a run gets to use one, and how their values stay out of what is shown.

`vault` is the door. It keeps each secret (`definition`) encrypted (`envelope`) in one file (`vault_file`), under a
master key from the system's keyring (`system_keyring`) or a passphrase. A run gets a `BoundSecret` (`secret`), whose
value may be minted when it is needed (`minting`). `redaction` removes known values from a stream, and `patterns`
removes whatever only looks like a key. `certificates` decides which servers are believed.
"""
