"""The frozen `helse-desktop`."""

from helse_desktop.base.frozen import window

window()
