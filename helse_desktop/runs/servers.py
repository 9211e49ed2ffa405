"""The servers that a live run starts: which there are, and the time that using one gives the run."""

from __future__ import annotations

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import TYPE_CHECKING

from helse_desktop.base.errors import HelseError
from helse_desktop.base.terminal.codes import without_escapes
from helse_desktop.model.events import Emit, Notice
from helse_desktop.model.results import Origin

if TYPE_CHECKING:
    from helse_desktop.boxes.base import Box
    from helse_desktop.boxes.previews import Previews
    from helse_desktop.runs.plan import Plan

_LOOK_EVERY_S = 0.5
_MAX_READ_BYTES = 1 << 20  # A server gives its address near the start of its output.
_MAX_ADDRESSES = 20
_ADDRESS = re.compile(
    r"""http://(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\]):([0-9]{1,5})\b(/[^\s"'<>()\\]{0,500})?"""
)


class Servers:
    """In a box that is kept, they outlast the run."""

    def __init__(self, emit: Emit, keep_alive: Callable[[float], None]) -> None:
        self.previews: Previews | None = None  # once the code has started
        self._emit = emit
        self._keep_alive = keep_alive
        self._untrusted_paths: dict[int, str] = {}
        self._read_bytes = 0

    @property
    def ports(self) -> tuple[int, ...]:
        """Those that the code listens on."""
        return self.previews.listening if self.previews else ()

    @property
    def can_change(self) -> bool:
        return self.previews is not None and not self.previews.is_closed

    def announced_path(self, port: int) -> str | None:
        """The path of the address that the code printed for this port. With none, it may not be a web server."""
        return self._untrusted_paths.get(port)

    def use(self) -> None:
        """A person is using one of them."""
        if self.previews:
            self.previews.use()

    def read(self, untrusted_output: bytes) -> None:
        if self._read_bytes < _MAX_READ_BYTES and b"http://" in untrusted_output:
            self._read_bytes += len(untrusted_output)
            for port, path in _ADDRESS.findall(without_escapes(untrusted_output.decode(errors="replace"))):
                if len(self._untrusted_paths) < _MAX_ADDRESSES:
                    self._untrusted_paths.setdefault(int(port), path.rstrip(".,;:") or "/")

    async def open_previews(self, box: Box, plan: Plan) -> None:
        """Those that `--preview` asks for."""
        self.previews = box.previews
        for port in map(int, plan.policy.previews):
            address = await box.previews.open(port)
            caution = "Helse cannot limit what its pages do in your browser."
            self._emit(Notice(f"Port {port} of the sandbox is at {address}  {caution}", warning=True))

    @contextlib.asynccontextmanager
    async def watched(self, plan: Plan) -> AsyncIterator[None]:
        """For as long as the code runs. Each use of a server gives the run its whole time limit again."""
        assert self.previews
        self.previews.on_use.append(give_time := partial(self._keep_alive, plan.policy.timeout_s))
        looking = asyncio.create_task(self._keep_looking(self.previews, plan))
        try:
            yield
        finally:
            self.previews.on_use.remove(give_time)
            looking.cancel()
            await asyncio.wait([looking])

    async def _keep_looking(self, previews: Previews, plan: Plan) -> None:
        """The window shows every server. The command line only says how to reach one whose address was printed."""
        origin, traits = plan.request.origin, plan.policy.level.traits
        needs_hints = origin is Origin.COMMAND_LINE and traits.isolates
        hinted: set[int] = set()
        while needs_hints or origin is Origin.WINDOW:
            await asyncio.sleep(_LOOK_EVERY_S)
            unreachable = self._untrusted_paths.keys() - hinted - previews.local_ports.keys() if needs_hints else set()
            if unreachable or not needs_hints:
                with contextlib.suppress(HelseError):  # The run finds out for itself what is wrong with its box.
                    await previews.look()
            for port in sorted(unreachable.intersection(self.ports)):
                hinted.add(port)
                self._emit(Notice(f"Port {port} is inside the sandbox. To open it from here, add --preview {port}."))
