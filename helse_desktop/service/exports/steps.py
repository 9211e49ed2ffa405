"""For the faces: what a run goes on from."""

from helse_desktop.runs.steps import Ticked
