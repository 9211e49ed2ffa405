"""A stand-in for E2B's cloud, on loopback, for the real SDK to talk to. This is its control API.

`relay` is its way into a sandbox, and `builds` makes its templates. Commands really run, in `machines`.
"""

import asyncio
import threading
from datetime import timedelta
from urllib.parse import parse_qsl, unquote

from aiohttp import web

from tests.support.e2b import relay
from tests.support.e2b.account import Account, Sandbox, new_id, now, page_of, refusal
from tests.support.e2b.builds import Builds
from tests.support.e2b.machines import Machines

STOCK_IMAGES = {"base": "helse-sandbox", "code-interpreter-v1": "helse-sandbox"}


class Server:
    def __init__(self, environ):
        self.loop = asyncio.SelectorEventLoop()
        self._accounts = {}
        self._owners = {}  # each sandbox by its id, with its account
        self._stopping = {}
        self._machines = Machines(environ)
        self._builds = Builds(self._machines)
        self._thread = threading.Thread(target=self.loop.run_forever, name="e2b stand-in", daemon=True)
        self._thread.start()
        self.url = self.do(self._start())

    def do(self, work):
        return asyncio.run_coroutine_threadsafe(work, self.loop).result()

    def new_account(self):
        account = Account(self)
        self._accounts[account.key] = account
        return account

    def stop(self):
        self.do(self._stop())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()

    async def end(self, sandbox, how):
        if not sandbox.end:
            sandbox.end = how
            self._stopping[sandbox.id] = asyncio.create_task(self._stop_machine(sandbox))
        await asyncio.shield(self._stopping[sandbox.id])

    async def _stop_machine(self, sandbox):
        await (await sandbox.machine).stop()

    async def _start(self):
        application = web.Application(middlewares=[self._admit], client_max_size=1 << 28)
        application.add_routes(
            [
                web.post("/v2/sandboxes", self._create),
                web.get("/v2/sandboxes", self._list),
                web.get("/sandboxes/{sandbox}", self._describe),
                web.delete("/sandboxes/{sandbox}", self._kill),
                web.post("/sandboxes/{sandbox}/timeout", self._set_timeout),
                web.post("/v2/sandboxes/{sandbox}/connect", self._connect),
                *self._builds.routes(),
                *relay.ROUTES,
            ]
        )
        self._runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self._reaper = asyncio.create_task(self._expire())
        return f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _stop(self):
        self._reaper.cancel()
        for sandbox, _ in list(self._owners.values()):
            await self.end(sandbox, "killed")
        await self._builds.close()
        await self._runner.cleanup()
        for task in (left := asyncio.all_tasks() - {asyncio.current_task()}):  # of connections that were cut
            task.cancel()
        await asyncio.gather(*left, return_exceptions=True)
        await self._machines.close()
        await self.loop.shutdown_default_executor()

    async def _expire(self):
        while True:
            await asyncio.sleep(0.1)
            for sandbox in [one for one, _ in self._owners.values() if not one.end and one.end_at < now()]:
                await self.end(sandbox, "expired")

    @web.middleware
    async def _admit(self, request, handler):
        if request.path.startswith("/uploads/"):  # Its address is all the proof that it needs.
            return await handler(request)
        if inside := request.headers.get("E2b-Sandbox-Id"):
            sandbox, account = self._owners.get(inside, (None, None))
            if not sandbox or sandbox.end:
                return relay.gone()
            if request.headers.get("X-Access-Token") != sandbox.token:
                return refusal(401, "unauthorized access, please provide a valid access token")
        elif not (account := self._accounts.get(request.headers.get("X-API-Key"))):
            return refusal(401, "Invalid API key, please visit the docs for more information.")
        else:
            sandbox, owner = self._owners.get(request.match_info.get("sandbox"), (None, None))
            if "sandbox" in request.match_info and (owner is not account or sandbox.end):
                return refusal(404, "sandbox doesn't exist or you don't have access to it")
        request[relay.ACCOUNT], request[relay.SANDBOX] = account, sandbox
        account.requests.append(route := f"{request.method} {request.path}")
        fault = account.take_fault(route)
        if fault and not fault.is_late:
            return fault.answer()
        try:
            answer = await handler(request)
        except (ConnectionError, FileNotFoundError):
            return relay.gone()
        return fault.answer() if fault else answer

    async def _create(self, request):
        account, order, repeats = request[relay.ACCOUNT], await request.json(), request.headers.get("Idempotency-Key")
        sandbox = next((one for one in account.sandboxes if repeats and one.idempotency_key == repeats), None)
        if sandbox is None:
            name, life = order["templateID"], timedelta(seconds=order.get("timeout", 15))
            template = account.templates.get(name)
            if name not in STOCK_IMAGES and not (template and template.status == "ready"):
                return refusal(404, f"template '{name}' not found")
            if life > account.longest_life:
                return refusal(400, "Timeout cannot be greater than 1 hours")
            if len(account.live) >= account.most_at_once:
                limit = f"you have reached the maximum number of concurrent E2B sandboxes ({account.most_at_once})"
                return refusal(429, limit)
            image, layer = (template.image, template.build_id) if template else (STOCK_IMAGES[name], "")
            sandbox = Sandbox(new_id(), order, repeats, now(), now() + life)
            starting = self._machines.start(sandbox.id, image, layer=layer, envs=order.get("envVars"))
            sandbox.machine = asyncio.create_task(starting)
            self._owners[sandbox.id] = sandbox, account
            account.sandboxes.append(sandbox)
        await sandbox.machine
        await asyncio.to_thread(account.answers_creates.wait, 60)
        return web.json_response(sandbox.to_json(), status=201)

    async def _list(self, request):
        account, query = request[relay.ACCOUNT], parse_qsl(request.query.get("metadata", ""))
        wanted = {unquote(name): unquote(value) for name, value in query}
        found = (
            [one.to_json() for one in reversed(account.live)]
            if "running" in request.query.get("state", "running")
            else []
        )
        return page_of(request, [one for one in found if wanted.items() <= one["metadata"].items()], account.page_size)

    async def _describe(self, request):
        return web.json_response(request[relay.SANDBOX].to_json())

    async def _kill(self, request):
        await self.end(request[relay.SANDBOX], "killed")
        return web.Response(status=204)

    async def _set_timeout(self, request):
        sandbox = request[relay.SANDBOX]
        sandbox.end_at, sandbox.renewals = await _end_asked_for(request), sandbox.renewals + 1
        return web.Response(status=204)

    async def _connect(self, request):
        sandbox = request[relay.SANDBOX]
        sandbox.end_at = max(sandbox.end_at, await _end_asked_for(request))
        return web.json_response(sandbox.to_json())


async def _end_asked_for(request):
    life = timedelta(seconds=(await request.json()).get("timeout", 300))
    return min(now() + life, request[relay.SANDBOX].started_at + request[relay.ACCOUNT].longest_life)
