"""The frozen `helse`."""

from helse_desktop.frozen import command_line

command_line()
