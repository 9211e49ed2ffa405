"""Asking the person's index from this machine, with the accounts, proxies and certificates of their settings."""

from __future__ import annotations

import asyncio
import contextlib
import ssl
import tempfile
from collections.abc import Mapping
from pathlib import Path

import httpx

from helse_desktop.access.outer_proxy import outer_proxy_for
from helse_desktop.base.errors import InputError
from helse_desktop.base.version import __version__
from helse_desktop.boxes.packages.sources import Sources, targets_of

MAX_PAGE_BYTES = 64 << 20


class NoAnswerError(Exception):
    """The index cannot say. The words go on from "Your index", and quote no address, which may hold a password."""


class IndexClient:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._clients: dict[object, httpx.AsyncClient] = {}
        self._making = asyncio.Lock()

    async def get(self, url: str, headers: Mapping[str, str], *, verify: bool, identity: bytes = b"") -> str | None:
        """The page, or None if there is none. `identity` is a client's certificate with its key."""
        try:
            client = await self._client(url, verify, identity)
            async with client.stream("GET", url, headers=headers) as reply:
                if reply.status_code in (404, 410):
                    return None
                if reply.status_code in (401, 403):
                    raise NoAnswerError("refused to answer")
                if reply.status_code != 200:
                    raise NoAnswerError(f"answered with the error {reply.status_code}")
                page = bytearray()
                async for chunk in reply.aiter_bytes():
                    page += chunk
                    if len(page) > MAX_PAGE_BYTES:
                        raise NoAnswerError("has too long a page for it")
                return page.decode(errors="replace")
        except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError, InputError) as error:
            is_untrusted = "CERTIFICATE_VERIFY_FAILED" in str(error)
            raise NoAnswerError(
                "has a certificate that is not trusted" if is_untrusted else "could not be reached"
            ) from None
        except Exception as error:
            if not type(error).__module__.startswith("socksio"):  # httpx lets these through.
                raise
            raise NoAnswerError("could not be reached, since your proxy did not answer in SOCKS 5") from None

    async def close(self) -> None:
        for client in self._clients.values():
            await client.aclose()

    async def _client(self, url: str, verify: bool, identity: bytes) -> httpx.AsyncClient:
        if not (targets := targets_of([url])):
            raise ValueError
        is_plain = url.lower().startswith("http:")
        outer = outer_proxy_for(self._sources.proxies, targets[0], plain_http=is_plain)
        async with self._making:
            if (key := (outer, verify, identity)) not in self._clients:
                context = await asyncio.to_thread(self._context, verify, identity)
                proxy = None
                if outer and outer.is_socks:
                    account = outer.account and (outer.account[0].decode(), outer.account[1].decode())
                    proxy = httpx.Proxy(f"socks5://{outer.address}", auth=account)
                elif outer:
                    address, tls = f"http{'s' * outer.uses_tls}://{outer.address}", context if outer.uses_tls else None
                    proxy = httpx.Proxy(address, headers=list(outer.headers), ssl_context=tls)
                self._clients[key] = httpx.AsyncClient(
                    verify=context,
                    proxy=proxy,
                    trust_env=False,
                    follow_redirects=True,
                    timeout=None,  # The caller has one deadline for all its questions.
                    headers={"User-Agent": f"helse/{__version__}"},
                )
            return self._clients[key]

    def _context(self, verify: bool, identity: bytes) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if verify:
            with contextlib.suppress(ValueError):  # There are none.
                context.load_verify_locations(cadata=self._sources.certificates.decode("ascii", "ignore"))
        else:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        if identity:
            with tempfile.TemporaryDirectory() as folder:
                (path := Path(folder, "identity.pem")).write_bytes(identity)
                context.load_cert_chain(path, password="")
        return context
