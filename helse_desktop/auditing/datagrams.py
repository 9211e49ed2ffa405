"""Network use that is not a TCP connection, which the gateway does not carry: UDP, pings and look-ups."""

from __future__ import annotations

from helse_desktop.auditing import effects
from helse_desktop.auditing.addresses import host_of
from helse_desktop.auditing.calls import Call
from helse_desktop.auditing.report import Report
from helse_desktop.auditing.values import Taint, Value, unknown

SOCKET = "socket.datagram()"


def contact(report: Report, address: Value, *, sent: Value | None = None, port: int | None = None) -> Value:
    if (address.taint | (sent.taint if sent else 0)) & Taint.CREDENTIAL:
        return effects.contact(report, address, sent=sent, port=port)
    for text in address.options:
        report.add("network-datagram", host_of(text, port))
    return effects.DOWNLOAD


def looks_up(call: Call) -> Value:
    host = call.get(0, "host", "hostname")
    contact(call.report, host)
    return Value(host.options, "connection", Taint.DOWNLOADED)  # A connection to that address goes to the host.


def makes_socket(call: Call) -> Value:
    is_datagram = call.get(1, "type").name.endswith(("SOCK_DGRAM", "SOCK_RAW"))
    return Value(name=SOCKET if is_datagram else "socket.socket()")


def uses_socket(call: Call) -> Value:
    """`connect(address)`, or `sendto(data, address)`."""
    *data, address = call.arguments or [unknown([])]
    pair = address.items or [address]
    contact(call.report, pair[0], sent=unknown(data), port=pair[-1].constant)
    return Value(pair[0].options, "connection")
