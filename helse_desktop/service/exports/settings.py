"""For the faces: the settings."""

from helse_desktop.config.options import OPTIONS, RUN_OPTIONS, find_option, parse_option
from helse_desktop.config.settings import Settings
from helse_desktop.config.sources import SettingSource
