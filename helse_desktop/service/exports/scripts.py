"""For the faces: what a script's text is taken for."""

from helse_desktop.auditing.detection import detect_language
from helse_desktop.auditing.source import as_source
from helse_desktop.runs.earlier_cells import uses_names_of
from helse_desktop.runs.script import check_runs_as_shown
