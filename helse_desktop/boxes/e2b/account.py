"""The SDK, bound to one key."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from helse_desktop.boxes.e2b.faults import e2b_errors

if TYPE_CHECKING:
    import e2b

REQUEST_TIMEOUT_S = 30.0

# Every sandbox of Helse's has this tag, and those of `engine.labels` for its home, owner and run.
APP_TAG = {"helse.app": "1"}


@dataclass(frozen=True)
class Account:
    sdk: e2b.E2B

    @classmethod
    async def open(cls, key: str, environ: Mapping[str, str]) -> Account:
        """Sends nothing yet."""
        with e2b_errors("be set up"):
            return cls(await asyncio.to_thread(_bind, key, environ))

    async def check(self) -> None:
        """Ask the cheapest question that needs a good key."""
        with e2b_errors("check the key"):
            await self.sdk.AsyncSandbox.list(limit=1).next_items()

    async def sandboxes(self, tags: Mapping[str, str]) -> list[e2b.SandboxInfo]:
        import e2b

        found: dict[str, e2b.SandboxInfo] = {}
        with e2b_errors("list the sandboxes"):
            pages = self.sdk.AsyncSandbox.list(e2b.SandboxQuery(metadata=dict(tags)))
            while pages.has_next:
                found |= {sandbox.sandbox_id: sandbox for sandbox in await pages.next_items()}
        # Callers kill what they find, so this does not rest on the server's filter alone.
        return [sandbox for sandbox in found.values() if tags.items() <= sandbox.metadata.items()]

    async def kill(self, sandbox_id: str) -> bool:
        """Returns whether it was still there."""
        with e2b_errors("end the sandbox"):
            return await self.sdk.AsyncSandbox.kill(sandbox_id)

    async def templates(self) -> list[e2b.TemplateInfo]:
        found = []
        with e2b_errors("list the templates"):
            pages = self.sdk.AsyncTemplate.list()
            while pages.has_next:
                found += await pages.next_items()
        return found


def _bind(key: str, environ: Mapping[str, str]) -> e2b.E2B:
    import e2b
    from e2b.api.client_async import get_api_client

    settings = e2b.ApiParams(
        api_key=key,
        domain=environ.get("E2B_DOMAIN"),
        api_url=environ.get("E2B_API_URL"),
        sandbox_url=environ.get("E2B_SANDBOX_URL"),
        request_timeout=REQUEST_TIMEOUT_S,
        debug=False,  # With E2B_DEBUG, the SDK would create no sandbox and send the code to a port of this machine.
    )
    get_api_client(e2b.ConnectionConfig(**settings))  # The first one loads certificates, which would stall the window.
    return e2b.E2B(**settings)
