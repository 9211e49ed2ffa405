"""A run, before, during and after.

The `controller` plans for the tab in front, and gives each tab its own `runner` and `grants`. `preflight` shows what a
run would be allowed and takes the approval, and a tab's `run_panel` follows its live run or replays a past one.
"""
