"""A run, before, during and after.

The `controller` talks to the service and turns what it hears into signals. `preflight` shows what a run would be
allowed and takes the approval, and `run_panel` follows a live run or replays a past one.
"""
