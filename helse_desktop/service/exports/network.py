"""For the faces: hosts and their grants."""

from helse_desktop.access.gateway.allowlist import normalise_entry
from helse_desktop.access.gateway.grants import Grant
from helse_desktop.access.gateway.refusals import entry_to_allow
