"""A SOCKS 5 proxy on loopback that takes every tunnel to one port there."""

import asyncio
import contextlib


@contextlib.asynccontextmanager
async def socks_proxy(port, account=None, code=0):
    """Yields its port, and the list of what it was asked for. `code` is its answer to each request."""
    asked, tasks = [], set()

    async def copy(reader, writer):
        while data := await reader.read(65536):
            writer.write(data)
        writer.close()

    async def serve(reader, writer):
        async def field():
            return await reader.readexactly((await reader.readexactly(1))[0])

        tasks.add(asyncio.current_task())
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError, asyncio.CancelledError):
            await reader.readexactly(1)
            method = 2 if account else 0
            writer.write(bytes([5, method if method in await field() else 255]))
            if account:
                await reader.readexactly(1)
                writer.write(bytes([1, (await field(), await field()) != account]))
            assert await reader.readexactly(4) == b"\5\1\0\3"
            asked.append(((await field()).decode(), int.from_bytes(await reader.readexactly(2))))
            writer.write(bytes([5, code, 0, 1]) + bytes(6))
            if not code:
                far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
                with contextlib.closing(far_writer):
                    await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    async with await asyncio.start_server(serve, "127.0.0.1") as server:
        try:
            yield server.sockets[0].getsockname()[1], asked
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks)
