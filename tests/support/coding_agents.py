"""A scripted coding agent. Each line of its input is a turn, which it runs as Bash."""

import itertools
import json

from helse_desktop.model.events import StepRecorded
from helse_desktop.runs.approval import APPROVED_AHEAD
from helse_desktop.runs.plan import Request
from tests.support.running import printed

LOOP = 'while read -r line; do eval "$line"; %s; echo "turn $((++n)) is over"; done'


def add_preset(helse_home, name="toy", *, hook=True, more="", **keys):
    keys = {"command": ["bash", "-c", LOOP % ("helse-checkpoint" if hook else ":")], "quiet": 3600, **keys}
    path = helse_home / "config/agents" / f"{name}.toml"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items()) + more)
    return path


class Toy:
    def __init__(self, run):
        self.run, self._turns, self._read = run, itertools.count(1), 0

    @classmethod
    async def start(cls, service, project, name="toy", after=None, **options):
        place = Request("", project=project, options=options, after=after)
        request = await service.coding_agents.request(name, (), place)
        return cls(await service.start(request, APPROVED_AHEAD))

    async def turn(self, line):
        """Returns what it printed."""
        await self.run.write(f"{line}\n".encode())
        shown = await printed(self.run, end := f"turn {next(self._turns)} is over\n")
        said, self._read = shown[self._read : shown.index(end)], shown.index(end) + len(end)
        return said

    async def events(self, kind=StepRecorded, number=1):
        """Waits for that many, or for the end."""
        found = []
        async for batch in self.run.follow():
            found += [event for event in batch if isinstance(event, kind)]
            if len(found) >= number:
                break
        return found

    async def end(self):
        self.run.close_stdin()
        return await self.run.wait()
