"""For the faces: shells, and scripts that want a terminal."""

from helse_desktop.runs.interaction import Interaction, interaction_of, missed_a_terminal
from helse_desktop.runs.shell import shell_request
