"""The frozen `helse`."""

from helse_desktop.base.frozen import command_line

command_line()
