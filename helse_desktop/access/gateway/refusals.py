"""Why the gateway did not carry a request, in words for the program and for the list of connections."""

from __future__ import annotations

from helse_desktop.access.hosts import Target
from helse_desktop.model.events import Connection

NOT_ALLOWED = "Not an allowed host"
DENIED = "You denied it"
UNANSWERED = "The run ended before you answered"
TOO_MANY_QUESTIONS = "Refused without asking: too many unknown hosts"


class RefusalError(Exception):
    """`message` goes into the box, so it never quotes a server's reply. `reason` is for the person."""

    def __init__(self, status: int, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.message = message
        self.reason = reason or message

    def response(self, *, with_body: bool = True) -> bytes:
        # For a refused tunnel, most clients show the status line and drop the body.
        text = f"Helse: {self.message}".encode("ascii", "replace")
        head = b"HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: %d\r\nConnection: close\r\n\r\n" % (
            self.status,
            text,
            len(text) + 1,
        )
        return head + text + b"\n" if with_body else head


def not_allowed(target: Target, reason: str) -> RefusalError:
    return RefusalError(403, f"{target} is not allowed. To allow it, run with --allow-host {target}", reason)


def entry_to_allow(connection: Connection) -> str | None:
    """The entry that a single click may add for a refused attempt. A private address has to be typed."""
    if connection.allowed or connection.reason not in (NOT_ALLOWED, DENIED, UNANSWERED, TOO_MANY_QUESTIONS):
        return None
    return str(Target(connection.host, connection.port))
