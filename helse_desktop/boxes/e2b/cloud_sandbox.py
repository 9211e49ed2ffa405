"""One billed sandbox, from the request for it until it is certainly gone.

It expires soon on E2B's side unless it is renewed, so the worst that a crash or a lost network can cost is that time.
"""

from __future__ import annotations

import asyncio
import contextlib
import uuid
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from helse_desktop.base.errors import HelseError
from helse_desktop.boxes.e2b.account import APP_TAG, Account
from helse_desktop.boxes.e2b.faults import NotFoundError, UncertainError, e2b_errors, heeding_cancellation

if TYPE_CHECKING:
    import e2b

EXPIRY_S = 120
RENEWALS_PER_EXPIRY = 6  # Several in a row may fail before it is too late.
RENTAL_TAG = "helse.rental"
_END_PATIENCE_S = 10


class CloudSandbox:
    def __init__(self, account: Account, tags: Mapping[str, str]) -> None:
        self.id = uuid.uuid4().hex
        self._account = account
        self._tags = {**APP_TAG, **tags, RENTAL_TAG: self.id}
        self._creating: asyncio.Task[e2b.AsyncSandbox] | None = None
        self._sandbox: e2b.AsyncSandbox | None = None
        self._may_have_strays = False

    async def create(self, template: str, *, network: bool) -> e2b.AsyncSandbox:
        """May be tried again after a refusal. However it ends, call `end`."""
        self._creating = asyncio.create_task(self._create(template, network))
        # Cancelling a request does not undo it, and only its answer says what to kill.
        await asyncio.wait([self._creating])
        return self._creating.result()

    async def renew_until_gone(self) -> None:
        import e2b

        assert self._sandbox
        interval_s = EXPIRY_S / RENEWALS_PER_EXPIRY
        while True:
            await asyncio.sleep(interval_s)
            try:
                with heeding_cancellation():
                    await self._sandbox.set_timeout(EXPIRY_S, request_timeout=interval_s)
            except e2b.SandboxNotFoundException:
                return
            except Exception:
                continue  # The next one may get through. If none does, the sandbox expires and the run says so.

    async def end(self) -> bool:
        """Returns whether it is known that nothing is left."""
        if self._creating:
            await asyncio.wait([self._creating], timeout=_END_PATIENCE_S)
            self._may_have_strays |= self._creating.cancel()
            await asyncio.gather(self._creating, return_exceptions=True)
        with contextlib.suppress(HelseError, TimeoutError):
            async with asyncio.timeout(_END_PATIENCE_S):
                if self._sandbox:
                    await self._account.kill(self._sandbox.sandbox_id)
                if self._may_have_strays:
                    await kill_tagged(self._account, {RENTAL_TAG: self.id}, lambda _: True)
                return True
        return False

    async def _create(self, template: str, network: bool) -> e2b.AsyncSandbox:
        import e2b

        rules = e2b.SandboxNetworkOpts(allow_public_traffic=False)
        if not network:
            rules["deny_out"] = [e2b.ALL_TRAFFIC]
        try:
            with e2b_errors("start a sandbox"):
                self._sandbox = await self._account.sdk.AsyncSandbox.create(
                    template,
                    timeout=EXPIRY_S,
                    metadata=self._tags,
                    allow_internet_access=network,
                    network=rules,
                    lifecycle={"on_timeout": "kill"},
                    idempotency_key=str(uuid.uuid4()),  # The SDK repeats a create that got a 502.
                )
        except UncertainError:
            self._may_have_strays = True
            raise
        except NotFoundError as error:
            raise NotFoundError(
                f"E2B has no template named {template}.",
                "At this level, --image names a template or a preset. `helse image list --level e2b` shows yours.",
            ) from error
        return self._sandbox


async def kill_tagged(account: Account, tags: Mapping[str, str], is_due: Callable[[e2b.SandboxInfo], bool]) -> None:
    for sandbox in filter(is_due, await account.sandboxes(tags)):
        await account.kill(sandbox.sandbox_id)
