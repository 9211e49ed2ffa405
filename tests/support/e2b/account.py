"""One team's side of the stand-in: its sandboxes and templates, its plan, and the faults that a test has ordered."""

import os
import re
import threading
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from aiohttp import web

ENVD_VERSION = "0.6.13"


def now():
    return datetime.now(UTC)


def new_id():
    return os.urandom(10).hex()


def refusal(status, message):
    return web.json_response({"code": status, "message": message}, status=status)


def page_of(request, items, page_size):
    start = int(request.query.get("nextToken") or 0)
    end = start + min(int(request.query.get("limit") or page_size), page_size)
    return web.json_response(items[start:end], headers={"X-Next-Token": str(end)} if end < len(items) else {})


@dataclass
class Fault:
    route: str
    status: int
    message: str
    times: int
    is_late: bool
    is_html: bool

    def answer(self):
        if self.is_html:
            return web.Response(status=self.status, text=f"<html>{self.message}</html>", content_type="text/html")
        return refusal(self.status, self.message)


@dataclass
class Sandbox:
    id: str
    order: dict  # the body of the request that made it
    idempotency_key: str | None
    started_at: datetime
    end_at: datetime
    machine: object = None
    token: str = field(default_factory=new_id)
    end: str = ""  # "killed" or "expired", once it has ended
    renewals: int = 0
    stdin: bytearray = field(default_factory=bytearray)  # all that its commands were sent
    log: list = field(default_factory=list)  # what envd sends to E2B's log store
    inputs: set = field(default_factory=set)  # the transports of its input streams
    streamed_bytes: int = 0
    deadlines: list = field(default_factory=list)  # of its commands, in seconds
    streams: set = field(default_factory=set)  # the transports of the commands that are being followed
    is_silent: bool = False

    def to_json(self):
        return {
            "templateID": self.order["templateID"],
            "alias": self.order["templateID"],
            "sandboxID": self.id,
            "clientID": "stand-in",
            "envdVersion": ENVD_VERSION,
            "envdAccessToken": self.token,
            "startedAt": self.started_at.isoformat(),
            "endAt": self.end_at.isoformat(),
            "cpuCount": 2,
            "memoryMB": 2048,
            "diskSizeMB": 10240,
            "state": "running",
            "pausedRetentionSeconds": None,
            "expiresAt": None,
            "metadata": self.order.get("metadata", {}),
        }


class Account:
    """Tests call these methods from their own thread."""

    def __init__(self, server):
        self.key = f"e2b_{os.urandom(20).hex()}"
        self.most_at_once = 20
        self.longest_life = timedelta(hours=1)
        self.page_size = 2  # The real one is 100, which no test would ever pass.
        self.sandboxes = []  # all that it ever had
        self.templates = {}
        self.requests = []  # each as "METHOD /path"
        self.faults = []
        self.builds = []  # all that it ever asked for
        self.begins_builds = True
        self.has_root = True  # If not, commands can run only as `user`, who can make no namespace.
        self.answers_creates = threading.Event()  # While it is clear, a sandbox is made and its answer held back.
        self.answers_creates.set()
        self._server = server

    @property
    def environ(self):
        return {"E2B_API_KEY": self.key, "E2B_API_URL": self._server.url, "E2B_SANDBOX_URL": self._server.url}

    @property
    def live(self):
        return [sandbox for sandbox in self.sandboxes if not sandbox.end]

    def fail(self, route, status, message="injected", *, times=1000, is_late=False, is_html=False):
        """`route` is a pattern for "METHOD /path". A late fault replaces the answer to a request that was carried out."""
        self.faults.append(Fault(route, status, message, times, is_late, is_html))

    def take_fault(self, route):
        for fault in self.faults:
            if fault.times and re.fullmatch(fault.route, route):
                fault.times -= 1
                return fault
        return None

    def kill(self, sandbox):
        self._server.do(self._server.end(sandbox, "killed"))

    def cut_streams(self, sandbox):
        for transport in list(sandbox.streams):
            self._server.loop.call_soon_threadsafe(transport.abort)

    def cut_inputs(self, sandbox):
        for transport in list(sandbox.inputs):
            self._server.loop.call_soon_threadsafe(transport.abort)

    def silence(self, sandbox):
        """Nothing more of its streams gets through, and nothing says so."""
        sandbox.is_silent = True

    async def rent(self, tags):
        """A sandbox that someone else started on the account."""
        import e2b

        made = await e2b.AsyncSandbox.create(metadata=tags, api_key=self.key, api_url=self._server.url)
        return next(sandbox for sandbox in self.sandboxes if sandbox.id == made.sandbox_id)

    def close(self):
        for sandbox in self.live:
            self.kill(sandbox)
