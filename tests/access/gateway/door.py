"""A gateway on a loopback port, and a client that uses it as a program in a box would."""

import asyncio
import contextlib
import http.client
import os
import ssl
from dataclasses import dataclass
from urllib.parse import urlsplit

from helse_desktop.access.gateway.box_setup import CERTIFICATES_FILE
from helse_desktop.access.gateway.gateway import Gateway
from helse_desktop.model.events import Notice


@dataclass
class Reply:
    status: int
    reason: str
    headers: http.client.HTTPMessage
    body: bytes


class Door:
    def __init__(self, allowed_hosts, *, project, grants, secrets=(), environ=None, ask=None):
        self.events = []
        self.gateway = Gateway(
            allowed_hosts=allowed_hosts,
            project=project,
            grants=grants,
            secrets=secrets,
            environ={**os.environ, **(environ or {})},
            emit=self.events.append,
            ask=ask,
        )

    async def open(self):
        self._server = await asyncio.start_server(self.gateway.serve, "127.0.0.1", 0, backlog=512)
        self.port = self._server.sockets[0].getsockname()[1]
        self.env, self.files = self.gateway.box_setup(self.port, "/helse")
        return self

    async def close(self):
        self._server.close()
        await self.gateway.close()
        await asyncio.sleep(0)

    @property
    def notices(self):
        return [event.text for event in self.events if isinstance(event, Notice)]

    @property
    def verdicts(self):
        return [(connection.host, connection.port, connection.allowed) for connection in self.gateway.connections]

    def client(self, url, *, trusted=None):
        """A blocking connection: through a tunnel for https, and to the proxy itself for http."""
        parts = urlsplit(url)
        if parts.scheme == "http":
            return contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60))
        context = ssl.create_default_context(cadata=(trusted or self.files[CERTIFICATES_FILE]).decode())
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        connection = http.client.HTTPSConnection("127.0.0.1", self.port, timeout=60, context=context)
        connection.set_tunnel(parts.hostname, parts.port or 443)
        return contextlib.closing(connection)

    async def fetch(self, url, method="GET", headers=None, body=None, *, trusted=None):
        def fetch():
            with self.client(url, trusted=trusted) as connection:
                return ask_on(connection, url, method, headers, body)

        return await asyncio.to_thread(fetch)

    @contextlib.asynccontextmanager
    async def connection(self):
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        try:
            yield reader, writer
        finally:
            writer.transport.abort()

    async def send(self, data):
        """All that the gateway answers to these bytes."""
        async with self.connection() as (reader, writer):
            writer.write(data)
            writer.write_eof()
            return await reader.read()

    async def knock(self, authority):
        """The status line that answers a CONNECT."""
        async with self.connection() as (reader, writer):
            writer.write(f"CONNECT {authority} HTTP/1.0\r\n\r\n".encode())
            return (await reader.readline()).decode()


def ask_on(connection, url, method="GET", headers=None, body=None):
    path = url if url.startswith("http:") else "/" + "".join(url.split("/", 3)[3:])
    connection.request(method, path, body, headers or {})
    with connection.getresponse() as response:
        return Reply(response.status, response.reason, response.headers, response.read())
