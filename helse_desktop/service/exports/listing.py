"""For the faces: past runs as a list, without all that showing one takes."""

from helse_desktop.runs.history.listing import RunFilter, RunSummary, title_of
