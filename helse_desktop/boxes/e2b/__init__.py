"""The E2B level: one cloud micro-VM for each box, reached through the `e2b` SDK.

`cloud` ties the parts together. `keys` finds the key, `account` is the SDK bound to it, and `faults` words its errors.
`cloud_sandbox` holds a sandbox and sees that it ends, `link`, `sender` and `lines` carry the supervisor's stdio, and
`backend` makes a box of them. `templates` is this level's images, and `upload` tells what would leave the machine.
"""
