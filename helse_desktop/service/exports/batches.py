"""For the faces: a batch."""

from helse_desktop.runs.batch import Batch, Item, contested_paths, tally
from helse_desktop.runs.inputs import MAX_JOBS
