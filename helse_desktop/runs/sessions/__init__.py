"""Sessions: boxes that are kept between commands.

A `session` holds a workspace or a project's copy and one `kept_box` at a time, and ends them when it is idle.
Each command is an ordinary run, which gets its box by a `turn`. The box keeps its gateway (`network`) and a place
for `installs`. Through the `registry`, any Helse process can list and stop another's sessions.
"""
