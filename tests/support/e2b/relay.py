"""The routes into a sandbox: Connect RPC with JSON, and files over plain HTTP."""

import asyncio
import base64
import contextlib
import json
import struct

from aiohttp import web

from tests.support.e2b.account import Account, Sandbox, refusal

ACCOUNT, SANDBOX = web.RequestKey("account", Account), web.RequestKey("sandbox", Sandbox)
_STATUS = {"invalid_argument": 400, "unauthenticated": 401, "not_found": 404, "already_exists": 409, "internal": 500}
_MESSAGE, _LAST = 0, 2


def gone():
    return refusal(502, "The sandbox was not found")


async def health(request):
    return web.Response(status=204)


async def unary(request):
    order = await request.json()
    request[SANDBOX].log.append(order)  # envd logs each unary call whole, and only the opening of a stream.
    request[SANDBOX].stdin += base64.b64decode(order.get("input", {}).get("stdin", ""))
    answer = await _ask(request, request.match_info["method"], order)
    if error := answer.get("error"):
        return web.json_response(error, status=_STATUS[error["code"]])
    return web.json_response(answer)


async def stream(request):
    sandbox, method = request[SANDBOX], request.match_info["method"]
    order = json.loads((await request.read())[5:])
    sandbox.log.append(order)
    timeout_s = int(request.headers.get("Connect-Timeout-Ms", 0)) / 1000 or None
    sandbox.deadlines.append(timeout_s)
    response = web.StreamResponse(headers={"Content-Type": "application/connect+json"})
    await response.prepare(request)

    async def send(flag, message):
        if not sandbox.is_silent:
            sandbox.streamed_bytes += len(message)
            await response.write(struct.pack(">BI", flag, len(message)) + message)

    async def keep_alive():
        with contextlib.suppress(ConnectionError):
            while True:
                await asyncio.sleep(int(request.headers.get("Keepalive-Ping-Interval", 90)))
                await send(_MESSAGE, b'{"event": {"keepalive": {}}}')

    sandbox.streams.add(transport := request.transport)
    pinging, last = asyncio.create_task(keep_alive()), b"{}"
    try:
        async with contextlib.aclosing((await sandbox.machine).call(method, order, _user(request), timeout_s)) as lines:
            async for line in lines:
                if line.startswith(b'{"error"'):
                    last = line
                else:
                    await send(_MESSAGE, line)
        if not sandbox.end:
            await send(_LAST, last)
            return response
    except OSError:
        pass
    finally:
        pinging.cancel()
        sandbox.streams.discard(transport)
    while sandbox.is_silent and transport and not transport.is_closing():
        await asyncio.sleep(0.05)
    if transport:
        transport.abort()  # A machine that dies says no goodbye.
    return response


async def stream_input(request):
    sandbox, process, last = request[SANDBOX], None, {}
    sandbox.inputs.add(transport := request.transport)
    try:
        while not last:
            _, size = struct.unpack(">BI", await request.content.readexactly(5))
            event = json.loads(await request.content.readexactly(size))
            process = event.get("start", {}).get("process", process)
            if "data" in event:
                sandbox.stdin += base64.b64decode(event["data"]["input"].get("stdin", ""))
                last = await _ask(request, "SendInput", {"process": process, **event["data"]})
    except (asyncio.IncompleteReadError, ConnectionError):
        request.content.feed_eof()  # Or the server would wait for the rest of the body.
    finally:
        sandbox.inputs.discard(transport)
    frames = [(_LAST, json.dumps(last).encode())] if last else [(_MESSAGE, b"{}"), (_LAST, b"{}")]
    body = b"".join(struct.pack(">BI", flag, len(message)) + message for flag, message in frames)
    return web.Response(body=body, content_type="application/connect+json")


async def read(request):
    answer = await _ask(request, "Read", {"path": request.query["path"]})
    if error := answer.get("error"):
        return refusal(_STATUS[error["code"]], error["message"])
    return web.Response(body=base64.b64decode(answer["data"]))


async def write(request):
    if request.content_type == "application/octet-stream":
        files = [(request.query["path"], await request.read())]
    else:
        files = [
            (request.query.get("path") or part.filename, await part.read()) async for part in await request.multipart()
        ]
    written = [
        await _ask(request, "Write", {"path": path, "data": base64.b64encode(data).decode()}) for path, data in files
    ]
    if error := next((answer["error"] for answer in written if "error" in answer), None):
        return refusal(_STATUS[error["code"]], error["message"])
    return web.json_response(written)


async def _ask(request, method, order):
    return await (await request[SANDBOX].machine).ask(method, order, _user(request))


def _user(request):
    basic = request.headers.get("Authorization", "").removeprefix("Basic ")
    name = request.query.get("username") or base64.b64decode(basic).decode().rstrip(":") or "user"
    return "no root" if name == "root" and not request[ACCOUNT].has_root else name


ROUTES = [
    web.get("/health", health),
    web.get("/files", read),
    web.post("/files", write),
    web.post("/process.Process/{method:Start|Connect}", stream),
    web.post("/process.Process/StreamInput", stream_input),
    web.post("/process.Process/{method:List|SendInput|CloseStdin|SendSignal|Update}", unary),
    web.post("/filesystem.Filesystem/{method:Stat|ListDir|MakeDir|Move|Remove}", unary),
]
