"""For the command line: a container that starts while the rest is loaded. This imports next to nothing."""

from helse_desktop.boxes.head_start import HEAD_START
