"""For the faces: secrets."""

from helse_desktop.access.credentials.checks import MAX_VALUE_BYTES, parse_header, split_list
from helse_desktop.access.credentials.definition import OAuthClient, Secret
from helse_desktop.access.credentials.locks import Lock, LockedError, Obstacle
from helse_desktop.access.credentials.presets import PRESETS, from_preset
from helse_desktop.access.credentials.redaction import Redactor
from helse_desktop.access.credentials.vault import Health, VaultEntry
