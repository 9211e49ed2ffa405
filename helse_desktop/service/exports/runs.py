"""For the faces: a request, its plan, its approval and its run."""

from helse_desktop.boxes.base import Probe
from helse_desktop.boxes.images.need import ImageAction, ImageNeed
from helse_desktop.runs.approval import CHANGED, Approval, ApprovalNeededError, Unasked
from helse_desktop.runs.commands import command_line
from helse_desktop.runs.plan import NO_TIME_LIMIT_S, Plan, Request
from helse_desktop.runs.run import Run
from helse_desktop.runs.terminal import Terminal
