"""Starting a server on stdio, or reaching one over HTTP, with its credentials."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Mapping
from pathlib import Path
from typing import TextIO

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import Implementation

from helse_desktop.access.credentials.certificates import verifying_context
from helse_desktop.access.credentials.secret import BoundSecret
from helse_desktop.access.gateway.allowlist import is_address_allowed, is_allowed, parse_entry
from helse_desktop.access.hosts import Scope, Target, scope_of
from helse_desktop.access.tools.attached.server import Server
from helse_desktop.access.tools.keys import Keys
from helse_desktop.access.tools.web.client import parse_url, target_of
from helse_desktop.base.errors import RefusedError
from helse_desktop.base.version import __version__

_CONNECT_TIMEOUT_S = 15


@contextlib.asynccontextmanager
async def connect(
    server: Server, keys: Keys, environ: Mapping[str, str], folder: Path, errors: TextIO
) -> AsyncIterator[Client]:
    async with contextlib.AsyncExitStack() as stack:
        if server.url:
            http = await stack.enter_async_context(await _http_client(server, keys, environ))
            transport = streamable_http_client(server.url, http_client=http)
        else:
            # The SDK adds only PATH, HOME and the like, so the rest of the user's environment stays here.
            env = {**server.env, **{variable: await keys.value(name) for variable, name in server.env_secrets.items()}}
            program, *arguments = server.command
            transport = stdio_client(
                StdioServerParameters(command=program, args=arguments, env=env, cwd=folder), errors
            )
        identity = Implementation(name="helse", version=__version__)
        yield await stack.enter_async_context(Client(transport, client_info=identity))


async def _http_client(server: Server, keys: Keys, environ: Mapping[str, str]) -> httpx2.AsyncClient:
    url = parse_url(server.url)
    target = target_of(url)
    secret = await keys.bind(server.secret) if server.secret else None
    if secret:
        _check_reach(secret, target, uses_tls=url.scheme == "https")

    async def add_secret(request: httpx2.Request) -> None:
        if secret:  # The SDK follows no redirect to another origin.
            request.headers[secret.header] = await secret.header_value(request.url.path)

    async def notice_refusal(response: httpx2.Response) -> None:
        if response.status_code == 401 and response.request.method == "POST":
            if secret:
                secret.rejected()
            raise RefusedError(f"it did not accept the secret {secret.name}." if secret else "it wants a secret.")

    return httpx2.AsyncClient(
        verify=await asyncio.to_thread(verifying_context, environ),
        timeout=httpx2.Timeout(None, connect=_CONNECT_TIMEOUT_S),
        trust_env=scope_of(target.host) is not Scope.LOOPBACK,
        event_hooks={"request": [add_secret], "response": [notice_refusal]},
    )


def _check_reach(secret: BoundSecret, target: Target, *, uses_tls: bool) -> None:
    is_local = scope_of(target.host) is Scope.LOOPBACK
    if not uses_tls and not is_local:
        raise RefusedError(f"the secret {secret.name} is not sent over plain HTTP.", "Use https.")
    entries = [parse_entry(host) for host in secret.hosts]
    is_own_host = is_allowed(entries, target) or (
        is_local and is_address_allowed(entries, Target("127.0.0.1", target.port))
    )
    if entries and not is_own_host:
        raise RefusedError(f"the secret {secret.name} is not for {target}.", "Add that host to it, or use another.")
