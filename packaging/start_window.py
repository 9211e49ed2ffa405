"""The frozen `helse-desktop`."""

from helse_desktop.frozen import window

window()
