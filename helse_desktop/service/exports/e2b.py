"""For the faces: the E2B account."""

from helse_desktop.boxes.e2b.backend import STOCK_TEMPLATE
from helse_desktop.boxes.e2b.cloud import LiveSandbox, SandboxUse
from helse_desktop.boxes.e2b.keys import NoKeyError
from helse_desktop.boxes.e2b.templates import Template
from helse_desktop.boxes.e2b.upload import Upload
