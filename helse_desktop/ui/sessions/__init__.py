"""Sessions in the window: the list of those that are live, and the command line into a workspace's box."""
