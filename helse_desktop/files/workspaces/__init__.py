"""Named workspaces: folders that outlive a sandbox.

A box works straight in a workspace's folder. Each save compares that folder with the last by stat, stores the new
contents (`folder`), and adds one record to the `journal`, which is what a rollback walks back. `syncing` keeps the
newest state in a `bucket`. `catalog` finds workspaces by name, and `browsing` and `editing` serve the faces.
`workflows` keeps approved scripts, each with a workspace of its own.
"""
