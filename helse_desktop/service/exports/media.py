"""For the faces: a file's kind, without all that showing it takes."""

from helse_desktop.files.outputs.media import is_for_viewing
