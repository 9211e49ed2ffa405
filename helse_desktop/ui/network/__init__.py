"""The network in the window: the tab that lists a run's connections, the question about a held one, and the
Settings page of remembered hosts."""
