"""For the faces: an agent's work."""

from helse_desktop.files.agent_files import MAX_WRITTEN_BYTES, AgentFiles
from helse_desktop.files.confined_paths import Glob
from helse_desktop.runs.step_log import KEPT_STEPS
