"""For the faces: coding agents that run inside a box."""

from helse_desktop.runs.coding_agents.planning import MissingKey
from helse_desktop.service.coding_agents import PresetInfo
