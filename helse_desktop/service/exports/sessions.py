"""For the faces: sessions."""

from helse_desktop.boxes.previews import preview_url
from helse_desktop.runs.sessions.info import SessionInfo
